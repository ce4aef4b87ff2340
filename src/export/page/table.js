/* A table in a card of its own, which shows its first rows until it is asked for all. */
/* exported tableCard */
"use strict";

const FIRST_ROWS = 10;

/** The titles of the tables that show all their rows. */
const unfolded = new Set();

/**
 * @typedef {object} Table
 * @property {string} title
 * @property {string} [remark]
 * @property {string[]} headings every column but the last is of numbers
 * @property {(string | Node)[][]} rows
 */

/** @param {Table} table @returns {HTMLElement} */
function tableCard(table) {
  const { title, remark = "", headings, rows } = table;
  /** @param {"th" | "td"} tag @param {(string | Node)[]} cells */
  const row = (tag, cells) =>
    element(
      "tr",
      "",
      ...cells.map((c, i) => element(tag, i < cells.length - 1 ? "number" : "", c)),
    );
  const shown = unfolded.has(title) ? rows : rows.slice(0, FIRST_ROWS);
  const body = element("tbody", "");
  shown.forEach((cells) => body.append(row("td", cells)));
  const card = element(
    "section",
    "listing",
    element("div", "heading", element("h2", "", title), element("span", "faint", remark)),
    element("table", "", element("thead", "", row("th", headings)), body),
  );
  if (rows.length > FIRST_ROWS) {
    const toggle = () => {
      if (!unfolded.delete(title)) unfolded.add(title);
      keepFocus(() => card.replaceWith(tableCard(table)));
    };
    const text = unfolded.has(title) ? "Show fewer" : `Show all ${show.count(rows.length)}`;
    card.appendChild(button(title, toggle, text)).className = "more";
  }
  return card;
}
