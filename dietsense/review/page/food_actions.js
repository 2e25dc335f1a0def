// Dialogs about one food: which it is, how much, and what was left.

import { server } from "./api.js";
import { toast, whole } from "./dom.js";
import { ask, edit } from "./session.js";
import { chosenFood, chosenPhoto, state } from "./state.js";

/** @import { Option, Row } from "./picker.js" */
/** @import { ExtraView, FoodOffer, FoodOption } from "./types.js" */

/** @type {(food: FoodOption) => Row} */
const foodRow = ({ name, code, row, kcal, stand_in }) => ({
  label: name,
  detail: code && name === row ? null : ((stand_in ? `Stand-in: ${row}` : row) ?? "No row in the composition table"),
  aside: kcal == null ? null : `${kcal} kcal/100 g`,
});

/** @type {(offer: FoodOffer) => Row} */
function offerRow({ choice, grams, has_amount }) {
  if (grams == null) return foodRow(choice);
  const figures = [
    `${has_amount ? "" : "usually "}${whole(grams)} g`,
    choice.kcal != null && `${whole((grams * choice.kcal) / 100)} kcal`,
  ];
  return { ...foodRow(choice), aside: figures.filter(Boolean).join(" · ") };
}

/**
 * The last option of a search, unless a food of that very name is among the others.
 * @param {string} text
 * @param {Option[]} options
 * @param {() => unknown} run
 */
function asTyped(text, options, run) {
  const isListed = options.some((option) => option.label.toLowerCase() === text.toLowerCase());
  return !isListed && { label: `Use “${text}” as typed`, detail: "It may have no nutrients", run };
}

/** @param {FoodOption[]} options */
const distinct = (options) => [...new Map(options.map((option) => [option.name, option])).values()];

export function changeFood(place = state.food) {
  const food = state.meal.foods[place];
  state.food = place;
  // The model often cuts one dish in two. So the foods that a person has named in this meal come first.
  const named = state.meal.foods
    .filter(({ confidence, name }) => confidence == null && name !== food.name)
    .map(({ choice }) => choice);
  const suggestions = [...named, ...food.alternatives];
  const { participant } = state.meal;
  /** @type {(name: string, code?: string | null) => () => unknown} */
  const rename = (name, code) => () => edit({ type: "rename", food: place, name, code });
  ask({
    title: `Change “${food.name}” to`,
    field: "Search foods",
    hint: "The model's next best names, and this participant's frequent foods. Type to search the table.",
    options: async (text) => {
      const matches = text
        ? await server.search(text, participant)
        : distinct([...suggestions, ...(await server.search("", participant))]);
      const options = matches.map((match) => ({ ...foodRow(match), run: rename(match.name, match.code) }));
      return [...options, text && asTyped(text, options, rename(text))];
    },
  });
}

/** @param {boolean} replaces Whether the foods of the photo that is shown go. */
export function addFood(replaces) {
  const { participant, foods } = state.meal;
  const photo = chosenPhoto()?.file;
  /** @type {(name: string, code?: string | null) => () => unknown} */
  const add = (name, code) => () => edit({ type: "addline", foods: [{ name, code, grams: null }], photo, replaces });
  async function suggestions() {
    const options = [
      ...(await server.search("", participant)),
      ...foods.flatMap((food) => food.alternatives.slice(0, 2)),
    ];
    return distinct(options).filter((option) => replaces || !foods.some((food) => food.name === option.name));
  }
  /** @type {(line: FoodOffer[]) => Option} */
  function lineOption(line) {
    const [first, ...more] = line.map(offerRow);
    const added = line.map(({ choice: { name, code }, grams, has_amount }) => ({
      name,
      code,
      grams: has_amount ? grams : null,
    }));
    const run = () => edit({ type: "addline", foods: added, photo, replaces });
    return { ...first, more, run };
  }
  ask({
    title: replaces ? `Type all the foods of this ${photo ? "photo" : "meal"} anew` : "Add foods",
    field: "A food, or a whole line",
    hint: "Such as 2 eggs, 330 ml cola or tea with milk.",
    options: async (text) => {
      if (!text) return (await suggestions()).map((food) => ({ ...foodRow(food), run: add(food.name, food.code) }));
      const options = (await server.additions(text, participant)).map(lineOption);
      return [...options, asTyped(text, options, add(text))];
    },
  });
}

