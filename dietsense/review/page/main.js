// Start the page, route the keys, and watch the server.

import { GONE, get } from "./api.js";
import { button, cap, press } from "./commands.js";
import { count, el, fill, toast, whole } from "./dom.js";
import { bar, drawList } from "./list.js";
import { drawMeal, preload } from "./meal_view.js";
import { picking } from "./picker.js";
import { hooks, isBusy, reload, run } from "./session.js";
import { done, state } from "./state.js";

const WATCH_MS = 700;
const WRITING = "Writing the tables…";

let trouble = null;
let tables = "";

function drawBanner() {
  const problems = state.problems.length && [`Not applied: ${count(state.problems.length, "correction")}.`, button("v")];
  const banner = document.getElementById("banner");
  Object.assign(banner, { hidden: !trouble && !problems, className: trouble ? "error" : "" });
  fill("banner", trouble ?? problems);
}

function drawKeys() {
  const hint = (keys, label) => el("span", keys.map(cap), label);
  fill("keys",
    hint(["Enter"], "Accept"), hint(["1–9"], "Change that food"), hint(["ArrowUp", "ArrowDown"], "Food"), hint(["ArrowLeft", "ArrowRight"], "Meal"),
    hint(["?"], "All keys"), el("span.grow"), el("span", { id: "tables" }, tables), el("span", `Reviewer: ${state.reviewer}`),
  );
}

hooks.draw = () => {
  document.title = `${state.study} · dietsense review`;
  fill("study", state.study);
  fill("progress", bar(state.queue), `${whole(done(state.queue))} of ${whole(state.queue.length)} reviewed`);
  fill("tools", ["u", "y", "e", "?"].map((key) => button(key)));
  drawBanner();
  drawList();
  drawMeal();
  drawKeys();
};

hooks.preload = preload;

hooks.saved = (text, isError = false) => {
  if (!isError) fill("tables", (tables = WRITING));
  Object.assign(document.getElementById("saved"), { textContent: text, title: text, className: isError ? "error" : "" });
};

hooks.trouble = (text) => {
  trouble = text;
  drawBanner();
  if (text && !state.study) fill("meal", el(".empty", el("h2", "The diary did not open")));
};

// A quick typist's keys wait for the server. Only an Enter after an accepting Enter is dropped: nobody has seen that meal.
const held = [];
let lastCommand = null;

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
  while (held.length && !isBusy()) handle(held.shift(), true);
};

document.addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && (!picking || isBusy());
  const isOwn = !isBusy() && ["Enter", " "].includes(event.key) && event.target.matches("button, audio");
  const key = isUndo ? "u" : event.key;
  if (!isUndo && (event.metaKey || (event.ctrlKey && !event.altKey) || event.isComposing || isOwn || /^(Tab|Shift|F\d+)$/.test(key))) return;
  if (event.repeat && !picking && !key.startsWith("Arrow")) return event.preventDefault();
  if (isBusy() && !event.repeat) held.push(key);
  if (isBusy() || handle(key, false)) event.preventDefault();
});

async function watch() {
  const asked = state.version;
  const status = await get("status").catch(() => null);
  const failure = status?.error && `Your corrections are saved, but the diary's tables lack some. ${status.error}`;
  if ((status ? failure || null : GONE) !== trouble) hooks.trouble(status ? failure || null : GONE);
  tables = !status || status.error ? "" : status.current && status.version === state.version && !isBusy() ? "Tables are up to date" : WRITING;
  document.getElementById("tables")?.replaceChildren(tables);
  if (status && status.version !== asked && asked === state.version && !isBusy() && !picking) {
    const before = state.meal?.revision;
    await run(reload);
    if (before && before !== state.meal?.revision) toast("This meal was changed in another tab or by someone else.");
  }
  setTimeout(watch, WATCH_MS);
}

await run(reload);
watch();
