// What changed between the two sides of a comparison. src/web/comparison_data.h describes the data.

import { functionOf } from "./frames.js";

/** @import { Tally } from "./tally.js" */
/** @typedef {[growth: number, fall: number]} Margin what the samplers' faults can account for */
/**
 * @typedef {object} Series
 * @property {[number, number]} scales
 * @property {[number, number]} periods
 * @property {number} deviations how many make a change more than noise
 * @property {number} allBefore
 * @property {Margin} wholeMargin
 * @property {Record<number, {self: Margin, total: Margin, oldName?: string}>} functions by row
 */
/**
 * @typedef {object} Comparison
 * @property {{name: string, samples: number, complete: number, stacks: number}[]} sides
 * @property {boolean} isNormalised
 * @property {Record<string, Series>} series by measure
 */
/**
 * @typedef {object} Change
 * @property {number} before
 * @property {number} after
 * @property {number} percent of all that was counted before
 * @property {"slower" | "faster" | "unclear" | "noise"} verdict
 */

/**
 * A mark of missing frames may have no row. It changes with the sampler's luck alone.
 * @param {Series} series @param {number} key @param {"self" | "total"} figure @returns {Margin}
 */
export const marginOf = (series, key, figure) =>
  series.functions[functionOf(key)]?.[figure] ?? [Infinity, Infinity];

/**
 * The test of src/views/comparison.c, for any frames: the graph's boxes are too many to be sent.
 * @param {Series} series @param {Tally} tally @param {"self" | "total"} figure
 * @param {Margin} [margin] if not that of the tally's function
 * @returns {Change}
 */
export function changeOf(series, tally, figure, margin) {
  const before = tally.part[figure];
  const after = Math.max(0, tally[figure] - before);
  const growth = after - before;
  const variance = [before, after].reduce((sum, amount, side) => {
    const period = series.periods[side];
    return sum + Math.max(amount, period) * period;
  }, 0);
  const excess = Math.abs(growth) - series.deviations * Math.sqrt(variance);
  margin ??= tally.key ? marginOf(series, tally.key, figure) : series.wholeMargin;
  const direction = growth > 0 ? "slower" : "faster";
  const verdict =
    excess <= 0 ? "noise" : excess <= margin[growth > 0 ? 0 : 1] ? "unclear" : direction;
  return { before, after, percent: (100 * growth) / series.allBefore, verdict };
}

/** @param {Change} change */
export const isReal = ({ verdict }) => verdict === "slower" || verdict === "faster";

/** @param {Change} change */
export const formatChange = ({ percent }) =>
  `${percent < -1e-9 ? "-" : "+"}${Math.abs(percent).toFixed(1)}%`;

/** A number to sort by: real changes come first, and then the larger. @param {Change} change */
export function importanceOf(change) {
  const size = Math.abs(change.percent);
  return (isReal(change) ? 2 : Number(change.verdict === "unclear")) + size / (1 + size);
}
