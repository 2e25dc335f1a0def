// A meal's photos and sounds, the participant's words, and the pictures of meals that look the same.

import { whyNot } from "./api.js";
import { ALIKE_KEYS, act, button, zoom } from "./commands.js";
import { el, momentName, refuseFocus, toast, whole } from "./dom.js";
import { ROLES } from "./meal_actions.js";
import { tablesNote } from "./results.js";
import { chosenFood, chosenPhoto, state } from "./state.js";

/** @import { FoodView, MealView, PhotoView, SoundView, WordsView } from "./types.js" */

const MOST_PRELOADED = 4;
/** What is true of a hidden photo depends on whether the diary's files have followed. */
const HIDDEN = {
  current: "This photo is hidden. It is in no report or export. Its foods still count.",
  writing: "This photo is hidden. It leaves the report and the export in a moment. Its foods still count.",
  failed:
    "This photo is hidden. It may still be in the report and the export, which could not be written. Its foods still count.",
};

// Pictures and players outlive a redraw, so that nothing flickers or stops.
/** @type {Map<string, HTMLElement>} */
let lastDrawing = new Map();
/** @type {Map<string, HTMLElement>} */
let thisDrawing = new Map();

/**
 * @param {string} key
 * @param {() => HTMLElement} make
 */
function keep(key, make) {
  thisDrawing.set(key, thisDrawing.get(key) ?? lastDrawing.get(key) ?? make());
  return thisDrawing.get(key);
}

/** Forget what the drawing that has just ended did not use. */
export function endDrawing() {
  lastDrawing = thisDrawing;
  thisDrawing = new Map();
}

/**
 * @param {string} path
 * @param {string} alt
 * @param {string} kind
 */
function picture(path, alt, kind) {
  return keep(`${kind} ${path}`, () => {
    const frame = el(`.${kind}`);
    const failed = async () => frame.replaceChildren(el("p.missing", kind === "full" ? await whyNot(path) : "Missing"));
    frame.append(el("img", { src: path, alt, onerror: failed }));
    return frame;
  });
}

/**
 * @param {MealView} meal
 * @param {PhotoView} [photo]
 */
function stage(meal, photo) {
  if (!photo && meal.words.length) return null;
  if (!photo)
    return el(
      ".stage",
      el(
        "p.missing",
        meal.sounds.length ? "No photo. Play the sound, and add what was eaten." : "No photo. Add what was eaten.",
      ),
    );
  if (photo.hidden) return el(".stage", tablesNote("p.missing", HIDDEN));
  const outlines = layers(meal, photo).map(({ food, image }) => {
    image.className = `outline ${food && food === chosenFood() ? "chosen" : ""}`;
    return state.outlines && (food || photo.role !== "before") && image;
  });
  const lens = el(".lens", full(photo), outlines);
  aim(lens);
  /** @param {MouseEvent} event */
  function follow({ clientX, clientY }) {
    const { left, top, width, height } = lens.parentElement.getBoundingClientRect();
    Object.assign(state.zoom, { x: (100 * (clientX - left)) / width, y: (100 * (clientY - top)) / height });
    aim(lens);
  }
  /** @param {MouseEvent} event */
  function onclick(event) {
    follow(event);
    act(zoom);
  }
  return el(".stage", { title: photo.file, onclick, onmousemove: state.zoom.factor > 1 && follow }, lens);
}

/** @param {HTMLElement} lens */
function aim(lens) {
  const { factor, x, y } = state.zoom;
  Object.assign(lens.style, { transform: `scale(${factor})`, transformOrigin: `${x}% ${y}%` });
}

/** @param {PhotoView} photo */
const full = (photo) => picture(`photo/${photo.id}`, `The photo at ${photo.time}`, "full");
/**
 * @param {PhotoView} photo
 * @param {number} place
 */
const small = (photo, place) => picture(`photo/${photo.id}`, "", `small.at-${place}`);

/**
 * Each outline of a photo, with the food that it now belongs to.
 * @param {MealView} meal
 * @param {PhotoView} photo
 */
