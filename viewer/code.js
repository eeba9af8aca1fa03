// The selected function's source and disassembly, for each of its compiled versions.

import { disassemblyOf, sourceOf } from "./details.js";
import { button, byId, element, fill } from "./dom.js";
import { formatMoment, formatShare, plural } from "./format.js";
import { functionOf } from "./frames.js";
import { centre, listingRow, makeListing } from "./listing.js";
import { swatch } from "./parts.js";
import { Tier, baseName, functionName } from "./profile.js";
import { largestFirst, tallyBy } from "./tally.js";

/** @import { Instruction } from "./details.js" */
/** @import { Counts } from "./listing.js" */
/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */

const LONGEST_LINE = 500;
const MOST_VERSIONS = 40;
const MOST_FILES = 8;

/** @param {string | undefined} text */
const hint = (text) => element("p", "hint", text);

/** @param {Model} model @param {number} frame */
const codeAt = ({ profile, frames }, frame) => profile.locations.code[frames().location[frame]];

/** Where in its own function a frame is. @param {Model} model @param {number} frame */
function placeAt(model, frame) {
  const { locations, inlines, functions } = model.profile;
  const frames = model.frames();
  const inline = frames.inline[frame];
  const [table, row] = inline ? [inlines, inline] : [locations, frames.location[frame]];
  return { file: table.file[row] || functions.file[frames.function[frame]], line: table.line[row] };
}

/** @param {Model} model @param {Tally} version @param {number} whole @param {number | undefined} compiledAt */
function versionButton(model, { key: code, total }, whole, compiledAt) {
  const { profile, state } = model;
  const { codes, texts } = profile;
  const tier = texts.tiers[codes.tier[code]];
  const isInlined = codes.function[code] !== functionOf(state.selected);
  const made = button("", () => model.change({ version: code }), {
    ariaPressed: `${state.version === code}`,
    title: `${texts.strings[codes.spelling[code]]}\n${plural(codes.size[code], "byte")}`.trim(),
  });
  fill(
    made,
    swatch(tier),
    element("span", "name", isInlined ? `inlined in ${functionName(profile, codes.function[code])}` : tier),
    compiledAt !== undefined && element("span", "origin", `from ${formatMoment(compiledAt, 1e6)}`),
    element("b", "", formatShare(total, whole)),
  );
  return made;
}

/** @param {Model} model @param {number} file @param {number[]} frames @param {number} whole */
async function sourceListing(model, file, frames, whole) {
  const { functions, texts } = model.profile;
  const counts = tallyBy(model.weighed(), frames, (frame) => placeAt(model, frame).line - 1);
  const unplaced = counts.get(-1);
  counts.delete(-1);
  const source = await sourceOf(file);
  const lines = source.text?.replace(/\n$/, "").split("\n");
  const selected = functionOf(model.state.selected);
  const firstLine = functions.file[selected] === file ? functions.line[selected] : 0;
  const sampled = [...counts.keys()].sort((a, b) => a - b);
  const isPastEnd = lines && sampled.some((index) => index >= lines.length);

  /** @param {number} index */
  const makeRow = (index) => {
    const row = listingRow(`${index + 1}`, lines?.[index].slice(0, LONGEST_LINE));
    row.dataset.line = `${file}:${index + 1}`;
    if (index + 1 === firstLine) row.classList.add("start");
    return row;
  };
  const common = { whole, noun: "line", headings: /** @type {[string, string]} */ (["Line", baseName(texts.strings[file])]) };
  const listing = lines
    ? { ...common, length: lines.length, counts, landmarks: firstLine ? [firstLine - 1] : [], makeRow }
    : {
        ...common,
        length: sampled.length,
        counts: new Map(sampled.map((index, i) => [i, /** @type {Counts} */ (counts.get(index))])),
        landmarks: [],
        makeRow: (/** @type {number} */ i) => makeRow(sampled[i]),
      };
  return [
    !lines && hint(`No source for ${texts.strings[file]}: ${source.reason}.`),
    (isPastEnd || source.isNewer) && hint("This file has changed since the recording, so lines may have moved."),
    unplaced && hint(`${formatShare(unplaced.total, whole)} of this function's samples have no line.`),
    listing.length > 0 && makeListing(model, listing),
  ];
}

