// Start the page, route the keys, and watch the server.

import { GONE, server } from "./api.js";
import { button, keyCap, press } from "./commands.js";
import { count, el, fill, toast, whole } from "./dom.js";
import { ignoreSecondClicks, isComposing, keepFocusFromPlayers, keyName } from "./input.js";
import { progressBar, drawList } from "./list.js";
import { drawMeal } from "./meal_view.js";
import { preload } from "./media_view.js";
import { picking } from "./picker.js";
import { updateTablesNotes } from "./results.js";
import { goBackTo, hooks, isBusy, open, reload, run } from "./session.js";
import { countDone, state } from "./state.js";

/** @import { Status } from "./types.js" */

const WATCH_MS = 700;
const WRITING = "Writing the tables…";

/** @type {string | null} */
let trouble = null;
let tablesStatus = "";

function drawBanner() {
  const problems = state.problems.length && [
    `Not applied: ${count(state.problems.length, "correction")}.`,
    button("!"),
  ];
  const banner = document.getElementById("banner");
  Object.assign(banner, { hidden: !trouble && !problems, className: trouble ? "error" : "" });
  fill("banner", trouble ?? problems);
}

/** @param {string} text */
function showTablesStatus(text) {
  tablesStatus = text;
  document.getElementById("tables")?.replaceChildren(text);
}

function drawKeys() {
  /** @type {(keys: string[], label: string) => HTMLElement} */
  const hint = (keys, label) => el("span", keys.map(keyCap), label);
  const versions = state.meal?.clash.length;
  fill(
    "keys",
    versions && hint([`1–${versions}`], "Take that version"),
    state.meal &&
      !versions && [
        hint(["Enter"], "Accept"),
        hint(["1–9"], "Change that food"),
        hint(["ArrowUp", "ArrowDown"], "Food"),
      ],
    hint(["ArrowLeft", "ArrowRight"], "Meal"),
    hint(["?"], "All keys"),
    el("span.grow"),
    el("span", { id: "tables" }, tablesStatus),
    el("span", `Reviewer: ${state.reviewer}`),
  );
}

hooks.draw = () => {
  drawMeal(); // first, because it reads how far the meal is scrolled, which would lay out whatever was drawn before
  document.title = `${state.study} · dietsense review`;
  fill("study", state.study);
  fill(
    "progress",
    progressBar(state.queue),
    `${whole(countDone(state.queue))} of ${whole(state.queue.length)} reviewed`,
  );
  fill(
    "tools",
    ["u", "Shift+u", "y", "Shift+e", "e", "?"].map((key) => button(key)),
  );
  drawBanner();
  drawKeys();
  drawList();
};

hooks.preload = preload;

hooks.saved = (text, isError = false) => {
  if (!isError) showTablesStatus(WRITING);
  if (!isError && state.tables === "current") state.tables = "writing";
  Object.assign(document.getElementById("saved"), {
    textContent: text,
    title: text,
    className: isError ? "error" : "",
  });
};

hooks.trouble = (text) => {
  trouble = text;
  drawBanner();
  if (text && !state.study) fill("meal", el(".empty", el("h2", "The diary did not open")));
};

// A quick typist's keys wait for the server. Only an Enter after an accepting Enter is dropped: nobody has seen that meal.
/** @type {[key: string, name: string][]} */
const heldKeys = [];
/** @type {string | null} */
let lastCommand = null;

/**
 * Whether the key was used.
 * @param {string} key What it types.
 * @param {string} name What commands call it.
 * @param {boolean} wasHeld
 */
function handle(key, name, wasHeld) {
  if (picking) {
    lastCommand = null;
    return picking(key, name, wasHeld);
  }
  if (wasHeld && name === "Enter" && lastCommand === "Enter") return true;
  lastCommand = name;
  // A command's key leaves any control, so that the next Enter accepts.
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  return press(name);
}

hooks.failed = () => {
  heldKeys.length = 0;
};

hooks.idle = () => {
  while (heldKeys.length && !isBusy()) handle(...heldKeys.shift(), true);
};

/** @param {KeyboardEvent} event */
function belongsToBrowser(event) {
  const isOnControl = event.target instanceof Element && event.target.matches("button, audio, a, main");
  const pressesControl = isOnControl && ["Enter", " "].includes(event.key);
  const isShortcut = event.metaKey || event.ctrlKey !== event.altKey; // both together are AltGr
  const typesWithAlt = event.altKey && !event.metaKey && event.key.length === 1 && !/^\w$/.test(event.key);
  const isBrowsers = /^(Tab|Shift|Control|Alt|AltGraph|CapsLock|PageUp|PageDown|F\d+)$/.test(event.key);
  return pressesControl || (isShortcut && !typesWithAlt) || isComposing(event) || isBrowsers;
}

/** @type {Record<string, string>} The commands that Ctrl or ⌘ gives with these keys. */
const SHORTCUTS = { z: "u", "Shift+z": "Shift+u", y: "Shift+u" };

document.addEventListener("keydown", (event) => {
  const shortcut =
    (event.ctrlKey || event.metaKey) && !event.altKey && (!picking || isBusy()) && SHORTCUTS[keyName(event)];
  if (!shortcut && belongsToBrowser(event)) return;
  const name = shortcut || keyName(event);
  const key = shortcut ? "" : event.key;
  if (event.repeat && !key.startsWith("Arrow") && (!picking || key === "Enter")) return event.preventDefault();
  if (isBusy() && !event.repeat) heldKeys.push([key, name]);
  if (isBusy() || handle(key, name, false)) event.preventDefault();
});

// The meal's pane holds the focus only for a control that has gone, and never after a click.
document.addEventListener("mouseup", () => document.getElementById("meal").blur());
window.addEventListener("popstate", (event) => {
  picking?.("Escape", "Escape", false); // its choice would go to the other meal
  if (event.state) run(() => goBackTo(event.state));
});
ignoreSecondClicks();
keepFocusFromPlayers();

/** @param {Status | null} status Null if the server does not answer. */
function showStatus(status) {
  let fault = null;
  if (!status) fault = GONE;
  else if (status.error) {
    fault = `Your corrections are saved, but the tables, the report and the export lack some, and may show photos that you hid. ${status.error}`;
  }
  if (fault !== trouble) hooks.trouble(fault);

  if (fault) state.tables = "failed";
  else if (status.current && status.version === state.version && !isBusy()) state.tables = "current";
  else if (!status.current || state.tables === "failed") state.tables = "writing";
  showTablesStatus({ failed: "", current: "Tables are up to date", writing: WRITING }[state.tables]);
  updateTablesNotes();
}

/** @type {number | null} The run of `dietsense diary` that the page shows. */
let shownRun = null;

async function watch() {
  const knownVersion = state.version;
  const status = await server.status().catch(/** @returns {null} */ () => null);
  shownRun ??= status?.run;
  const isNewRun = status && status.run !== shownRun;
  const hasStepsFromElsewhere = status && status.version !== knownVersion && knownVersion === state.version;
  if ((isNewRun || hasStepsFromElsewhere) && !isBusy() && !picking) {
    const before = state.meal?.revision;
    await run(reload);
    shownRun = status.run;
    if (isNewRun) toast("The diary was made again, and the page shows the new one.");
    else if (before && before !== state.meal?.revision)
      toast("This meal was changed in another tab or by someone else.");
  }
  showStatus(status);
  setTimeout(watch, WATCH_MS);
}

await run(open);
watch();
