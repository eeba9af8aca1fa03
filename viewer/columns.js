// The columns of figures in the table of functions.

import { changeOf, importanceOf } from "./changes.js";
import { element } from "./dom.js";
import { amountCell, changeCell, markOf } from "./parts.js";

/** @import { Series } from "./changes.js" */
/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */
/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} className
 * @property {(tally: Tally) => number} rank the highest comes first
 * @property {(tally: Tally) => HTMLElement} makeCell
 */

/** @type {["self" | "total", string][]} */
const FIGURES = [
  ["self", "Self"],
  ["total", "Total"],
];

/** @param {Model} model @param {Series} series @returns {Column[]} */
function changeColumns(model, series) {
  /** @type {["before" | "after", string][]} */
  const sides = [
    ["before", "Self before"],
    ["after", "Self after"],
  ];
  /** @type {Column[]} */
  const amounts = sides.map(([id, title]) => {
    const rank = (/** @type {Tally} */ tally) => changeOf(series, tally, "self")[id];
    const makeCell = (/** @type {Tally} */ tally) =>
      element("td", "side", rank(tally) ? model.format(rank(tally)) : "–");
    return { id, title, className: "side", rank, makeCell };
  });
  /** @type {Column[]} */
  const changes = FIGURES.map(([id, title]) => ({
    id,
    title: `${title} change`,
    className: "change",
    rank: (tally) => importanceOf(changeOf(series, tally, id)),
    makeCell: (tally) => changeCell(model, changeOf(series, tally, id), markOf(tally, id)),
  }));
  return [...amounts, ...changes];
}

/** @param {Model} model @returns {Column[]} */
export function listColumns(model) {
  if (model.series) return changeColumns(model, model.series);
  /** @type {Column[]} */
  const columns = FIGURES.map(([id, title]) => ({
    id,
    title,
    className: "amount",
    rank: (tally) => tally[id],
    makeCell: (tally) => amountCell(model, tally[id], model.whole, markOf(tally, id)),
  }));
  if (model.weights().part)
    columns.push({
      id: "waiting",
      title: "Waiting",
      className: "amount",
      rank: ({ part }) => part.total,
      makeCell: ({ part }) => amountCell(model, part.total),
    });
  return columns;
}
