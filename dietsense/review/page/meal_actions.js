// Dialogs about a whole meal, its photos, and the study.

import { server } from "./api.js";
import { count, dayName, el, momentName, toast } from "./dom.js";
import { ask, edit, requestFor, show } from "./session.js";
import { chosenPhoto, countDone, neighbour, nextOpen, state } from "./state.js";

/** @import { Option } from "./picker.js" */
/** @import { Role } from "./types.js" */

export const ROLES = { before: "As served", repeat: "Once more", after: "Leftovers" };

export function markPhoto() {
  const { file: photo, time } = chosenPhoto();
  /** @type {(role: Role, detail: string) => Option} */
  const option = (role, detail) => ({ label: ROLES[role], detail, run: () => edit({ type: "mark", photo, role }) });
  ask({
    title: `What does the photo at ${time} show?`,
    options: async () => {
      const [plate] = await server.preview(requestFor({ type: "mark", photo, role: "after" })).catch(() => [false]);
      const asServed = option("before", "Its foods are counted");
      if (typeof plate === "boolean")
        return [{ ...asServed, detail: "No plate comes before it, so it shows no leftovers" }];
      return [
        asServed,
        option("after", `Its foods are taken off ${plate.text}`),
        option("repeat", `It shows ${plate.text} again, and is not counted`),
      ];
    },
  });
}

/**
 * @param {string} label
 * @param {number} step
 */
function mergeOption(label, step) {
  const entry = neighbour(step, state.people.get(state.meal.participant));
  return (
    entry && {
      label,
      detail: entry.counted
        ? entry.foods
        : `${entry.done ? "Marked as not a meal" : "Not counted"}: ${entry.foods || "no food"}`,
      aside: `${dayName(entry.date)}, ${entry.time}`,
      run: () => edit({ type: "merge", other: entry.id }),
    }
  );
}

export const merge = () =>
  ask({
    title: "Merge this meal with",
    empty: "This participant has no other meal.",
    options: () => [mergeOption("The meal before", -1), mergeOption("The meal after", 1)],
  });

/** @param {number} at */
function splitAt(at) {
  if (state.meal.counted) return edit({ type: "split", at });
  return ask({
    title: `This meal ${state.meal.rejected ? "was marked as not a meal" : "is not counted"}. Does the new one count?`,
    options: () => [
      { label: "No, neither part counts", run: () => edit({ type: "split", at }) },
      { label: "Yes, count the later part", run: () => edit({ type: "split", at, counts: true }) },
    ],
  });
}

export const split = () =>
  ask({
    title: "Start a new meal with",
    empty: "A meal needs two photos or sounds to be split.",
    options: () => state.meal.pieces.map((piece, at) => at && { label: `The ${piece}`, run: () => splitAt(at) }),
  });

const TIME_HINT = "A time such as 12:30, or a date and time such as 2026-03-02 12:30.";

/**
 * What a typed time may mean, each with its date.
 * @param {"move" | "create"} type
 * @param {string} verb
 * @param {string} participant
 * @returns {(text: string) => Promise<Option[]>}
 */
const timeOptions = (type, verb, participant) => async (text) => {
  const readings = text ? await server.preview(requestFor({ type, time: text }, participant)) : [];
  return readings.map(({ text: day, time }) => ({
    label: `${verb} ${momentName(time)}`,
    detail: time.startsWith(day) ? null : `After midnight, so it counts to ${dayName(day)}`,
    run: () => edit({ type, time }, false, participant),
  }));
};

export const move = () =>
  ask({
    title: "When did this meal start?",
    field: "Time",
    value: state.meal.start.slice(11),
    hint: TIME_HINT,
    options: timeOptions("move", "Move it to", state.meal.participant),
  });

export function create() {
  const participant = state.person ?? state.meal?.participant;
  if (participant == null) return toast("Choose a participant first: press B.");
  ask({
    title: `Add a meal for ${participant}${state.meal ? ` on ${dayName(state.meal.date)}` : ""}`,
    field: "Time",
    hint: TIME_HINT,
    options: timeOptions("create", "Add a meal on", participant),
  });
}

