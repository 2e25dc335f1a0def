// The one dialog: a title, perhaps a text field, and options that the arrows and Enter choose from.

import { el, fill, focusName, refocus } from "./dom.js";

/**
 * @typedef {object} Option
 * @property {string} label
 * @property {string | null} [detail] A smaller line below the label.
 * @property {string | null} [aside] A figure at the right.
 * @property {Row[]} [more] Further rows of the same option.
 * @property {() => unknown} run
 */

/** @typedef {Omit<Option, "run" | "more">} Row */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} [field] The name of its text field. Without one, digits choose too.
 * @property {string} [value] The field's first text.
 * @property {string} [hint]
 * @property {string} [fault] Why its text was refused.
 * @property {boolean} [savesNothing] Whether its text only looks for something.
 * @property {HTMLElement} [body] Shown above the options, or in their place.
 * @property {string} [empty] Shown when there is no option.
 * @property {(text: string) => Option[] | Promise<Option[]>} [options] Falsy ones are skipped.
 */

const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("dialog"));

/**
 * The open dialog's handler of keys, or null.
 * @type {((key: string, name: string, wasHeld: boolean) => boolean) | null}
 */
export let picking = null;

/** @param {Row} row */
const row = ({ label, detail, aside }) =>
  el("div", el("span.label", label, detail && el("small", detail)), aside && el("span.aside", aside));

/**
 * Open the dialog. `choose` runs an option's `run`. `wait` holds keys back until a promise has settled.
 * `kept` is a text that was typed here before, and not saved.
 * @param {Question} question
 * @param {{ choose: (run: () => unknown, text: string) => void, wait: (work: Promise<unknown>) => void, kept?: string }} session
 */
export function pick({ title, field, value = "", hint, fault, body, empty, options }, { choose, wait, kept }) {
  /** @type {Option[]} */
  let offered = [];
  let place = 0;
  const opener = focusName();
  let latest = Promise.resolve();
  const input =
    field &&
    /** @type {HTMLInputElement} */ (
      el("input", {
        type: "text",
        role: "combobox",
        "aria-controls": "options",
        "aria-expanded": "true",
        placeholder: field,
        "aria-label": field,
        value: kept ?? value,
        maxlength: 2000,
        autocomplete: "off",
        spellcheck: "false",
        oninput: () => {
          refusal?.remove();
          update();
        },
      })
    );
  const list = el("ul.options", {
    id: "options",
    role: "listbox",
    tabindex: 0,
    "aria-label": "Choices",
    hidden: !options,
  });
  const refusal = fault ? el("p.fault", { role: "alert" }, fault) : null;
  const remark = el("p.remark", { role: "status" });

  /** @param {string} [message] */
  function draw(message) {
    list.replaceChildren(
      ...offered.map((option, index) =>
        el(
          "li",
          {
            id: `option-${index}`,
            role: "option",
            "aria-selected": String(index === place),
            onclick: () => take(index),
          },
          !input && index < 9 && el("kbd", String(index + 1)),
          el(".rows", [option, ...(option.more ?? [])].map(row)),
        ),
      ),
    );
    remark.textContent = offered.length ? "" : (message ?? "");
    (input || list).setAttribute("aria-activedescendant", offered.length ? `option-${place}` : "");
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function update() {
    list.setAttribute("aria-busy", "true");
    const answer = Promise.resolve(options?.(input ? input.value.trim() : "") ?? []).then(
      (results) => ({ results: results.filter(Boolean), message: empty }),
      (error) => ({ results: /** @type {Option[]} */ ([]), message: error.message }),
    );
    const drawn = answer.then(({ results, message }) => {
      if (latest !== drawn) return;
      list.removeAttribute("aria-busy");
      offered = results;
      place = 0;
      draw(message);
    });
    latest = drawn;
  }

  function close() {
    picking = null;
    dialog.close();
    if (opener) refocus(opener);
    else if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  }

  /** @param {number} index */
  function take(index) {
    if (!offered[index]) return;
    close();
    choose(offered[index].run, input ? input.value.trim() : "");
  }

  /** Whether it used the key. A key that was held back never reached the field, so it is typed there now. */
  picking = (key, name, wasHeld) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "Escape" || (key === "Enter" && !options)) close();
    else if (key === "Enter") wait(latest.then(() => take(place)));
    else if (step) {
      wait(
        latest.then(() => {
          place = (place + step + offered.length) % (offered.length || 1);
          draw(empty);
        }),
      );
    } else if (!input && /^[1-9]$/.test(name)) wait(latest.then(() => take(Number(name) - 1)));
    else if (input && wasHeld && (key.length === 1 || key === "Backspace")) {
      input.value = key === "Backspace" ? input.value.slice(0, -1) : input.value.slice(0, input.selectionStart) + key;
      update();
    } else return false;
    return true;
  };

  fill(
    "dialog",
    el("h2", { id: "dialog-title" }, title),
    input,
    refusal,
    body,
    list,
    remark,
    el(".hint", el("span", hint), el("button", { onclick: close }, el("kbd", "Esc"), "Close")),
  );
  dialog.oncancel = close;
  // A click beside the dialog closes it, unless that would lose typed text. A drag that ends there is no such click.
  dialog.onmousedown = (event) => {
    if (event.target !== dialog) return;
    event.preventDefault();
    if (!input || input.value === value) close();
  };
  body?.setAttribute("tabindex", "0");
  dialog.showModal();
  (input || (options ? list : body)).focus();
  if (input) input.setSelectionRange(kept ? kept.length : 0, input.value.length);
  update();
}
