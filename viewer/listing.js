// A table of source lines or instructions with their counts. Long stretches without samples fold.

import { button, element, fill } from "./dom.js";
import { formatShare, plural } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Model } from "./model.js" */
/** @typedef {{notes: Child[], listings: Child[]}} Pane */
/** @typedef {{self: number, total: number}} Counts */
/**
 * @typedef {object} Listing
 * @property {number} length
 * @property {Map<number, Counts>} counts by index
 * @property {number[]} landmarks more indexes to show
 * @property {number} whole what the counts are shares of
 * @property {(index: number) => HTMLTableRowElement} makeRow all but the counts
 * @property {[string, string]} headings
 * @property {string} noun
 */

const NEVER_FOLDED = 300;
const CONTEXT = 10;
const UNFOLDED_AT_ONCE = 200;

/** @param {Model} model @param {number} amount @param {number} whole @param {number} hottest */
function countCell(model, amount, whole, hottest) {
  const cell = element("td", "count", amount > 0 && model.format(amount));
  if (amount) {
    cell.title = `${formatShare(amount, whole)} of the function`;
    cell.style.setProperty("--heat", `${8 + 52 * Math.min(1, amount / hottest)}%`);
  }
  return cell;
}

/** @param {Model} model @param {Listing} listing */
export function makeListing(model, { length, counts, landmarks, whole, makeRow, headings, noun }) {
  const all = [...counts.values()];
  const hottestSelf = all.reduce((most, { self }) => Math.max(most, self), 0);
  const hottestTotal = all.reduce((most, { total }) => Math.max(most, total), 0);

  /** @param {number} index */
  function countedRow(index) {
    const { self, total } = counts.get(index) ?? { self: 0, total: 0 };
    const row = makeRow(index);
    row.prepend(
      countCell(model, self, whole, hottestSelf),
      countCell(model, total, whole, hottestTotal),
    );
    if (total) row.classList.add(total === hottestTotal ? "hottest" : "sampled");
    row.dataset.index = `${index}`;
    return row;
  }

  /** @param {number} from @param {number} to */
  const rows = (from, to) => Array.from({ length: to - from }, (_, i) => countedRow(from + i));

  /** @param {number} from @param {number} to @returns {HTMLElement[]} */
  function folded(from, to) {
    if (to - from <= CONTEXT) return rows(from, to);
    const unfold = () => {
      if (to - from <= 2 * UNFOLDED_AT_ONCE) return fold.replaceWith(...rows(from, to));
      const [start, end] = [from + UNFOLDED_AT_ONCE, to - UNFOLDED_AT_ONCE];
      fold.replaceWith(...rows(from, start), ...folded(start, end), ...rows(end, to));
    };
    const fold = element(
      "tr",
      "fold",
      element("td", { colSpan: 4 }, button(`${plural(to - from, noun)} without samples`, unfold)),
    );
    return [fold];
  }

  const body = element("tbody", "");
  const context = length <= NEVER_FOLDED ? length : CONTEXT;
  let done = 0;
  for (const index of [...counts.keys(), ...landmarks]
    .filter((at) => at < length)
    .sort((a, b) => a - b)) {
    const [from, to] = [Math.max(done, index - context), Math.min(length, index + context + 1)];
    body.append(...folded(done, from), ...rows(from, to));
    done = to;
  }
  body.append(...(context === length ? rows(done, length) : folded(done, length)));
  const titles = ["Self", "Total", ...headings].map((title) =>
    element("th", { scope: "col" }, title),
  );
  return element("table", "listing", element("thead", "", element("tr", "", ...titles)), body);
}

/** @param {string} place a line number or an offset @param {Child[]} text */
export const listingRow = (place, ...text) =>
  element("tr", "", element("td", "place", place), element("td", "text", ...text));

/** The notes stay in view while the listings scroll. @param {HTMLElement} section @param {Pane} pane */
export function showPane(section, { notes, listings }) {
  fill(section, ...notes, element("div", { className: "scroller", tabIndex: 0 }, ...listings));
}

/** Scrolls a row to the middle of its listing, and nothing else. @param {Element | null | undefined} row */
export function centre(row) {
  const scroller = row?.closest(".scroller");
  if (!row || !scroller) return;
  const offset = row.getBoundingClientRect().top - scroller.getBoundingClientRect().top;
  scroller.scrollTop += offset - scroller.clientHeight / 2;
}