export function writeNote() {
  const { note } = state.meal;
  ask({
    title: "Note on this meal",
    field: "Note",
    value: note,
    hint: "It goes into meals.csv and the report.",
    options: (text) => [
      (text || note) && { label: text ? "Save the note" : "Remove the note", run: () => edit({ type: "note", text }) },
    ],
  });
}

/** A meal is not accepted in passing while something that was typed for it is not saved. */
export function accept() {
  const { id } = state.meal;
  async function save() {
    await edit({ type: "accept" }, true);
    state.unsaved.delete(id);
  }
  if (!state.unsaved.has(id)) return save();
  return ask({
    title: `“${state.unsaved.get(id).text}” is not saved. Accept the meal without it?`,
    options: () => [
      { label: "No, stay on this meal", run() {} },
      { label: "Yes, accept it as it is shown", run: save },
    ],
  });
}

const USUAL_SERVINGS = [1, 2, 3, 4, 6, 8];

export function saveRecipe() {
  const { participant, id: meal, foods } = state.meal;
  /** @type {(name: string, servings: number) => Option} */
  const option = (name, servings) => ({
    label: `Save it as ${count(servings, "serving")}`,
    async run() {
      const path = await server.recipe({ participant, meal, name, servings });
      toast(`“${name}” is in ${path}. You can choose it once “dietsense diary” has run again.`);
    },
  });
  ask({
    title: "Save this meal as a recipe",
    field: "The recipe's name",
    hint: `Its ingredients, as served: ${foods.map(({ name }) => name).join(", ")}.`,
    options: (name) => (name ? USUAL_SERVINGS.map((servings) => option(name, servings)) : []),
  });
}

/**
 * Show a participant's meals, or the queue for null.
 * @param {string | null} person
 */
export async function browse(person) {
  state.person = person;
  const entries = state.people.get(person);
  if (person === null) await show(state.meal && !state.meal.reviewed ? state.meal : nextOpen());
  else
    await show(state.meal?.participant === person ? state.meal : (entries.find((entry) => !entry.done) ?? entries[0]));
}

export const choosePerson = () =>
  ask({
    title: "Browse a participant",
    field: "Participant",
    savesNothing: true,
    empty: "No participant has that name.",
    options: (text) =>
      [...state.people]
        .filter(([name]) => name.toLowerCase().includes(text.toLowerCase()))
        .sort(([a], [b]) => Number(b === state.meal?.participant) - Number(a === state.meal?.participant))
        .map(([name, entries]) => ({
          label: name,
          aside: `${countDone(entries)} of ${entries.length} reviewed`,
          run: () => browse(name),
        })),
  });

/**
 * The first meal of the participant's next or previous day.
 * @param {number} step
 */
export function stepDay(step) {
  const entries = state.people.get(state.meal.participant);
  const dates = [...new Set(entries.map((entry) => entry.date))];
  const first = entries.find((entry) => entry.date === dates[dates.indexOf(state.meal.date) + step]);
  return first ? show(first) : toast(`This is the ${step > 0 ? "last" : "first"} day of ${state.meal.participant}.`);
}

export async function exportLabels() {
  toast("Exporting the reviewed meals…");
  const { folder, counts, commands, left_out: leftOut } = await server.export();
  toast("Exported.");
  ask({
    title: "The reviewed meals are exported",
    body: el(
      ".text",
      el(
        "p",
        `${count(counts.photos, "photo")} with their foods, ${count(counts.portions, "photo")} with every amount given, and ${count(counts.sounds, "sound clip")} are in:`,
      ),
      el("pre", folder),
      commands.length && [el("p", "To learn from them, run there:"), el("pre", commands.join("\n"))],
      Object.entries(leftOut).map(([name, cause]) => el("p.warning", `Left out ${name}. ${cause}`)),
    ),
  });
}

export const showProblems = () =>
  ask({
    title: "Corrections that are not applied",
    hint: "They stay in corrections.jsonl, and apply again if their files come back.",
    body: el(
      ".text",
      state.problems.map((problem) => el("p", problem)),
    ),
  });
