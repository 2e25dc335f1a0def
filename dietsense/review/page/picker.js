// The one dialog: a title, perhaps a text field, and options that the arrows and Enter choose from.

import { el, fill } from "./dom.js";

const dialog = document.getElementById("dialog");

/** The open dialog's handler of keys, or null. */
export let picking = null;

/**
 * `options(text)` gives `{label, detail, aside, run}` items, perhaps later. Without a `field`, digits choose too.
 * `choose` runs an option's `run`. `wait` holds keys back until a promise has settled.
 */
export function pick({ title, field, value = "", hint, body, empty, options = () => [] }, { choose, wait }) {
  let items = [];
  let place = 0;
  let latest = Promise.resolve();
  const input = field && el("input", { type: "text", placeholder: field, "aria-label": field, value, maxlength: 2000, autocomplete: "off", spellcheck: "false", oninput: update });
  const list = el("ul.options", { role: "listbox", tabindex: -1 });

  function draw(message) {
    list.replaceChildren(
      ...items.map((item, at) =>
        el("li", { role: "option", "aria-selected": String(at === place), onclick: () => take(at) },
          !input && at < 9 && el("kbd", String(at + 1)),
          el("span.label", item.label, item.detail && el("small", item.detail)),
          item.aside && el("span.aside", item.aside),
        ),
      ),
    );
    if (message && !items.length) list.append(el("li.none", message));
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function update() {
    const own = Promise.resolve(options(input ? input.value.trim() : "")).then(
      (found) => [found.filter(Boolean), empty],
      (error) => [[], error.message],
    );
    const drawn = own.then(([found, message]) => {
      if (latest !== drawn) return;
      [items, place] = [found, 0];
      draw(message);
    });
    latest = drawn;
  }

  function close() {
    picking = null;
    dialog.close();
  }

  function take(at) {
    if (!items[at]) return;
    close();
    choose(items[at].run);
  }

  /** Whether it used the key. A key that was `held` back never reached the field, so it is typed there now. */
  picking = (key, held) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "Escape" || (key === "Enter" && body)) close();
    else if (key === "Enter") wait(latest.then(() => take(place)));
    else if (step) {
      wait(latest.then(() => {
        place = (place + step + items.length) % (items.length || 1);
        draw(empty);
      }));
    } else if (!input && /^[1-9]$/.test(key)) wait(latest.then(() => take(key - 1)));
    else if (input && held && (key.length === 1 || key === "Backspace")) {
      input.value = key === "Backspace" ? input.value.slice(0, -1) : input.value.slice(0, input.selectionStart) + key;
      update();
    } else return false;
    return true;
  };

  fill("dialog", el("h2", { id: "dialog-title" }, title), input, body, list,
    el(".hint", el("span", hint), el("button", { onclick: close }, el("kbd", "Esc"), "Close")),
  );
  dialog.oncancel = close;
  dialog.onclick = (event) => event.target === dialog && close();
  dialog.showModal();
  (input || list).focus();
  input?.select();
  update();
}
