// Every action, with its key. The buttons, the bar of keys and the help all come from this list.

import { settle } from "./clash_view.js";
import { el, refuseFocus, toast } from "./dom.js";
import { addExtra, addFood, changeFood, removeFood, setAmount, setLeft, share, takeOver } from "./food_actions.js";
import { describe, history, redo, undoLatest } from "./history.js";
import * as meals from "./meal_actions.js";
import { showResults } from "./results.js";
import { ask, edit, isBusy, run, show } from "./session.js";
import { chosenFood, chosenPhoto, neighbour, state } from "./state.js";

/** @typedef {[label: string, applies: () => unknown, action: () => unknown]} Command */

const hasMeal = () => state.meal;
/** Until a clash is settled, its meal can be looked at, but not changed. */
const canEdit = () => state.meal && !state.meal.clash.length;
const canEditFood = () => canEdit() && chosenFood();
const always = () => true;
/** The keys of the meals to take over, in the order in which they are shown. */
export const ALIKE_KEYS = ["j", "[", "]"];
/** @type {Record<string, string>} The key of each food that photos hide, as in extras.py. It is the same on every meal. */
export const EXTRA_KEYS = { butter: "=", jam: ";", milk: "-", sugar: "0", "salad dressing": "'" };
const MOST_ZOOM = 4;
const PAN_PERCENT = 20;

const isZoomed = () => state.zoom.factor > 1;
const seesPhoto = () => chosenPhoto() && !chosenPhoto().hidden;

export function zoom() {
  state.zoom.factor = state.zoom.factor < MOST_ZOOM ? 2 * state.zoom.factor : 1;
}

/** @type {(axis: "x" | "y", step: number) => () => void} */
const pan = (axis, step) => () => {
  state.zoom[axis] = Math.max(0, Math.min(100, state.zoom[axis] + step * PAN_PERCENT));
};

/** @type {(keys: string[], command: (place: number) => Command) => Record<string, Command>} */
const inTurn = (keys, command) => Object.fromEntries(keys.map((key, place) => [key, command(place)]));

/** @type {(name: string) => Command} */
function extraCommand(name) {
  const offer = () => canEdit() && state.meal.extras.find((extra) => extra.name === name);
  return [`Add ${name}`, offer, () => addExtra(offer())];
}

/**
 * @param {"food" | "photo"} name
 * @param {number} step
 * @param {number} length
 */
function cycle(name, step, length) {
  state[name] = (state[name] + step + length) % length;
}

/** @param {number} step */
function go(step) {
  const entry = neighbour(step);
  return entry ? show(entry) : toast(`This is the ${step > 0 ? "last" : "first"} meal of the list.`);
}

function play() {
  const players = [...document.querySelectorAll("audio")];
  const playing = players.findIndex((player) => !player.paused);
  players[playing]?.pause();
  players[playing + 1]?.play().catch(() => {}); // its `error` event says why
}

/**
 * By group, then by key: a label, when it applies, and what it does.
 * @type {Record<string, Record<string, Command>>}
 */
