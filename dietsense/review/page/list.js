// The side pane: the queue with each participant's progress, or one participant's days.

import { act, button } from "./commands.js";
import { dayName, el, fill, whole } from "./dom.js";
import { browse } from "./meal_actions.js";
import { show } from "./session.js";
import { countDone, isShown, listed, state } from "./state.js";

/** @import { Entry } from "./state.js" */

/** Rows have one height, as in review.css, so that only those in view need be drawn. */
const ROW_PIXELS = 48;
const SPARE_ROWS = 12;

const scroller = document.querySelector(".entries");

/** @param {Entry[]} entries */
export const progressBar = (entries) =>
  el("progress", { max: entries.length || 1, value: countDone(entries), "aria-label": "Reviewed" });

/** @param {Entry} entry */
function tick({ done, started }) {
  if (done) return el("span.tick", { role: "img", "aria-label": "Reviewed" }, "✓");
  if (started)
    return el("span.tick.started", {
      role: "img",
      "aria-label": "Edited, not accepted",
      title: "Edited, not accepted",
    });
  return el("span.tick");
}

/**
 * @param {Entry} entry
 * @param {Entry} [above]
 */
function row(entry, above) {
  const who = state.person === null ? `${entry.participant} · ` : "";
  const startsDay = state.person !== null && above && above.date !== entry.date;
  return el(
    `li.entry.${entry.done ? "done" : ""}.${startsDay ? "starts-day" : ""}`,
    { "aria-current": isShown(entry) && "true", onclick: () => act(() => show(entry)) },
    tick(entry),
    el(
      "span.label",
      el("b", entry.foods || (entry.counted ? "No food yet" : "No food recognised")),
      el("small", `${who}${dayName(entry.date).match(/\d+ \w+/)} · ${entry.time}`),
    ),
    el("span.aside", entry.counted ? `${whole(entry.kcal)} kcal` : "not counted"),
  );
}

/** @param {[string, Entry[]]} person */
const personRow = ([name, entries]) =>
  el(
    "li",
    { "aria-current": name === state.person && "true", onclick: () => act(() => browse(name)) },
    el("span.label", name),
    progressBar(entries),
    el("span.aside", `${countDone(entries)}/${entries.length}`),
  );

/** @type {{ entries: Entry[], isCurrent: boolean }[]} What each participant's row was drawn from. */
let drawnPeople = [];

/** A step changes one row, of perhaps hundreds. */
function drawPeople() {
  const people = [...state.people];
  const rows = document.getElementById("people").children;
  if (rows.length !== people.length) fill("people", people.map(personRow));
  else {
    people.forEach(([name, entries], place) => {
      const drawn = drawnPeople[place];
      if (drawn.entries !== entries || drawn.isCurrent !== (name === state.person))
        rows[place].replaceWith(personRow([name, entries]));
    });
  }
  drawnPeople = people.map(([name, entries]) => ({ entries, isCurrent: name === state.person }));
}

let firstDrawn = 0;
const firstInView = () => Math.max(0, Math.floor(scroller.scrollTop / ROW_PIXELS) - SPARE_ROWS);

function drawRows() {
  const entries = listed();
  firstDrawn = firstInView();
  const rows = entries.slice(firstDrawn, firstDrawn + window.innerHeight / ROW_PIXELS + 2 * SPARE_ROWS);
  document.getElementById("entries").style.paddingTop = `${firstDrawn * ROW_PIXELS}px`;
  fill(
    "entries",
    rows.map((entry, index) => row(entry, entries[firstDrawn + index - 1])),
  );
}

scroller.addEventListener("scroll", () => firstInView() !== firstDrawn && drawRows());

export function drawList() {
  fill(
    "tabs",
    button("q", "Queue", state.person === null ? "on" : ""),
    button("b", state.person ?? "Participants", state.person === null ? "" : "on"),
  );
  drawPeople();
  Object.assign(document.getElementById("entries").style, {
    height: `${listed().length * ROW_PIXELS}px`,
    paddingTop: "0",
  });
  scrollToShownMeal();
  drawRows();
}

/** Scroll as little as leaves room for a meal above the shown one, and for two below it. */
function scrollToShownMeal() {
  const place = listed().findIndex(isShown);
  if (place < 0) return;
  const least = (place + 3) * ROW_PIXELS - scroller.clientHeight;
  const most = (place - 1) * ROW_PIXELS;
  scroller.scrollTop = Math.min(most, Math.max(scroller.scrollTop, least));
}
