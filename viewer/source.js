// A function's source lines with their counts.

import { sourceOf } from "./details.js";
import { element } from "./dom.js";
import { formatShare } from "./format.js";
import { functionOf } from "./frames.js";
import { listingRow, makeListing } from "./listing.js";
import { APPROXIMATE, hint } from "./parts.js";
import { baseName, functionName } from "./profile.js";
import { largestFirst, tallyBy } from "./tally.js";

/** @import { Counts, Pane } from "./listing.js" */
/** @import { Model } from "./model.js" */

const LONGEST_LINE = 500;
const MOST_FILES = 8;

/** Where in its own function a frame is. @param {Model} model @param {number} frame */
export function placeAt(model, frame) {
  const { locations, inlines, functions } = model.profile;
  const frames = model.frames();
  const inline = frames.inline[frame];
  const [table, row] = inline ? [inlines, inline] : [locations, frames.location[frame]];
  return { file: table.file[row] || functions.file[frames.function[frame]], line: table.line[row] };
}

/** For runtimes that give no line, such as CPython. @param {string} name @param {string[]} lines */
function definitionsOf(name, lines) {
  const last = name.split(/[.:]/).at(-1);
  return lines.flatMap((line, index) =>
    /\b(?:def|function) (\w+)/.exec(line.slice(0, LONGEST_LINE))?.[1] === last ? index : [],
  );
}

/** @param {Model} model @param {number} file @param {number[]} frames @param {number} whole */
async function sourceListing(model, file, frames, whole) {
  const { functions, texts } = model.profile;
  const counts = tallyBy(model.weighed(), frames, (frame) => placeAt(model, frame).line - 1);
  const unplaced = counts.get(-1);
  counts.delete(-1);
  const sampled = [...counts.keys()].sort((a, b) => a - b);
  const { text, reason, hasChanged } = await sourceOf(file);
  const lines = text?.replace(/\n$/, "").split("\n");
  const selected = functionOf(model.state.selected);
  const firstLine = functions.file[selected] === file ? functions.line[selected] : 0;
  const starts = firstLine
    ? [firstLine - 1]
    : definitionsOf(functionName(model.profile, selected), lines ?? []);
  const { isApproximate } = model.frames();
  const approximate = tallyBy(
    model.weighed(),
    frames.filter((frame) => isApproximate[frame]),
    (frame) => placeAt(model, frame).line - 1,
  );
  const isMarked = (/** @type {number} */ index) =>
    (approximate.get(index)?.total ?? 0) >= (counts.get(index)?.total ?? Infinity) / 10;

  /** @param {number} index */
  const makeRow = (index) => {
    const row = listingRow(
      `${isMarked(index) ? "~" : ""}${index + 1}`,
      lines?.[index].slice(0, LONGEST_LINE),
    );
    row.dataset.line = `${file}:${index + 1}`;
    if (starts.includes(index)) row.classList.add("start");
    return row;
  };
  const common = {
    whole,
    noun: "line",
    headings: /** @type {[string, string]} */ (["Line", baseName(texts.strings[file])]),
  };
  const listing = lines
    ? {
        ...common,
        length: lines.length,
        counts,
        landmarks: starts,
        makeRow,
      }
    : {
        ...common,
        length: sampled.length,
        counts: new Map(sampled.map((index, i) => [i, /** @type {Counts} */ (counts.get(index))])),
        landmarks: [],
        makeRow: (/** @type {number} */ i) => makeRow(sampled[i]),
      };
  const notes = [
    !lines &&
      element(
        "p",
        { className: hasChanged ? "hint warning" : "hint", title: texts.strings[file] },
        `No source for ${texts.strings[file]}: ${reason}.`,
      ),
    unplaced &&
      hint(`${formatShare(unplaced.total, whole)} of this function's samples have no line.`),
  ];
  return { notes, listings: [listing.length > 0 && makeListing(model, listing)] };
}

/** @param {Model} model @param {number[]} frames @param {number} whole @returns {Promise<Pane>} */
export async function sourcePane(model, frames, whole) {
  const byFile = tallyBy(model.weighed(), frames, (frame) => placeAt(model, frame).file);
  const files = [...byFile.values()].sort(largestFirst).filter(({ key }) => key);
  const listings = files.slice(0, MOST_FILES).map(({ key: file }) =>
    sourceListing(
      model,
      file,
      frames.filter((frame) => placeAt(model, frame).file === file),
      whole,
    ),
  );
  const panes = await Promise.all(listings);
  const { isApproximate } = model.frames();
  return {
    notes: [
      !files.length && hint("The profile names no source file for this function."),
      ...panes.flatMap(({ notes }) => notes),
      files.length > 0 && frames.some((frame) => isApproximate[frame]) && hint(APPROXIMATE),
    ],
    listings: panes.flatMap((pane) => pane.listings),
  };
}
