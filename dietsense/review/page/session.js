// Moving between meals and saving edits. One thing happens at a time, and keys wait their turn.

import { GONE, Refusal, server } from "./api.js";
import { clearToast, toast } from "./dom.js";
import { pick } from "./picker.js";
import { entryOf, nextOpen, state, updateState } from "./state.js";

/** @import { Question } from "./picker.js" */
/** @import { Edit, MealView, Outcome, Place } from "./types.js" */

/** What main.js does for this file, which it imports. */
export const hooks = {
  /** Redraw the page. */
  draw() {},
  /** Nothing is under way any more. */
  idle() {},
  /** Something has failed, so the keys that wait for it no longer mean what they did. */
  failed() {},
  /** @type {(text: string, isError?: boolean) => void} Say how a save is going. */
  saved() {},
  /** @type {(text: string | null) => void} Show or clear a lasting fault. */
  trouble() {},
  /** @type {(meal: MealView) => void} Load a meal's pictures. */
  preload() {},
};

/** The status with which the server asks for an edit to be confirmed. */
const UNUSUAL = 428;
/** The status of an edit to a meal that has changed since it was shown. */
const STALE = 409;

/** An edit that may be a slip. */
class Unusual extends Error {
  /**
   * @param {string} message
   * @param {() => unknown} saveAnyway
   */
  constructor(message, saveAnyway) {
    super(message);
    this.saveAnyway = saveAnyway;
  }
}

let pending = 0;
export const isBusy = () => pending > 0;

/** @param {Error} error */
async function report(error) {
  const status = error instanceof Refusal ? error.status : null;
  if (status === 0) hooks.trouble(GONE);
  else toast(error.message, true);
  if (status === STALE) await reload().then(hooks.draw, () => hooks.trouble(GONE));
  hooks.failed();
}

/**
 * Keys are held back until the work is over. A failure is shown, and never taken for success.
 * @param {Promise<unknown>} work
 */
export async function wait(work) {
  pending += 1;
  document.body.setAttribute("aria-busy", "true");
  try {
    await work;
  } catch (error) {
    if (error instanceof Unusual) confirmEdit(error.message, error.saveAnyway);
    else await report(/** @type {Error} */ (error));
  }
  pending -= 1;
  if (pending === 0) {
    document.body.removeAttribute("aria-busy");
    hooks.idle();
  }
}

/**
 * Run an action, and then draw the page, once.
 * @param {() => unknown} action
 */
export function run(action) {
  async function runAndDraw() {
    try {
      await action();
    } finally {
      if (state.study) hooks.draw();
    }
  }
  return wait(runAndDraw());
}

/**
 * Open a dialog. What is typed there stays with the meal until it is saved, or its dialog is closed on purpose.
 * @param {Question} question
 */
export function ask(question) {
  const meal = state.meal?.id;
  const { title, savesNothing } = question;
  const unsaved = state.unsaved.get(meal);
  const kept = unsaved?.title === title ? unsaved.text : undefined;
  if (kept) state.unsaved.delete(meal);

  /** @type {(action: () => unknown, text: string) => Promise<void>} */
  async function attempt(action, text) {
    try {
      await action();
      if (state.unsaved.get(meal)?.title === title) state.unsaved.delete(meal);
    } catch (error) {
      if (!text || savesNothing) throw error;
      state.unsaved.set(meal, { title, text });
      if (error instanceof Unusual) {
        const back = () => ask({ ...question, fault: undefined });
        confirmEdit(error.message, () => attempt(error.saveAnyway, text), back);
      } else if (error instanceof Refusal && error.status && error.status !== STALE) {
        ask({ ...question, fault: error.message });
        hooks.failed();
      } else throw error;
    }
  }
  pick(question, { choose: (action, text) => run(() => attempt(action, text)), wait, kept });
  if (kept) hooks.draw();
}

/**
 * @param {string} doubt
 * @param {() => unknown} saveAnyway
 */
const confirmEdit = (doubt, saveAnyway, decline = () => {}) =>
  ask({
    title: `${doubt} Is that right?`,
    options: () => [
      { label: "No, do not save it", run: decline },
      { label: "Yes, save it", run: saveAnyway },
    ],
  });

/**
 * The place of the food to highlight in an edited meal: the first one that is new, or else the same as before.
 * @param {MealView} meal
 */
function foodAfterEdit({ foods }) {
  const earlier = state.meal.foods;
  const added = foods.findIndex(
    ({ name, plate }, place) => name !== earlier[place]?.name || plate !== earlier[place].plate,
  );
  return foods.length > earlier.length ? added : Math.max(0, Math.min(state.food, foods.length - 1));
}