/** @param {ExtraView} extra */
export const addExtra = ({ name, grams, photo }) =>
  edit({ type: "addline", foods: [{ name, code: null, grams }], photo });

/** @param {number} place */
export const takeOver = (place) =>
  edit({ type: "takeover", other: state.meal.alike[place].id, photo: chosenPhoto().file });

const USUAL_PARTIES = [2, 3, 4, 1];

export function share() {
  const { name } = chosenFood();
  /** @type {(people: number, food: number | null) => Option} */
  const option = (people, food) => ({
    label: `${food === null ? "The whole meal" : name}: ${people === 1 ? "not shared" : `among ${people}`}`,
    run: () => edit({ type: "share", people, food }),
  });
  ask({
    title: "How many people shared it?",
    field: "People, with the participant",
    hint: "The amounts stay those of the whole dish. The participant gets an equal part.",
    empty: "Type a whole number from 1 to 100.",
    options: (text) => {
      const parties = text ? [Number(text)].filter((n) => Number.isInteger(n) && n >= 1 && n <= 100) : USUAL_PARTIES;
      const subjects = state.meal.foods.length > 1 ? [state.food, null] : [state.food];
      return subjects.flatMap((food) => parties.map((people) => option(people, food)));
    },
  });
}

export const removeFood = () => edit({ type: "remove", food: state.food });

export function setAmount() {
  const food = chosenFood();
  /** @param {{ weight?: string, measure?: string | null }} amount */
  const weigh = async (amount) => {
    await edit({ type: "weigh", food: state.food, ...amount });
    if (chosenFood().source === "weighed") toast("Saved, but the study's table of weights comes first for this food.");
  };
  ask({
    title: `How much ${food.name} was served?`,
    field: "Grams, or a count and a measure",
    hint: "Such as 150, 330 ml, 2 slices or half a cup.",
    empty: "Type the grams.",
    options: async (text) => {
      const offers = await server.amounts({ text, name: food.name, code: food.choice.code });
      const amounts = offers.map(({ label, detail, grams, measure }) => ({
        label,
        detail,
        aside: measure && `${whole(grams)} g`,
        run: () => weigh({ weight: `${grams} g`, measure }),
      }));
      const back = !text && food.typed && { label: "Back to the model's amount", run: () => weigh({}) };
      return [...amounts, back];
    },
  });
}

/** @param {boolean} ofAll */
export function setLeft(ofAll) {
  const food = chosenFood();
  /** @type {(label: string, share: number | null, grams?: number | null) => Option} */
  const leave = (label, share, grams) => ({
    label,
    run: () => edit({ type: "leave", food: ofAll ? null : state.food, share, grams }),
  });
  ask({
    title: ofAll ? "How much of the whole meal was left?" : `How much ${food.name} was left?`,
    field: ofAll ? "Percent left" : "Percent left, or an amount",
    hint: ofAll ? "Such as 25 or 1/3." : "Such as 25, half, 40 g or 1 slice.",
    options: async (text) => {
      if (!text) {
        return [
          leave("Nothing", 0),
          leave("A quarter", 0.25),
          leave("Half", 0.5),
          leave("Three quarters", 0.75),
          leave("All of it", 1),
          leave("As the photos show", null),
        ];
      }
      const { name = null, code = null } = ofAll ? {} : food.choice;
      const offers = await server.leftover({ text, name, code, served: ofAll ? null : food.served });
      return offers.map(({ label, share, grams }) => leave(label, share, grams));
    },
  });
}
