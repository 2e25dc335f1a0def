// Two coders' versions of the meal, side by side. A digit or a click takes one.

import { act } from "./commands.js";
import { el, refuseFocus, whole } from "./dom.js";
import { edit } from "./session.js";
import { state } from "./state.js";

/** @import { VersionMeal, VersionView } from "./types.js" */

/** @param {number} place */
export const settle = (place) => edit({ type: "settle", version: state.meal.clash[place].id });

/** @param {VersionMeal} meal */
function versionMeal({ start, counted, note, foods }) {
  const rows = foods.map(({ name, grams, kcal, differs }) =>
    el(
      "li.row",
      el("span.label", el(differs ? "mark" : "span", name)),
      el("span.aside", `${whole(grams)} g, ${whole(kcal)} kcal`),
    ),
  );
  return [el("small", start), counted ? el("ul", rows) : el("p", el("mark", "Not a meal")), note && el("p", note)];
}

/**
 * @param {VersionView} version
 * @param {number} place
 */
function side({ coder, meals }, place) {
  // The second click of a double-click would land on whatever is drawn next.
  const onclick = (/** @type {MouseEvent} */ event) => event.detail < 2 && act(() => settle(place));
  return el(
    "section.card",
    { "aria-label": `Version ${place + 1}, by ${coder}` },
    el(
      "button.primary",
      { onmousedown: refuseFocus, onclick },
      el("kbd", String(place + 1)),
      el("span", `Take ${coder}'s`),
    ),
    meals.length ? meals.map(versionMeal) : el("p", el("mark", "No meal")),
  );
}

/** @param {VersionView[]} versions */
export const clashCards = (versions) => el(".clash", versions.map(side));
