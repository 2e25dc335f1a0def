// Elements are built from text nodes alone, so a name or a note can never become markup.

/**
 * `el("p.note.small", {title: "…", onclick: act, css: {left: "5%"}}, "text", child)`. Falsy children are skipped.
 * @param {string} selector
 * @param {...any} parts
 */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  const { css = {}, ...attributes } = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(css)) node.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(node, { [name]: value });
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...asNodes(parts));
  return node;
}

/**
 * Replace what the element with this id holds.
 * @param {string} id
 * @param {...unknown} children
 */
export const fill = (id, ...children) => document.getElementById(id).replaceChildren(...asNodes(children));

/** @type {(children: any[]) => (Node | string)[]} */
const asNodes = (children) => children.flat(Infinity).filter(Boolean);

/** @param {MouseEvent} event A button's `mousedown`. */
export const refuseFocus = (event) => event.preventDefault();

const NUMBERS = new Intl.NumberFormat("en");
const DATES = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short", year: "numeric" });

/** @param {number | null} value */
export const whole = (value) => (value == null ? "–" : NUMBERS.format(Math.round(value)));
/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} date */
export const dayName = (date) => DATES.format(new Date(`${date}T12:00`));

/** @type {number} */
let toastTimer;

/** @param {string} text */
export function toast(text, isError = false) {
  const node = document.getElementById("toast");
  Object.assign(node, { textContent: text, className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), isError ? 9000 : 3500);
}
