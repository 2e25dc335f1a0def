// The side pane: the queue with each participant's progress, or one participant's days.

import { act, button } from "./commands.js";
import { dayName, el, fill, whole } from "./dom.js";
import { browse } from "./meal_actions.js";
import { show } from "./session.js";
import { done, isShown, listed, state } from "./state.js";

const ROWS_BEFORE = 15;
const ROWS = 50;
const MOST_PEOPLE = 200;

export const bar = (entries) => el("progress", { max: entries.length || 1, value: done(entries), "aria-label": "Reviewed" });

function row(entry) {
  const where = state.person === null ? `${entry.participant} · ${dayName(entry.date).match(/\d+ \w+/)} · ` : "";
  return el(`li.entry.${entry.done ? "done" : ""}`, { "aria-current": isShown(entry) && "true", onclick: () => act(() => show(entry)) },
    el("span.tick", entry.done ? "✓" : ""),
    el("span.label", el("b", entry.foods || (entry.counted ? "No food yet" : "No food recognised")), el("small", where + entry.time)),
    el("span.aside", entry.counted ? `${whole(entry.kcal)} kcal` : "not counted"),
  );
}

function people() {
  return el("section.people", el("h2", "Progress"), el("ul",
    [...state.people].slice(0, MOST_PEOPLE).map(([name, entries]) =>
      el("li", { "aria-current": name === state.person && "true", onclick: () => act(() => browse(name)) },
        el("span.label", name), bar(entries), el("span.aside", `${done(entries)}/${entries.length}`),
      ),
    ),
  ));
}

export function drawList() {
  const entries = listed();
  const first = Math.max(0, entries.findIndex(isShown) - ROWS_BEFORE);
  const rows = entries.slice(first, first + ROWS);
  const rest = entries.length - first - rows.length;
  const scrolls = [".entries", ".people ul"].map((selector) => [selector, document.querySelector(selector)?.scrollTop ?? 0]);
  fill("list",
    el(".tabs", button("q", "Queue", state.person === null ? "on" : ""), button("b", state.person ?? "Participants", state.person === null ? "" : "on")),
    el("ul.entries",
      first > 0 && el("li.more", `${whole(first)} earlier`),
      rows.map((entry, at) => [state.person !== null && entry.date !== rows[at - 1]?.date && el("li.date", dayName(entry.date)), row(entry)]),
      rest > 0 && el("li.more", `and ${whole(rest)} more`),
    ),
    people(),
  );
  for (const [selector, top] of scrolls) document.querySelector(selector).scrollTop = top;
  const [list, current] = [".entries", ".entry[aria-current]"].map((selector) => document.querySelector(selector));
  if (current) list.scrollTop = Math.min(current.offsetTop - 40, Math.max(list.scrollTop, current.offsetTop + 3 * current.offsetHeight - list.clientHeight));
}
