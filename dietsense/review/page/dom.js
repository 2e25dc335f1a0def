// Elements are built from text nodes alone, so a name or a note can never become markup.

/** `el("p.note.small", {title: "…", onclick: act, css: {left: "5%"}}, "text", child)`. Falsy children are skipped. */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  const { css = {}, ...attributes } = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(css)) node.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...kept(parts));
  return node;
}

export const fill = (id, ...children) => document.getElementById(id).replaceChildren(...kept(children));

const kept = (children) => children.flat(Infinity).filter(Boolean);

const NUMBERS = new Intl.NumberFormat("en");
const DATES = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short", year: "numeric" });

export const whole = (value) => (value == null ? "–" : NUMBERS.format(Math.round(value)));
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export const dayName = (date) => DATES.format(new Date(`${date}T12:00`));

let toastTimer;

export function toast(text, isError = false) {
  const node = document.getElementById("toast");
  Object.assign(node, { textContent: text, className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), isError ? 9000 : 3500);
}