/** The browser's history keeps the place for Back and for a reload, and the server keeps it for a restart. */
function keepPlace() {
  /** @type {Place} */
  const place = { participant: state.meal?.participant ?? null, id: state.meal?.id ?? null, person: state.person };
  if (JSON.stringify(place) === JSON.stringify(history.state)) return;
  try {
    if (history.state) history.pushState(place, "");
    else history.replaceState(place, "");
  } catch {
    // Safari refuses more than 100 in 10 seconds, as a held arrow key makes.
  }
  server.keepPlace(place).catch(() => {});
}

/** @param {Place} place */
export async function goBackTo(place) {
  state.person = state.people.has(place.person) ? place.person : null;
  await show(entryOf(place) ?? (place.id ? nextOpen() : undefined));
}

/** @param {MealView | null} meal */
function display(meal) {
  const isSame = meal && meal.id === state.meal?.id && meal.participant === state.meal.participant;
  state.food = isSame ? foodAfterEdit(meal) : 0;
  if (!isSame) state.zoom = { factor: 1, x: 50, y: 50 };
  const chosenFile = state.meal?.photos[state.photo]?.file;
  const photos = meal?.photos ?? [];
  const photoPlace = photos.findIndex((photo) => (isSame ? photo.file === chosenFile : photo.role === "before"));
  state.photo = Math.max(0, photoPlace);
  state.meal = meal;
  if (meal && state.person !== null) state.person = meal.participant;
  keepPlace();
}

/** @param {{ participant: string, id: string }} [entry] */
export async function show(entry) {
  display(entry ? await server.meal(entry.participant, entry.id) : null);
  prefetch(nextOpen());
}

const PREFETCH_MS = 150;

/**
 * The next meal's pictures load while this one is looked at.
 * @param {{ participant: string, id: string }} [entry]
 */
async function prefetch(entry) {
  await new Promise((resolve) => setTimeout(resolve, PREFETCH_MS));
  /** @type {HTMLImageElement | null} */
  const shownPhoto = document.querySelector(".full img");
  await shownPhoto?.decode().catch(() => {});
  const meal = entry && (await server.meal(entry.participant, entry.id).catch(() => {}));
  if (meal) hooks.preload(meal);
}

async function fetchOverview() {
  const overview = await server.overview();
  const { study, reviewer, blind, colours } = overview;
  Object.assign(state, { study, reviewer, blind, colours });
  state.people.clear();
  updateState(overview);
  if (!state.people.has(state.person)) state.person = null;
}

/** Open the page where it was left. */
export async function open() {
  const [place] = await Promise.all([history.state ?? server.place(), fetchOverview()]);
  if (place.id || place.person) await goBackTo(place);
  else await show(nextOpen());
}

/** Fetch everything again, and stay on the same meal if it is still there. */
export async function reload() {
  Object.assign(state, { redo: [], hasReopened: false });
  await fetchOverview();
  await show(entryOf(state.meal) ?? nextOpen());
}

/**
 * Take a step. With `thenNext`, go on to the next meal that needs a look. An undo or a redo `keepsRedo`.
 * @param {() => Promise<Outcome>} send
 */
export async function save(send, { thenNext = false, keepsRedo = false } = {}) {
  hooks.saved("Saving…");
  const before = state.version;
  const outcome = await send().catch((error) => {
    hooks.saved("Not saved", true);
    throw error;
  });
  clearToast();
  updateState(outcome);
  hooks.saved(`Saved: ${outcome.action}`);
  const hasOthersSteps = outcome.version > before + 1;
  if (!keepsRedo || hasOthersSteps) state.redo = [];
  if (outcome.undone) state.redo.push(outcome.undone);
  else if (outcome.version > before) state.ownSteps.add(outcome.undo.id);
  state.hasReopened = Boolean(outcome.undone) && !keepsRedo;
  if (hasOthersSteps) updateState(await server.overview());
  if (outcome.meal && !thenNext) display(outcome.meal);
  else await show(nextOpen());
}

/**
 * The request for an edit to the meal that is shown.
 * @param {Edit} change
 */
export function requestFor(change, participant = state.meal.participant) {
  const meal = participant === state.meal?.participant ? state.meal.id : null;
  return { participant, meal, revision: state.meal?.revision, edit: change };
}

/**
 * Save an edit to the meal that is shown. With `thenNext`, go on to the next meal that needs a look.
 * @param {Edit} change
 */
export async function edit(change, thenNext = false, participant = state.meal.participant) {
  const request = requestFor(change, participant);
  try {
    await save(() => server.edit(request), { thenNext });
  } catch (error) {
    if (!(error instanceof Refusal && error.status === UNUSUAL)) throw error;
    throw new Unusual(error.message, () => save(() => server.edit({ ...request, is_sure: true }), { thenNext }));
  }
}
