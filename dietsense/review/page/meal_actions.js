// Dialogs about a whole meal, its photos, and the study.

import { server } from "./api.js";
import { count, dayName, el, toast } from "./dom.js";
import { ask, edit, show, undo } from "./session.js";
import { countDone, neighbour, nextOpen, state } from "./state.js";

/** @import { Role } from "./types.js" */

export const chosenPhoto = () => state.meal?.photos[state.photo];

export const ROLES = { before: "As served", repeat: "Once more", after: "Leftovers" };

/** @type {[Role, string][]} */
const ROLE_DETAILS = [
  ["before", "Before: its foods are counted"],
  ["after", "After: its foods are taken off the plate before it"],
  ["repeat", "Nothing is counted twice"],
];

export const markPhoto = () =>
  ask({
    title: `What does the photo at ${chosenPhoto().time} show?`,
    options: () =>
      ROLE_DETAILS.map(([role, detail]) => ({
        label: ROLES[role],
        detail,
        run: () => edit({ type: "mark", photo: chosenPhoto().file, role }),
      })),
  });

/**
 * @param {string} label
 * @param {number} step
 */
function mergeOption(label, step) {
  const entry = neighbour(step, state.people.get(state.meal.participant));
  return (
    entry && {
      label,
      detail: entry.foods,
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

export const split = () =>
  ask({
    title: "Start a new meal with",
    empty: "A meal needs two photos or sounds to be split.",
    options: () =>
      state.meal.pieces.map((piece, at) => at && { label: `The ${piece}`, run: () => edit({ type: "split", at }) }),
  });

const TIME_HINT = "A time such as 12:30, or a date and time such as 2026-03-02 12:30.";

export const move = () =>
  ask({
    title: "When did this meal start?",
    field: "Time",
    value: state.meal.start.slice(11),
    hint: TIME_HINT,
    options: (time) => [time && { label: `Move it to ${time}`, run: () => edit({ type: "move", time }) }],
  });

export function create() {
  const participant = state.person ?? state.meal?.participant;
  if (participant == null) return toast("Choose a participant first: press B.");
  ask({
    title: `Add a meal for ${participant}${state.meal ? ` on ${dayName(state.meal.date)}` : ""}`,
    field: "Time",
    hint: TIME_HINT,
    options: (time) => [
      time && { label: `Add a meal at ${time}`, run: () => edit({ type: "create", time }, false, participant) },
    ],
  });
}

export const writeNote = () =>
  ask({
    title: "Note on this meal",
    field: "Note",
    value: state.meal.note,
    hint: "It goes into meals.csv and the report.",
    options: (text) => [
      (text || state.meal.note) && {
        label: text ? "Save the note" : "Remove the note",
        run: () => edit({ type: "note", text }),
      },
    ],
  });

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

export const history = () =>
  ask({
    title: "Undo a step",
    empty: "Nothing has been changed yet.",
    hint: "The latest first. Every step is kept, also after a restart.",
    options: async () =>
      (await server.history()).map((step) => ({
        label: step.action,
        detail: `${step.participant} ${step.meal} · by ${step.reviewer}`,
        aside: new Date(step.time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
        run: () => undo(step),
      })),
  });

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
