/* A table in a card of its own, which shows its first rows until it is asked for more. */
/* exported table, bar */
"use strict";

const FIRST_ROWS = 10;

/** How many rows each table was asked to show, by its title. @type {Map<string, number>} */
const unfolded = new Map();

/** @typedef {string | Node} Cell */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} [remark]
 * @property {Row[]} [first] the rows that it starts with
 * @property {string[]} [columns] their classes. Otherwise, all but the last are of numbers
 * @property {(row: Row) => boolean} [isCurrent]
 */

/**
 * Returns its card, or "" if it has no rows.
 * @template Row
 * @param {string} title @param {Cell[]} headings @param {Row[]} rows
 * @param {(row: Row) => Cell[]} cellsOf @param {TableOptions<Row>} options
 * @returns {HTMLElement | ""}
 */
function table(title, headings, rows, cellsOf, options = {}) {
  if (!rows.length) return "";
  const { remark = "", first = rows.slice(0, FIRST_ROWS), columns, isCurrent } = options;
  /** @param {number} i */
  const column = (i) => columns?.[i] ?? (i < headings.length - 1 ? "number" : "");
  /** @param {"th" | "td"} tag @param {Cell[]} cells */
  const line = (tag, cells) =>
    element("tr", "", ...cells.map((c, i) => element(tag, column(i), c)));
  const shown = unfolded.has(title) ? rows.slice(0, unfolded.get(title)) : first;
  const body = element("tbody", "arrows");
  for (const row of shown) {
    body.appendChild(line("td", cellsOf(row))).ariaCurrent = isCurrent?.(row) ? "true" : null;
  }
  const card = element(
    "section",
    "",
    element("div", "heading", element("h2", "", title), element("span", "faint", remark)),
    element("table", "", element("thead", "", line("th", headings)), body),
  );
  const hasMore = shown.length < rows.length;
  const toggle = () => {
    if (hasMore) unfolded.set(title, Math.max(100, 4 * shown.length));
    else unfolded.delete(title);
    keepFocus(() => card.replaceWith(table(title, headings, rows, cellsOf, options)));
  };
  const text = hasMore ? `Show more of the ${show.count(rows.length)}` : "Show fewer";
  if (rows.length > first.length) card.appendChild(button(title, toggle, text)).className = "more";
  return card;
}

/** A share, on a bar of that length. @param {number} part @param {number} whole @param {Metric} metric */
function bar(part, whole, metric) {
  const made = element("div", "bar", show.part(part, whole, metric));
  made.style.setProperty("--share", `${(100 * part) / whole}%`);
  made.title = show.weight(part, metric);
  return made;
}
