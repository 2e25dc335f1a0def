// What the page knows and shows.

/** @import { MealView, QueueEntry, SessionView, StepView } from "./types.js" */
/** @typedef {QueueEntry & { participant: string }} Entry A meal in one of the page's lists. */

export const state = {
  study: "",
  reviewer: "",
  blind: false,
  /** @type {number[][]} */
  colours: [],
  /** @type {string[]} */
  problems: [],
  /** The number of steps that the server had when it last answered. */
  version: 0,
  /** @type {StepView | null} The step that `u` undoes. */
  undo: null,
  /** @type {StepView[]} The steps that this tab has just undone, the latest last. */
  redo: [],
  /** Whether the last action took an accept back, so that `u` accepts again. */
  hasReopened: false,
  /** @type {Set<string>} The ids of the steps that this tab took. */
  ownSteps: new Set(),
  /** @type {"current" | "writing" | "failed"} Whether the diary's tables have every step. */
  tables: "current",
  /** @type {Map<string, { title: string, text: string }>} A dialog's text that was not saved, by its meal's id. */
  unsaved: new Map(),
  /** @type {Map<string, Entry[]>} Each participant's meals, in order of time. */
  people: new Map(),
  /** @type {Entry[]} All meals, in the order of the queue. */
  queue: [],
  /** @type {string | null} The participant who is browsed, or null for the queue. */
  person: null,
  /** @type {MealView | null} The meal that is shown. */
  meal: null,
  /** The places of its chosen food and photo. */
  food: 0,
  photo: 0,
  outlines: true,
  /** How much the photo is enlarged, and around which point, in percent. */
  zoom: { factor: 1, x: 50, y: 50 },
};

/**
 * A meal keeps its place in the queue however it is edited, so that nothing jumps under the reviewer.
 * @type {Map<string, number>}
 */
const priorities = new Map();

/**
 * Take over what the server has answered.
 * @param {SessionView} answer
 */
export function updateState({ version, undo, problems, queue }) {
  state.version = version;
  state.undo = undo;
  state.problems = problems;
  const shownPriority = state.meal && priorities.get(`${state.meal.participant}/${state.meal.id}`);
  for (const [participant, entries] of Object.entries(queue)) {
    const placed = entries.map((entry) => {
      const key = `${participant}/${entry.id}`;
      if (!priorities.has(key)) priorities.set(key, entry.done ? -1 : (shownPriority ?? entry.stake));
      return { ...entry, participant, stake: priorities.get(key) };
    });
    state.people.set(participant, placed);
  }
  state.queue = [...state.people.values()].flat().sort((a, b) => b.stake - a.stake);
}

/** The meals that the arrows move through. */
export const listed = () => (state.person === null ? state.queue : state.people.get(state.person));

/** @param {Entry} entry */
export const isShown = (entry) => entry.id === state.meal?.id && entry.participant === state.meal.participant;

/** @param {number} step 1 for the meal after the one that is shown, -1 for the one before it. */
export const neighbour = (step, entries = listed()) => entries[entries.findIndex(isShown) + step];

/** The next meal that still needs a look, after the one that is shown and then from the top. */
export function nextOpen() {
  const entries = listed();
  /** @param {Entry} entry */
  const isOpen = (entry) => !entry.done && !isShown(entry);
  return entries.slice(entries.findIndex(isShown) + 1).find(isOpen) ?? entries.find(isOpen);
}

/** @param {Entry[]} entries */
export const countDone = (entries) => entries.filter((entry) => entry.done).length;

/** @param {{ participant: string, id: string } | null} [meal] The entry of a meal, if it is still there. */
export const entryOf = (meal) => state.people.get(meal?.participant)?.find((entry) => entry.id === meal.id);

export const chosenFood = () => state.meal?.foods[state.food];
export const chosenPhoto = () => state.meal?.photos[state.photo];