const GROUPS = {
  Meal: {
    Enter: ["Accept", canEdit, meals.accept],
    d: ["Not a meal", canEdit, () => edit({ type: "reject", rejected: !state.meal.rejected }, !state.meal.rejected)],
    c: ["Count as a meal", () => canEdit() && !state.meal.counted, () => edit({ type: "reject", rejected: false })],
    w: ["Reopen", () => state.meal?.reviewed, () => edit({ type: "accept", accepted: false })],
    t: ["Time", canEdit, meals.move],
    m: ["Merge", canEdit, meals.merge],
    s: ["Split", canEdit, meals.split],
    n: ["Note", canEdit, meals.writeNote],
    i: ["Add a meal", always, meals.create],
    "Shift+r": ["Save as recipe", canEditFood, meals.saveRecipe],
    ...inTurn(ALIKE_KEYS, (place) => [
      `Same as picture ${place + 1}`,
      () => canEdit() && state.meal.alike[place],
      () => takeOver(place),
    ]),
  },
  Food: {
    ArrowDown: ["Next food", canEditFood, () => cycle("food", 1, state.meal.foods.length)],
    ArrowUp: ["Previous food", canEditFood, () => cycle("food", -1, state.meal.foods.length)],
    f: ["Change", canEditFood, () => changeFood()],
    g: ["Grams", canEditFood, setAmount],
    l: ["Left", canEditFood, () => setLeft(false)],
    k: ["Left of all", canEditFood, () => setLeft(true)],
    x: ["Remove", canEditFood, removeFood],
    a: ["Add food", canEdit, () => addFood(false)],
    v: ["Retype all", canEdit, () => addFood(true)],
    "/": ["Shared", canEditFood, share],
    ...Object.fromEntries(Object.entries(EXTRA_KEYS).map(([name, key]) => [key, extraCommand(name)])),
  },
  "Photo and sound": {
    p: ["Next photo", chosenPhoto, () => cycle("photo", 1, state.meal.photos.length)],
    r: ["Before or after", () => canEdit() && chosenPhoto(), meals.markPhoto],
    o: ["Outlines", chosenPhoto, () => (state.outlines = !state.outlines)],
    h: [
      "Hide photo",
      chosenPhoto,
      () => edit({ type: "hide", photo: chosenPhoto().file, hidden: !chosenPhoto().hidden }),
    ],
    z: ["Zoom", seesPhoto, zoom],
    "Shift+ArrowLeft": ["Look left", isZoomed, pan("x", -1)],
    "Shift+ArrowRight": ["Look right", isZoomed, pan("x", 1)],
    "Shift+ArrowUp": ["Look up", isZoomed, pan("y", -1)],
    "Shift+ArrowDown": ["Look down", isZoomed, pan("y", 1)],
    " ": ["Play", () => state.meal?.sounds.length || state.meal?.words.some(({ voice }) => voice), play],
  },
  Study: {
    ArrowRight: ["Next meal", always, () => go(1)],
    ArrowLeft: ["Previous meal", hasMeal, () => go(-1)],
    ".": ["Next day", hasMeal, () => meals.stepDay(1)],
    ",": ["Previous day", hasMeal, () => meals.stepDay(-1)],
    q: ["Queue", always, () => meals.browse(null)],
    b: ["Participants", always, meals.choosePerson],
    u: ["Undo", () => state.undo || state.hasReopened, undoLatest],
    "Shift+u": ["Redo", () => state.redo.length && !state.hasReopened, redo],
    y: ["History", always, () => history()],
    "Shift+e": ["Results", () => !state.blind, showResults],
    e: ["Export", always, meals.exportLabels],
    "!": ["Show", () => state.problems.length, meals.showProblems],
    "?": ["Keys", always, help],
  },
};
/** @type {Record<string, Command>} */
const COMMANDS = Object.assign({}, ...Object.values(GROUPS));
COMMANDS.Delete = COMMANDS.x;
COMMANDS["+"] = COMMANDS["="];
for (let place = 0; place < 9; place += 1)
  COMMANDS[place + 1] = [
    "Change",
    () => (state.meal?.clash.length ? state.meal.clash[place] : state.meal?.foods[place]),
    () => (state.meal.clash.length ? settle(place) : changeFood(place)),
  ];

/** @type {Record<string, string>} */
const CAPS = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→", " ": "Space" };
/** @param {string} name */
export function keyCap(name) {
  const key = name.replace("Shift+", "");
  return el("kbd", key !== name && "⇧", CAPS[key] ?? (key.length === 1 ? key.toUpperCase() : key));
}

function help() {
  /** @type {(keys: HTMLElement, label: string) => HTMLElement} */
  const row = (keys, label) => el("li", keys, label);
  /** @type {Record<string, string>} */
  const longLabels = {
    "!": "Unapplied corrections",
    f: "Change the food",
    l: "How much was left",
    g: "Grams or a measure",
  };
  ask({
    title: "Keys",
    body: el(
      ".help",
      Object.entries(GROUPS).map(([title, commands]) =>
        el(
          "section",
          el("h3", title),
          el(
            "ul",
            title === "Food" && row(el("kbd", "1–9"), "Change that food"),
            Object.entries(commands).map(([key, [label]]) => row(keyCap(key), longLabels[key] ?? label)),
          ),
        ),
      ),
    ),
  });
}

/**
 * Run an action and redraw, unless something else is under way.
 * @param {() => unknown} action
 */
export function act(action) {
  if (!isBusy()) run(action);
}

/**
 * Whether the key does anything now.
 * @param {string} key
 */
export function press(key) {
  const [, applies, action] = COMMANDS[key] ?? COMMANDS[key.replace("Shift+", "")] ?? [];
  if (!applies?.()) return false;
  act(action);
  return true;
}

/**
 * A button that shows its key. A click gives it no focus, so that Enter still accepts. One from Tab stays on it.
 * @param {string} key
 * @param {unknown} label
 */
export const button = (key, label = COMMANDS[key][0], kind = "") =>
  el(
    `button.${kind}`,
    {
      "data-focus": key,
      "aria-disabled": !COMMANDS[key][1]() && "true",
      title: key === "u" && state.undo && !state.hasReopened && `Undo “${state.undo.action}”: ${describe(state.undo)}`,
      onmousedown: refuseFocus,
      onclick: () => press(key),
    },
    keyCap(key),
    label,
  );
