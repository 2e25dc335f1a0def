// The side pane: the queue with each participant's progress, or one participant's days.

import { act, button } from "./commands.js";
import { dayName, el, fill, whole } from "./dom.js";
import { browse } from "./meal_actions.js";
import { show } from "./session.js";
import { countDone, isShown, listed, state } from "./state.js";

/** @import { Entry } from "./state.js" */

const ROWS_BEFORE = 15;
const ROWS = 50;
const MOST_PEOPLE = 200;

/** @param {Entry[]} entries */
export const progressBar = (entries) =>
  el("progress", { max: entries.length || 1, value: countDone(entries), "aria-label": "Reviewed" });

/** @param {Entry} entry */
function row(entry) {
  const where = state.person === null ? `${entry.participant} · ${dayName(entry.date).match(/\d+ \w+/)} · ` : "";
  return el(
    `li.entry.${entry.done ? "done" : ""}`,
    { "aria-current": isShown(entry) && "true", onclick: () => act(() => show(entry)) },
    el("span.tick", entry.done ? "✓" : ""),
    el(
      "span.label",
      el("b", entry.foods || (entry.counted ? "No food yet" : "No food recognised")),
      el("small", where + entry.time),
    ),
    el("span.aside", entry.counted ? `${whole(entry.kcal)} kcal` : "not counted"),
  );
}

function people() {
  return el(
    "section.people",
    el("h2", "Progress"),
    el(
      "ul",
      [...state.people]
        .slice(0, MOST_PEOPLE)
        .map(([name, entries]) =>
          el(
            "li",
            { "aria-current": name === state.person && "true", onclick: () => act(() => browse(name)) },
            el("span.label", name),
            progressBar(entries),
            el("span.aside", `${countDone(entries)}/${entries.length}`),
          ),
        ),
    ),
  );
}

export function drawList() {
  const entries = listed();
  const first = Math.max(0, entries.findIndex(isShown) - ROWS_BEFORE);
  const rows = entries.slice(first, first + ROWS);
  const rest = entries.length - first - rows.length;
  const entriesTop = document.querySelector(".entries")?.scrollTop ?? 0;
  const peopleTop = document.querySelector(".people ul")?.scrollTop ?? 0;
  fill(
    "list",
    el(
      ".tabs",
      button("q", "Queue", state.person === null ? "on" : ""),
      button("b", state.person ?? "Participants", state.person === null ? "" : "on"),
    ),
    el(
      "ul.entries",
      first > 0 && el("li.more", `${whole(first)} earlier`),
      rows.map((entry, index) => [
        state.person !== null && entry.date !== rows[index - 1]?.date && el("li.date", dayName(entry.date)),
        row(entry),
      ]),
      rest > 0 && el("li.more", `and ${whole(rest)} more`),
    ),
    people(),
  );
  document.querySelector(".entries").scrollTop = entriesTop;
  document.querySelector(".people ul").scrollTop = peopleTop;
  scrollToShownMeal();
}

/** Scroll as little as leaves room for a heading above the shown meal, and for two more meals below it. */
function scrollToShownMeal() {
  const list = document.querySelector(".entries");
  /** @type {HTMLElement | null} */
  const current = document.querySelector(".entry[aria-current]");
  if (!current) return;
  const least = current.offsetTop + 3 * current.offsetHeight - list.clientHeight;
  const most = current.offsetTop - 40;
  list.scrollTop = Math.min(most, Math.max(list.scrollTop, least));
}
