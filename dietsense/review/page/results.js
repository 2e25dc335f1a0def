// The way to the diary's tables and report.

import { server } from "./api.js";
import { el } from "./dom.js";
import { ask } from "./session.js";
import { state } from "./state.js";

const MAIN_TABLES = ["days.csv", "meals.csv", "foods.csv", "participants.csv"];
/** Each fits on one line, so that the buttons below stay in place. */
const DELAYS = {
  current: "These have all your corrections.",
  writing: "Your latest corrections are still being written.",
  failed: "These lack some corrections. The foot of the page says why.",
};

/**
 * A paragraph with the one of the `sentences` that is true of the tables.
 * @param {string} selector
 * @param {Record<typeof state.tables, string>} sentences
 */
export const tablesNote = (selector, sentences) =>
  el(selector, { "data-tables": state.tables, "data-sentences": JSON.stringify(sentences) }, sentences[state.tables]);

/** The notes change in place, because a redraw would lose a click that is under way. */
export function updateTablesNotes() {
  /** @type {NodeListOf<HTMLElement>} */
  const outdated = document.querySelectorAll(`[data-tables]:not([data-tables=${state.tables}])`);
  for (const note of outdated) {
    note.dataset.tables = state.tables;
    note.textContent = JSON.parse(note.dataset.sentences)[state.tables];
  }
}

/** @param {string} name */
const tableLink = (name) => el("a", { href: `results/${name}`, download: name, "data-focus": name }, name);

/** @type {(name: string, label: string) => HTMLElement} */
const pageLink = (name, label) => el("a", { href: `results/${name}`, target: "_blank", "data-focus": name }, label);

/** @param {string[]} tables */
export const resultLinks = (tables = MAIN_TABLES) => [
  el(".row.pages", pageLink("report.html", "Open the report"), pageLink("methods.md", "Methods, for a paper")),
  el(".row", tables.map(tableLink)),
  tablesNote("p.warning", DELAYS),
];

export async function showResults() {
  const { folder, tables } = await server.results();
  ask({
    title: "Tables and report",
    body: el(".text", resultLinks(tables), el("p", "They are in:"), el("pre", folder)),
  });
}
