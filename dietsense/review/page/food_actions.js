// Dialogs about one food: which it is, how much, and what was left.

import { get } from "./api.js";
import { percent, toast, whole } from "./dom.js";
import { ask, edit } from "./session.js";
import { state } from "./state.js";

export const chosenFood = () => state.meal?.foods[state.food];

function chooseFood(title, suggestions, change) {
  const item = ({ name, code, row, kcal }) => ({
    label: name,
    detail: code ? null : (row ?? "No row in the composition table"),
    aside: kcal == null ? null : `${kcal} kcal/100 g`,
    run: () => change({ name, code }),
  });
  ask({
    title,
    field: "Search foods",
    hint: suggestions.length ? "The model's next best names. Type to search the table." : "Type to search the table.",
    options: async (text) => {
      if (!text) return suggestions.map(item);
      const found = await get("search", { text });
      const isListed = found.some((own) => own.name.toLowerCase() === text.toLowerCase());
      const own = { label: `Use “${text}” as typed`, detail: "It may have no nutrients", run: () => change({ name: text }) };
      return [...found.map(item), !isListed && own];
    },
  });
}

export function changeFood(place = state.food) {
  const food = state.meal.foods[place];
  state.food = place;
  // The model often cuts one dish in two. So the foods that a person has named in this meal come first.
  const named = state.meal.foods.filter((own) => own.confidence == null && own.name !== food.name).map((own) => own.choice);
  const suggestions = [...new Map([...named, ...food.alternatives].map((own) => [own.name, own])).values()];
  chooseFood(`Change “${food.name}” to`, suggestions, (choice) => edit({ type: "rename", food: place, ...choice }));
}

export function addFood() {
  const { photos, foods } = state.meal;
  const names = new Set(foods.map((food) => food.name));
  const others = foods.flatMap((food) => food.alternatives.slice(0, 2)).filter(({ name }) => !names.has(name) && names.add(name));
  chooseFood("Add a food", others, async (choice) => {
    await edit({ type: "add", photo: photos[state.photo]?.file, ...choice });
    state.food = Math.max(0, state.meal.foods.findLastIndex((food) => food.name === choice.name));
  });
}

export const removeFood = () => edit({ type: "remove", food: state.food });

/** `2 cups`, `1/2`, `1 1/2 slice` or `0,5`: the number, and the words after it. */
function counted(text) {
  const [, wholes, number, under, words] = text.replace("½", "1/2").match(/^(?:(\d+) (?=\d+\/))?(\d*[.,]?\d*)(?:\/(\d+))?\s*(.*)$/);
  return [number ? Number(wholes ?? 0) + Number(number.replace(",", ".")) / (under ?? 1) : null, words.toLowerCase()];
}

const asPieces = (text) => text.replace("slice", "piece");

export function setAmount() {
  const food = chosenFood();
  const weigh = async (amount) => {
    await edit({ type: "weigh", food: state.food, ...amount });
    if (chosenFood().source === "weighed") toast("Saved, but the study's table of weights comes first for this food.");
  };
  ask({
    title: `How much ${food.name} was served?`,
    field: "Grams, or a count and a measure",
    hint: "Such as 150, 5 oz, 2 slices or 1/2 cup.",
    empty: "Type the grams.",
    options: (text) => {
      const [number, words] = counted(text);
      const times = number ?? 1;
      const fits = ([name]) => words.split(" ").every((word) => asPieces(name.toLowerCase()).includes(asPieces(word).replace(/(?<=..)e?s$/, "")));
      const measures = (times > 0 && times <= 100 ? food.measures.filter(fits) : []).map(([name, grams]) => ({
        label: `${+times.toFixed(2)} × ${name}`,
        aside: `${whole(times * grams)} g`,
        run: () => weigh({ measure: name, count: times }),
      }));
      const typed = number != null && { label: words ? text : `${text} g`, run: () => weigh({ weight: text }) };
      const isWeight = /^(g|gr|grams?|kg|oz|lbs?|)$/.test(words) && !text.includes("/");
      const back = !text && food.typed && { label: "Back to the model's amount", run: () => weigh({}) };
      return isWeight ? [typed, ...measures, back] : [...measures, !measures.length && typed];
    },
  });
}

export function setLeft(ofAll) {
  const food = chosenFood();
  const leave = (label, share, detail) => ({ label, detail, run: () => edit({ type: "leave", food: ofAll ? null : state.food, share }) });
  ask({
    title: ofAll ? "How much of the whole meal was left?" : `How much ${food.name} was left?`,
    field: "Percent left",
    hint: ofAll ? "Such as 25 or 1/3." : "Such as 25, 1/3 or 40 g.",
    empty: "Type a percentage from 0 to 100.",
    options: (text) => {
      if (!text) {
        const shares = [["Nothing", 0], ["A quarter", 0.25], ["Half", 0.5], ["Three quarters", 0.75], ["All of it", 1]];
        return [...shares.map((own) => leave(...own)), leave("As the photos show", null)];
      }
      const [number, words] = counted(text);
      const isFraction = /[/½]/.test(text) || (number < 1 && !words);
      const share = { g: ofAll ? NaN : number / food.served, "%": number / 100, "": isFraction ? number : number / 100 }[words];
      return [number != null && share >= 0 && share <= 1 && leave(`${percent(share)} left`, share)];
    },
  });
}
