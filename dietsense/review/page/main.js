// Start the page, route the keys, and watch the server.

import { GONE, server } from "./api.js";
import { button, keyCap, press } from "./commands.js";
import { count, el, fill, toast, whole } from "./dom.js";
import { progressBar, drawList } from "./list.js";
import { drawMeal, preload } from "./meal_view.js";
import { picking } from "./picker.js";
import { hooks, isBusy, reload, run } from "./session.js";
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
    button("v"),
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
  fill(
    "keys",
    hint(["Enter"], "Accept"),
    hint(["1–9"], "Change that food"),
    hint(["ArrowUp", "ArrowDown"], "Food"),
    hint(["ArrowLeft", "ArrowRight"], "Meal"),
    hint(["?"], "All keys"),
    el("span.grow"),
    el("span", { id: "tables" }, tablesStatus),
    el("span", `Reviewer: ${state.reviewer}`),
  );
}

hooks.draw = () => {
  document.title = `${state.study} · dietsense review`;
  fill("study", state.study);
  fill(
    "progress",
    progressBar(state.queue),
    `${whole(countDone(state.queue))} of ${whole(state.queue.length)} reviewed`,
  );
  fill(
    "tools",
    ["u", "y", "e", "?"].map((key) => button(key)),
  );
  drawBanner();
  drawList();
  drawMeal();
  drawKeys();
};

hooks.preload = preload;

hooks.saved = (text, isError = false) => {
  if (!isError) showTablesStatus(WRITING);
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
/** @type {string[]} */
const heldKeys = [];
/** @type {string | null} */
let lastCommand = null;

/**
 * Whether the key was used.
 * @param {string} key
 * @param {boolean} wasHeld
 */
function handle(key, wasHeld) {
  if (picking) {
    lastCommand = null;
    return picking(key, wasHeld);
  }
  if (wasHeld && key === "Enter" && lastCommand === "Enter") return true;
  lastCommand = key;
  return press(key);
}

hooks.idle = () => {
  while (heldKeys.length && !isBusy()) handle(heldKeys.shift(), true);
};

/** @param {KeyboardEvent} event */
function belongsToBrowser(event) {
  const isOnControl = event.target instanceof Element && event.target.matches("button, audio");
  const pressesControl = isOnControl && !isBusy() && ["Enter", " "].includes(event.key);
  const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
  return pressesControl || isShortcut || event.isComposing || /^(Tab|Shift|F\d+)$/.test(event.key);
}

document.addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && (!picking || isBusy());
  const key = isUndo ? "u" : event.key;
  if (!isUndo && belongsToBrowser(event)) return;
  if (event.repeat && !picking && !key.startsWith("Arrow")) return event.preventDefault();
  if (isBusy() && !event.repeat) heldKeys.push(key);
  if (isBusy() || handle(key, false)) event.preventDefault();
});

/** @param {Status | null} status Null if the server does not answer. */
function showStatus(status) {
  let fault = null;
  if (!status) fault = GONE;
  else if (status.error) fault = `Your corrections are saved, but the diary's tables lack some. ${status.error}`;
  if (fault !== trouble) hooks.trouble(fault);

  if (fault) showTablesStatus("");
  else if (status.current && status.version === state.version && !isBusy()) showTablesStatus("Tables are up to date");
  else showTablesStatus(WRITING);
}

async function watch() {
  const knownVersion = state.version;
  const status = await server.status().catch(/** @returns {null} */ () => null);
  showStatus(status);
  const hasStepsFromElsewhere = status && status.version !== knownVersion && knownVersion === state.version;
  if (hasStepsFromElsewhere && !isBusy() && !picking) {
    const before = state.meal?.revision;
    await run(reload);
    if (before && before !== state.meal?.revision) toast("This meal was changed in another tab or by someone else.");
  }
  setTimeout(watch, WATCH_MS);
}

await run(reload);
watch();