/** @param {Model} model @param {number[]} frames @param {number} whole */
async function sourcePane(model, frames, whole) {
  const byFile = tallyBy(model.weighed(), frames, (frame) => placeAt(model, frame).file);
  const files = [...byFile.values()].sort(largestFirst).filter(({ key }) => key);
  const listings = files.slice(0, MOST_FILES).map(({ key: file }) =>
    sourceListing(model, file, frames.filter((frame) => placeAt(model, frame).file === file), whole),
  );
  return files.length ? (await Promise.all(listings)).flat() : [hint("The profile names no source file for this function.")];
}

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
async function disassemblyPane(model, code, frames, whole) {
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
  /** @type {Map<number, {file: number, line: number, inlined: number}>} */
  const places = new Map();
  for (const frame of frames) {
    // What the inlined calls at this place spent in themselves was spent in this instruction.
    let inner = frame;
    while (weighed.frames.inline[inner + 1] && weighed.frames.parent[inner + 1] === inner) inner++;
    const tally = counts.get(indexAt(frame));
    if (tally && inner !== frame) tally.self += weighed.weights.self[inner];
    places.set(indexAt(frame), { ...placeAt(model, frame), inlined: inner === frame ? 0 : weighed.frames.function[inner] });
  }

  /** @param {number} index */
  const makeRow = (index) => {
    const [offset, text, target] = instructions[index];
    const [, mnemonic, operands] = /^(\S*)\s*(.*)/.exec(text) ?? [];
    const place = places.get(index);
    const remark = [place?.line && `line ${place.line}`, place?.inlined && functionName(model.profile, place.inlined)];
    const row = listingRow(
      offset.toString(16),
      element("b", "", `${mnemonic} `.padEnd(7)),
      operands,
      target !== undefined && button(target <= offset ? "↑" : "↓", () => jump(row, instructionAt(instructions, target)), { title: `Go to ${target.toString(16)}` }),
      element("span", "origin", remark.filter(Boolean).join(", in ")),
    );
    if (place?.line) row.dataset.line = `${place.file}:${place.line}`;
    return row;
  };
  const landmarks = [0, ...instructions.flatMap(([, , target], index) =>
    target !== undefined && counts.has(index) ? instructionAt(instructions, target) : [],
  )];
  const { codes, texts } = model.profile;
  const title = [texts.tiers[codes.tier[code]], known.address && `at ${known.address}`].filter(Boolean).join(" ");
  return [
    !known.instructions?.length && hint(`No disassembly: ${known.reason}.`),
    makeListing(model, { length: instructions.length, counts, landmarks, whole, makeRow, headings: ["Offset", title], noun: "instruction" }),
  ];
}

/** Shows a jump's target, unfolding what hides it. @param {HTMLElement} from @param {number} index */
function jump(from, index) {
  const body = /** @type {HTMLElement} */ (from.parentElement);
  const find = () => body.querySelector(`[data-index="${index}"]`);
  const indexOf = (/** @type {Element | null} */ row) => Number(row?.getAttribute("data-index") ?? -1);
  while (!find()) {
    const folds = [...body.querySelectorAll(".fold")];
    const fold = folds.findLast((each) => indexOf(each.previousElementSibling) < index);
    if (!fold) return;
    fold.querySelector("button")?.click();
  }
  centre(find());
  find()?.animate({ background: ["var(--chosen)", "transparent"] }, 1500);
}

/** Pointing at a line shows its instructions, and the reverse. @param {MouseEvent} event */
function link(event) {
  const row = /** @type {Element} */ (event.target).closest("tr");
  const view = byId("code");
  for (const linked of view.querySelectorAll(".linked")) linked.classList.remove("linked");
  const others = [...view.querySelectorAll(`[data-line="${row?.dataset.line}"]`)];
  for (const other of others) other.classList.add("linked");
  if (event.type === "click") centre(others.find((other) => other.parentElement !== row?.parentElement));
}

/** @param {Model} model */
export function startCodeView(model) {
  const { markers } = model.profile;
  const compiledAt = new Map(Array.from(markers.code, (code, marker) => [code, markers.time[marker]]));
  const [view, versionList, source, disassembly] = ["code", "versions", "source", "disassembly"].map(byId);
  view.onpointerover = view.onclick = link;
  let latest = 0;

  async function show() {
    const turn = ++latest;
    view.hidden = model.state.view !== "code";
    if (view.hidden) return;
    const { own = [], itself } = model.neighbours() ?? {};
    const hasCode = itself && itself.total > 0 && itself.mainTier !== Tier.MARK;
    byId("code-empty").hidden = Boolean(hasCode);
    versionList.hidden = byId("listings").hidden = !hasCode;
    if (!hasCode) return;

    const sampled = own.filter((frame) => model.weights().total[frame]);
    const versions = [...tallyBy(model.weighed(), sampled, (frame) => codeAt(model, frame)).values()].sort(largestFirst);
    const chosen = versions.find(({ key }) => key === model.state.version);
    const { key: code } = chosen ?? versions[0];
    const inCode = sampled.filter((frame) => codeAt(model, frame) === code);
    const hadFocus = [...versionList.children].indexOf(/** @type {Element} */ (document.activeElement));
    fill(
      versionList,
      button(versions.length > 1 ? `All ${versions.length} versions` : "One version", () => model.change({ version: 0 }), {
        ariaPressed: `${!chosen}`,
        title: "Lines are counted over all versions. The instructions are those of the hottest.",
      }),
      ...versions.slice(0, MOST_VERSIONS).map((version) => versionButton(model, version, itself.total, compiledAt.get(version.key))),
    );
    /** @type {HTMLElement | undefined} */ (versionList.children[hadFocus])?.focus();

    view.ariaBusy = "true";
    const panes = await Promise.all([
      sourcePane(model, chosen ? inCode : sampled, itself.total),
      disassemblyPane(model, code, inCode, itself.total),
    ]);
    if (turn !== latest) return;
    [source, disassembly].forEach((pane, i) => fill(pane, ...panes[i]));
    for (const pane of [source, disassembly]) centre(pane.querySelector(".hottest") ?? pane.querySelector(".start"));
    view.ariaBusy = "false";
  }

  model.watch(() => [model.state.view === "code", model.neighbours(), model.state.version], show);
}
