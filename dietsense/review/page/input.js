// What a key or a click means, whatever the keyboard's layout and however quick the hand.

/** @type {Record<string, string>} */
const SIGNS = {
  Comma: ",",
  Semicolon: ";",
  Period: ".",
  Slash: "/",
  BracketLeft: "[",
  BracketRight: "]",
  Minus: "-",
  Equal: "=",
  Quote: "'",
};
/** The key code of a key that an input method has used. Safari has cleared `isComposing` by then. */
const COMPOSING = 229;

/** @param {KeyboardEvent} event */
export const isComposing = (event) => event.isComposing || event.keyCode === COMPOSING;

/**
 * The name of a key as commands know it, such as `a` or `Shift+u`. One that types no Latin letter goes by its place.
 * @param {KeyboardEvent} event
 */
export function keyName({ key, code, shiftKey }) {
  const [, letter, digit] = code.match(/^(?:Key(.)|Digit(.))$/) ?? [];
  const shift = shiftKey ? "Shift+" : "";
  if (/^[a-z]$/i.test(key)) return shift + key.toLowerCase();
  if (digit && !shiftKey) return digit;
  if (letter && !/^[,.?]$/.test(key)) return shift + letter.toLowerCase();
  if (key.startsWith("Arrow")) return shift + key;
  if (code in SIGNS && !/^[ -~]$/.test(key)) return code === "Slash" && shiftKey ? "?" : SIGNS[code];
  return key;
}

const DOUBLE_CLICK_MS = 400;
const DOUBLE_CLICK_PIXELS = 12;

/** The second click of a double-click does nothing, because something else may lie under the pointer by then. */
export function ignoreSecondClicks() {
  /** @type {MouseEvent | null} */
  let first = null;
  let isSecond = false;
  /** @param {MouseEvent} event */
  function swallow(event) {
    if (!isSecond || event.detail === 0) return; // a key's click has no count
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  /** @param {MouseEvent} event */
  function pressed(event) {
    const isNear =
      first && Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) < DOUBLE_CLICK_PIXELS;
    const isRepeat = event.detail > 1 || (isNear && event.timeStamp - first.timeStamp < DOUBLE_CLICK_MS);
    const wasInField = first?.target instanceof HTMLInputElement;
    isSecond = isRepeat && !wasInField;
    if (!isSecond) first = event;
    swallow(event);
  }
  document.addEventListener("mousedown", pressed, true);
  document.addEventListener("click", swallow, true);
}

/** Only Tab gives a player the focus, so that Enter still accepts after a click on it. */
export function keepFocusFromPlayers() {
  let isTabbing = false;
  document.addEventListener("keydown", (event) => (isTabbing = event.key === "Tab"), true);
  document.addEventListener("keyup", () => (isTabbing = false), true);
  document.addEventListener(
    "focusin",
    ({ target }) => target instanceof HTMLAudioElement && !isTabbing && target.blur(),
  );
}
