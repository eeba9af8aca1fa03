// The instructions of one compiled version, with their counts.

import { disassemblyOf } from "./details.js";
import { button, element } from "./dom.js";
import { centre, listingRow, makeListing } from "./listing.js";
import { hint } from "./parts.js";
import { Tier, functionName, isGuest } from "./profile.js";
import { placeAt } from "./source.js";
import { tallyBy } from "./tally.js";

/** @import { Instruction } from "./details.js" */
/** @import { Counts } from "./listing.js" */
/** @import { Model } from "./model.js" */

/** The index of the instruction that holds an offset. @param {Instruction[]} instructions @param {number} offset */
function instructionAt(instructions, offset) {
  let [low, high] = [0, instructions.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (instructions[middle][0] <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** @param {Model} model @param {number} code @param {number[]} frames @param {number} whole */
export async function disassemblyPane(model, code, frames, whole) {
  const weighed = model.weighed();
  const { location } = weighed.frames;
  const offsetAt = (/** @type {number} */ frame) => model.profile.locations.offset[location[frame]];
  const known = await disassemblyOf(code);
  /** Without the code's bytes, the sampled offsets are all there is. @type {Instruction[]} */
  const instructions = known.instructions?.length
    ? known.instructions
    : [...new Set(frames.map(offsetAt))].sort((a, b) => a - b).map((offset) => [offset, ""]);
  const indexAt = (/** @type {number} */ frame) => instructionAt(instructions, offsetAt(frame));

  /** @type {Map<number, Counts>} */
  const counts = tallyBy(weighed, frames, indexAt);
  /** @type {Map<number, {file: number, line: number, inlined: number, mark: string}>} */
  const places = new Map();
  for (const frame of frames) {
    // What the inlined calls at this place spent in themselves was spent in this instruction.
    let inner = frame;
    while (weighed.frames.inline[inner + 1] && weighed.frames.parent[inner + 1] === inner) inner++;
    const tally = counts.get(indexAt(frame));
    if (tally && inner !== frame) tally.self += weighed.weights.self[inner];
    places.set(indexAt(frame), {
      ...placeAt(model, frame),
      inlined: inner === frame ? 0 : weighed.frames.function[inner],
      mark: weighed.frames.isApproximate[frame] ? "~" : "",
    });
  }

  /** @param {number} index */
  const makeRow = (index) => {
    const [offset, text, target] = instructions[index];
    const [, mnemonic, operands] = /^(\S*)\s*(.*)/.exec(text) ?? [];
    const place = places.get(index);
    const remark = [
      place?.line && `line ${place.mark}${place.line}`,
      place?.inlined && place.mark + functionName(model.profile, place.inlined),
    ];
    const row = listingRow(
      offset.toString(16),
      element("b", "", `${mnemonic} `.padEnd(7)),
      operands,
      target !== undefined &&
        button(target <= offset ? "↑" : "↓", () => jump(row, instructionAt(instructions, target)), {
          title: `Go to ${target.toString(16)}`,
        }),
      element("span", "origin", remark.filter(Boolean).join(", in ")),
    );
    if (place?.line) row.dataset.line = `${place.file}:${place.line}`;
    return row;
  };
  const landmarks = [
    0,
    ...instructions.flatMap(([, , target], index) =>
      target !== undefined && counts.has(index) ? instructionAt(instructions, target) : [],
    ),
  ];
  const { codes, texts } = model.profile;
  const title = [texts.tiers[codes.tier[code]], known.address && `at ${known.address}`]
    .filter(Boolean)
    .join(" ");
  const isEntry =
    codes.tier[code] === Tier.INTERPRETED &&
    isGuest(model.profile, codes.function[code], Tier.INTERPRETED);
  const notes = [
    isEntry &&
      instructions.length > 0 &&
      hint("The function was interpreted. This is only its way into the interpreter."),
    !known.instructions?.length && hint(`No disassembly: ${known.reason}.`),
  ];
  const listing = makeListing(model, {
    length: instructions.length,
    counts,
    landmarks,
    whole,
    makeRow,
    headings: ["Offset", title],
    noun: "instruction",
  });
  return { notes, listings: [listing] };
}

/** Shows a jump's target, unfolding what hides it. @param {HTMLElement} from @param {number} index */
function jump(from, index) {
  const body = /** @type {HTMLElement} */ (from.parentElement);
  const find = () => body.querySelector(`[data-index="${index}"]`);
  const indexOf = (/** @type {Element | null} */ row) =>
    Number(row?.getAttribute("data-index") ?? -1);
  while (!find()) {
    const folds = [...body.querySelectorAll(".fold")];
    const fold = folds.findLast((each) => indexOf(each.previousElementSibling) < index);
    if (!fold) return;
    fold.querySelector("button")?.click();
  }
  centre(find());
  find()?.animate({ background: ["var(--chosen)", "transparent"] }, 1500);
}
