// A meal's table of foods, and the foods that its photos may hide.

import { EXTRA_KEYS, act, button } from "./commands.js";
import { count, el, percent, whole } from "./dom.js";
import { changeFood, setAmount } from "./food_actions.js";
import { colourPlace } from "./media_view.js";
import { state } from "./state.js";

/** @import { FoodView, MealView } from "./types.js" */

/** @type {Record<string, string>} */
const SOURCES = {
  weighed: "From the study's table of weights",
  reviewed: "Given by a reviewer",
  stated: "From the participant's own words",
  estimated: "From a portion model for this camera",
  previous: "From a reviewed or weighed plate that looks the same",
  usual: "A usual portion, not a measure of this plate",
};

/** @param {FoodView} food */
function colour(food) {
  const place = colourPlace(food);
  return place < 0 ? "transparent" : `rgb(${state.colours[place % state.colours.length]})`;
}

/**
 * @param {FoodView} food
 * @param {number} place
 */
function foodRow(food, place) {
  const plates = new Set(state.meal.foods.map(({ plate }) => plate));
  const remarks = [
    food.measure,
    food.shared_by > 1 && `1 of ${food.shared_by} people's part${food.served ? ` of ${whole(food.served)} g` : ""}`,
    food.left &&
      `${food.left_grams ? `${whole(food.left_grams)} g` : percent(food.left)} of ${whole(food.served)} g left`,
    !food.plate && food.found_as.length && "heard",
    plates.size > 1 && food.plate && `photo ${1 + state.meal.photos.findIndex((photo) => photo.file === food.plate)}`,
    food.choice.stand_in && "stand-in",
    food.previous && `as on ${food.previous}`,
    food.row === null ? "no row in the table" : food.row.toLowerCase() !== food.name.toLowerCase() && food.row,
  ];
  /** @param {() => unknown} action */
  const chooseAnd = (action) => () =>
    act(() => {
      state.food = place;
      return action();
    });
  return el(
    `tr.${place === state.food ? "chosen" : ""}`,
    { "aria-current": place === state.food && "true", css: { "--food": colour(food) } },
    el("td", { onclick: chooseAnd(() => {}) }, place < 9 && el("kbd", String(place + 1))),
    el(
      "td.name",
      { onclick: chooseAnd(() => changeFood()) },
      el("b", food.name),
      food.confidence != null &&
        el(
          `span.sure.${food.confidence < 0.5 ? "low" : ""}`,
          { title: "The model's probability" },
          percent(food.confidence),
        ),
      food.said && el("span.said", { title: "The participant named this food" }, "in their words"),
      el("small", { title: food.row }, remarks.filter(Boolean).join(" · ")),
    ),
    el("td.number", { onclick: chooseAnd(setAmount) }, whole(food.grams)),
    el("td.number", { onclick: chooseAnd(() => {}) }, whole(food.kcal[0])),
    el(
      "td",
      { onclick: chooseAnd(() => {}) },
      el(`span.source.${food.source ?? "none"}`, { title: SOURCES[food.source] }, food.source ?? "no amount"),
    ),
  );
}

/** @param {(number | null)[]} kcal */
export const interval = ([, low, high]) => high > low && `80% interval ${whole(low)} to ${whole(high)}`;

/** @param {MealView} meal */
export function foods({ foods: rows, total, extras }) {
  const [protein, fat, carb] = total.macros.map(whole);
  const remarks = [
    total.kcal[0] != null && `protein ${protein} g, fat ${fat} g, carbs ${carb} g`,
    total.unknown && `${count(total.unknown, "food")} without energy`,
  ];
  return el(
    "section.card.foods",
    rows.length
      ? el(
          "table",
          el(
            "thead",
            el("tr", el("td"), el("th", "Food"), el("th.number", "g"), el("th.number", "kcal"), el("th", "Source")),
          ),
          el("tbody", rows.map(foodRow)),
          el(
            "tfoot",
            el(
              "tr",
              el("td"),
              el("td", el("b", "Eaten"), el("small", remarks.filter(Boolean).join(" · "))),
              el("td.number", whole(total.grams)),
              el("td.number", { id: "meal-kcal", title: interval(total.kcal) }, whole(total.kcal[0])),
              el("td"),
            ),
          ),
        )
      : el("p.none", "This meal has no food yet. Press A to add one."),
    el(
      ".row",
      ["f", "g", "l", "k", "/", "x"].map((key) => button(key)),
      button("a", "Add"),
      button("v"),
    ),
    extras.length > 0 &&
      el(
        ".row.extras",
        el("small", "Not seen in photos:"),
        extras.map(({ name, label, grams }) => button(EXTRA_KEYS[name], `Add ${label}, ${whole(grams)} g`)),
      ),
  );
}
