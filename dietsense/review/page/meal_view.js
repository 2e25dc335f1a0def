// The meal that is shown, or the screen that follows the last one.

import { clashCards } from "./clash_view.js";
import { act, button } from "./commands.js";
import { dayCard } from "./day_view.js";
import { count, dayName, el, fill, refuseFocus } from "./dom.js";
import { foods } from "./food_view.js";
import { endDrawing, media } from "./media_view.js";
import { resultLinks } from "./results.js";
import { show } from "./session.js";
import { countDone, entryOf, listed, state } from "./state.js";

/** @import { MealView } from "./types.js" */

/** @param {MealView} meal */
function badge(meal) {
  if (meal.clash.length) return { kind: "usual", status: "Coders differ" };
  if (meal.rejected) return { kind: "none", status: "Not a meal" };
  if (meal.reviewed) return { kind: "reviewed", status: "Reviewed" };
  if (meal.counted && entryOf(meal)?.started) return { kind: "usual", status: "Edited, not accepted" };
  if (meal.counted) return { kind: "usual", status: "To review" };
  return { kind: "none", status: "Not counted" };
}

/**
 * These buttons have the same places on every meal.
 * @param {MealView} meal
 */
const actionBar = (meal) =>
  el(
    ".actions",
    button("ArrowLeft", "Previous"),
    button("ArrowRight", "Next"),
    el("span.grow"),
    !meal.clash.length && [
      meal.counted ? button("w") : button("c", "Count it"),
      meal.counted ? button("d") : el("span.slot"),
      button("Enter", meal.counted ? "Accept and next" : "Not a meal, next", "primary"),
    ],
  );

/** @param {MealView} meal */
function heading(meal) {
  const start = meal.start.slice(11);
  const times = meal.end === start ? start : `${start}–${meal.end}`;
  const night = meal.start.startsWith(meal.date) ? "" : ", after midnight";
  const { kind, status } = badge(meal);
  return el(
    ".row.heading",
    el("h2", `${meal.participant} · ${dayName(meal.date)} · ${times}${night}`),
    el(`span.source.${kind}`, { id: "status" }, status),
  );
}

function mealsWithoutFood() {
  const bare = listed().filter((entry) => entry.done && entry.counted && !entry.foods);
  if (!bare.length) return null;
  const attributes = { "data-focus": "bare", onmousedown: refuseFocus, onclick: () => act(() => show(bare[0])) };
  return el(
    ".row.warning",
    `${count(bare.length, "accepted meal")} ${bare.length === 1 ? "has" : "have"} no food.`,
    el("button", attributes, "Show the first"),
  );
}

function nothing() {
  const entries = listed();
  const whose = state.person === null ? "" : ` of ${state.person}`;
  if (!entries.length)
    return el(
      ".empty",
      el("h2", `No meal${whose} was found`),
      el("p", "Choose a participant, and add their meals by hand."),
      el(".row", button("b"), button("i")),
    );
  const isDone = countDone(entries) === entries.length;
  const meals = entries.filter((entry) => entry.counted).length;
  return el(
    ".empty",
    el("h2", isDone ? `All ${count(meals, "meal")}${whose} reviewed` : "Choose a meal"),
    isDone &&
      meals < entries.length &&
      el("p", `Marked as not a meal, and in no total: ${entries.length - meals} more.`),
    mealsWithoutFood(),
    !state.blind && resultLinks(),
    el(
      ".row",
      button("Shift+e", "All tables", "primary"),
      state.person !== null && button("q"),
      button("b"),
      button("e", "Export labels"),
    ),
  );
}

/** @param {MealView} meal */
function facts(meal) {
  const unsaved = state.unsaved.get(meal.id);
  return el(
    ".facts",
    unsaved && el("p.warning.unsaved", el("b", `Not saved. Open “${unsaved.title}” again to save it: `), unsaved.text),
    meal.doubts.map((doubt) => el("p.warning", doubt)),
    meal.clash.length ? clashCards(meal.clash) : foods(meal),
    meal.note && el("p.card.note", el("b", "Note "), meal.note),
    el(
      ".row",
      (meal.clash.length ? ["i"] : ["t", "m", "s", "n", "i", "Shift+r"]).map((key) => button(key)),
    ),
    dayCard(meal),
  );
}

/** What was drawn last, so that a redraw of the same meal stays where it was scrolled to. */
let drawn = { meal: "", food: 0 };
const SCROLLERS = [".columns", ".media", ".facts"];

export function drawMeal() {
  const { meal, food } = state;
  const isSame = meal && meal.id === drawn.meal;
  const tops = SCROLLERS.map((selector) => document.querySelector(selector)?.scrollTop);
  if (meal) fill("meal", actionBar(meal), heading(meal), el(".columns", media(meal), facts(meal)));
  else fill("meal", nothing());
  endDrawing();
  SCROLLERS.forEach((selector, place) => {
    if (isSame && tops[place]) document.querySelector(selector).scrollTop = tops[place];
  });
  if (isSame && food !== drawn.food) document.querySelector("tr.chosen")?.scrollIntoView({ block: "nearest" });
  drawn = { meal: meal?.id, food };
}