const layers = (meal, photo) =>
  photo.outlines.map((name, place) => {
    const food = meal.foods.find(({ found_as, plate }) => found_as.includes(name) && plate === photo.plate);
    const path = `outline/${photo.id}/${place}/${food ? Math.max(0, colourPlace(food, meal)) : place}`;
    return { food, image: keep(path, () => el("img", { src: path, alt: "" })) };
  });

/**
 * What is made here is kept for the next drawing, as the shown meal's own pictures are.
 * @param {MealView} meal
 */
export function preload(meal) {
  const photos = meal.photos.slice(0, MOST_PRELOADED);
  const first = photos.find((photo) => photo.role === "before" && !photo.hidden);
  if (first) {
    full(first)
      .querySelector("img")
      ?.decode()
      .catch(() => {});
    layers(meal, first);
  }
  if (photos.length > 1) photos.forEach((photo, place) => photo.hidden || small(photo, place));
}

/**
 * @param {PhotoView} photo
 * @param {number} place
 */
function thumbnail(photo, place) {
  return el(
    "button.thumb",
    {
      "aria-current": place === state.photo && "true",
      title: photo.file,
      "data-focus": `photo ${place}`,
      onmousedown: refuseFocus,
      onclick: () => act(() => (state.photo = place)),
    },
    photo.hidden ? el(".small", el("p.missing", "Hidden")) : small(photo, place),
    el("small", `${photo.time} ${photo.role}`),
  );
}

/** @type {(path: string, label: string) => HTMLElement} */
const player = (path, label) =>
  keep(path, () =>
    el("audio", {
      controls: "",
      preload: "none",
      src: path,
      "aria-label": label,
      "data-focus": path,
      onerror: async () => toast(await whyNot(path), true),
    }),
  );

/** @param {SoundView} sound */
const sound = ({ id, from, to, time, heard }) =>
  el(
    ".sound",
    player(`sound/${id}?from=${from}&to=${to}`, `The sound at ${time}`),
    el("small", `${time}, ${heard ? "eating heard" : "recorded"} for ${whole(to - from)} s`),
  );

/** @param {WordsView} words */
const words = ({ text, time, voice }) =>
  el(
    ".card.words",
    el("small", `The participant ${voice ? "said" : "wrote"}${time && ` at ${time}`} `),
    el("q", text),
    voice && el(".sound", player(`voice/${voice}`, "The voice note")),
  );

/** @param {MealView} meal */
function alike(meal) {
  if (!meal.alike.length || meal.clash.length) return null;
  const choices = meal.alike.map(({ photo, start, foods }, place) =>
    button(ALIKE_KEYS[place], [
      picture(`photo/${photo}`, "", `small.alike-${place}`),
      el("span.label", { title: foods }, el("b", foods), el("small", momentName(start))),
    ]),
  );
  return el("section.alike", el("h3", "Same as before?"), el("div", choices));
}

/** @param {MealView} meal */
export function media(meal) {
  const photo = chosenPhoto();
  return el(
    "section.media",
    stage(meal, photo),
    photo &&
      el(
        ".row",
        el("b", ROLES[photo.role], meal.photos.length > 1 && `, ${photo.time}`),
        el("span.grow"),
        meal.photos.length > 1 && button("p", "Next"),
        button("z"),
        button("r", "Before, after"),
        button("o", "Outlines"),
        button("h", photo.hidden ? "Show" : "Hide"),
      ),
    meal.photos.length > 1 && el(".thumbs", meal.photos.map(thumbnail)),
    meal.words.map(words),
    meal.sounds.map(sound),
    (meal.sounds.length > 0 || meal.words.some(({ voice }) => voice)) && el(".row", button(" ")),
    alike(meal),
  );
}

/** @param {FoodView} food */
export const colourPlace = (food, meal = state.meal) =>
  meal.photos.find((photo) => photo.file === food.plate)?.outlines.indexOf(food.found_as[0]) ?? -1;
