// What the page knows and shows.

export const state = {
  study: "",
  reviewer: "",
  colours: [],
  problems: [],
  /** The number of steps that the server had when it last answered, and the one that `u` undoes. */
  version: 0,
  undo: null,
  /** Each participant's meals in order of time, and all meals in the order of the queue. */
  people: new Map(),
  queue: [],
  /** The participant who is browsed, or null for the queue. */
  person: null,
  /** The meal that is shown, with the places of its chosen food and photo. */
  meal: null,
  food: 0,
  photo: 0,
  outlines: true,
};

// A meal keeps its place in the queue however it is edited, so that nothing jumps under the reviewer.
const stakes = new Map();

export function takeIn({ version, undo, problems, queue }) {
  Object.assign(state, { version, undo, problems });
  const shown = state.meal && stakes.get(`${state.meal.participant}/${state.meal.id}`);
  for (const [participant, entries] of Object.entries(queue)) {
    for (const entry of entries) {
      const key = `${participant}/${entry.id}`;
      if (!stakes.has(key)) stakes.set(key, entry.done ? -1 : (shown ?? entry.stake));
      Object.assign(entry, { participant, stake: stakes.get(key) });
    }
    state.people.set(participant, entries);
  }
  state.queue = [...state.people.values()].flat().sort((a, b) => b.stake - a.stake);
}

/** The meals that the arrows move through. */
export const listed = () => (state.person === null ? state.queue : state.people.get(state.person));

export const isShown = (entry) => entry.id === state.meal?.id && entry.participant === state.meal.participant;

export const neighbour = (step, entries = listed()) => entries[entries.findIndex(isShown) + step];

/** The next meal that still needs a look, after the one that is shown and then from the top. */
export function nextOpen() {
  const entries = listed();
  const isOpen = (entry) => !entry.done && !isShown(entry);
  return entries.slice(entries.findIndex(isShown) + 1).find(isOpen) ?? entries.find(isOpen);
}

export const done = (entries) => entries.filter((entry) => entry.done).length;
