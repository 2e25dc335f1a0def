// The way to the diary's tables and report.

import { server } from "./api.js";
import { el } from "./dom.js";
import { ask } from "./session.js";
import { state } from "./state.js";

const MAIN_TABLES = ["days.csv", "meals.csv", "foods.csv", "participants.csv"];
const DELAYS = {
  current: "",
  writing: "Your latest corrections are still being written. They are there once the foot of the page says so.",
  failed: "These lack some of your corrections. The message at the foot of the page says why.",
};

/** @param {string} name */
const tableLink = (name) => el("a", { href: `results/${name}`, download: name, "data-focus": name }, name);

/** @type {(name: string, label: string) => HTMLElement} */
const pageLink = (name, label) => el("a", { href: `results/${name}`, target: "_blank", "data-focus": name }, label);

/** @param {string[]} tables */
export const resultLinks = (tables = MAIN_TABLES) => [
  el(".row.pages", pageLink("report.html", "Open the report"), pageLink("methods.md", "Methods, for a paper")),
  el(".row", tables.map(tableLink)),
  DELAYS[state.tables] && el("p.warning", DELAYS[state.tables]),
];

export async function showResults() {
  const { folder, tables } = await server.results();
  ask({
    title: "Tables and report",
    body: el(".text", resultLinks(tables), el("p", "They are in:"), el("pre", folder)),
  });
}
