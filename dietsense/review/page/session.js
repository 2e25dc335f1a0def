// Moving between meals and saving edits. One thing happens at a time, and keys wait their turn.

import { GONE, get, post } from "./api.js";
import { toast } from "./dom.js";
import { pick } from "./picker.js";
import { nextOpen, state, takeIn } from "./state.js";

/** `draw` redraws the page, `idle` is called when nothing is under way, and `trouble` shows or clears a lasting fault. */
export const hooks = { draw() {}, idle() {}, saved() {}, trouble() {}, preload() {} };

let pending = 0;
export const isBusy = () => pending > 0;

/** Keys are held back until the work is over. A failure is shown, and never taken for success. */
export async function wait(work) {
  pending += 1;
  document.body.setAttribute("aria-busy", "true");
  try {
    await work;
  } catch (error) {
    if (error.status === 0) hooks.trouble(GONE);
    else toast(error.message, true);
    if (error.status === 409) await reload().catch(() => hooks.trouble(GONE));
  }
  if (!(pending -= 1)) {
    document.body.removeAttribute("aria-busy");
    hooks.idle();
  }
}

export const run = (action) => wait((async () => action())());
export const ask = (dialog) => pick(dialog, { choose: run, wait });

function display(meal) {
  const isSame = meal && meal.id === state.meal?.id && meal.participant === state.meal.participant;
  state.food = isSame ? Math.max(0, Math.min(state.food, meal.foods.length - 1)) : 0;
  state.photo = Math.max(0, meal?.photos.findIndex((photo) => (isSame ? photo.file === state.meal.photos[state.photo]?.file : photo.role === "before")) ?? 0);
  state.meal = meal;
  if (meal && state.person !== null) state.person = meal.participant;
  hooks.draw();
}

export async function show(entry) {
  display(entry ? await get("meal", { participant: entry.participant, meal: entry.id }) : null);
  prefetch(nextOpen());
}

const PREFETCH_MS = 150;

/** The next meal's pictures load while this one is looked at. */
async function prefetch(entry) {
  await document.querySelector(".full img")?.decode().catch(() => {});
  await new Promise((resolve) => setTimeout(resolve, PREFETCH_MS));
  const meal = entry && (await get("meal", { participant: entry.participant, meal: entry.id }).catch(() => null));
  if (meal) hooks.preload(meal);
}

/** Fetch everything again, and stay on the same meal if it is still there. */
export async function reload() {
  const overview = await get("overview");
  Object.assign(state, { study: overview.study, reviewer: overview.reviewer, colours: overview.colours });
  takeIn(overview);
  const same = state.meal && state.people.get(state.meal.participant).find((entry) => entry.id === state.meal.id);
  await show(same ?? nextOpen());
}

async function save(path, body, thenNext) {
  hooks.saved("Saving…");
  const before = state.version;
  const outcome = await post(path, body).catch((error) => {
    hooks.saved("Not saved", true);
    throw error;
  });
  takeIn(outcome);
  hooks.saved(`Saved: ${outcome.action}`);
  if (outcome.version !== before + 1) takeIn(await get("overview"));
  if (outcome.meal && !thenNext) display(outcome.meal);
  else await show(nextOpen());
}

export const edit = (change, thenNext = false, participant = state.meal.participant) =>
  save("edit", { participant, meal: participant === state.meal?.participant ? state.meal.id : null, revision: state.meal?.revision, edit: change }, thenNext);

export const undo = (step) => save(`undo/${step.id}`);
