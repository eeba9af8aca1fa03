// Which functions a search finds.

import { splitName } from "./format.js";
import { functionOf } from "./frames.js";
import { baseName, functionName, functionOrigin } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { Tally } from "./tally.js" */

/** From worst to best. A qualified name's last part counts as a name. */
const Match = { NONE: 0, PART: 1, NAME_IN_OTHER_CASE: 2, NAME: 3 };

/** A half-typed expression finds nothing. @param {string} source */
function compile(source) {
  try {
    return new RegExp(source, "i");
  } catch {
    return /(?!)/;
  }
}

/**
 * How well each function matches some text, or /a regular expression/, in its name or its file's.
 * Folders count only for text that has a slash in it.
 * @param {Profile} profile @param {string} search
 */
export function matchFunctions(profile, search) {
  const expression = /^\/(.+)\/$/.exec(search)?.[1];
  const pattern = compile(expression ?? search.replace(/[^\w\s]/g, "\\$&"));
  const takesFolders = (expression ?? search).includes("/");
  return Uint8Array.from(profile.functions.name, (_, row) => {
    const name = functionName(profile, row);
    if (pattern.test(name)) {
      const names = [name, splitName(name, 1)[1]];
      if (names.includes(search)) return Match.NAME;
      const isName = names.some((each) => each.toLowerCase() === search.toLowerCase());
      return isName ? Match.NAME_IN_OTHER_CASE : Match.PART;
    }
    const origin = functionOrigin(profile, row);
    return pattern.test(takesFolders ? origin : baseName(origin)) ? Match.PART : Match.NONE;
  });
}

/**
 * Of the matches that have samples, those that match best.
 * @param {Uint8Array} matches @param {Tally[]} tallies
 */
export function bestMatches(matches, tallies) {
  const sampled = new Set(tallies.map(({ key }) => functionOf(key)).filter((row) => matches[row]));
  const rank = [...sampled].reduce((highest, row) => Math.max(highest, matches[row]), Match.NONE);
  const best = [...sampled].filter((row) => matches[row] === rank);
  const isChosen = new Uint8Array(matches.length);
  for (const row of best) isChosen[row] = 1;
  return { isChosen, count: best.length, others: sampled.size - best.length };
}
