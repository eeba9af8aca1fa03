// Sums over frames: by function, by caller and callee, by compiled version, by line.

import { KEYS_PER_FUNCTION, frameKey, framesOf } from "./frames.js";

/** @import { Profile } from "./profile.js" */
/** @import { Frames } from "./frames.js" */
/** @import { Weights } from "./measures.js" */
/** @typedef {{profile: Profile, frames: Frames, weights: Weights, tiersApart: boolean}} Weighed */

const itself = (/** @type {number} */ frame) => frame;

/** What a group of frames adds up to. */
export class Tally {
  self = 0;
  total = 0;
  /** What the weights' part has of those two. */
  part = { self: 0, total: 0 };
  /** How much of the total was spent as an inlined call. */
  inlined = 0;
  /** The parts that approximate locations gave, and that may belong to a neighbour. */
  approximate = { self: 0, total: 0 };
  /** @type {number[]} the total by tier, with holes */
  tiers = [];
  /** @type {number[] | undefined} the added frames that may enclose the next, outermost first */
  #enclosing;

  /** @param {number} key what the frames have in common */
  constructor(key) {
    this.key = key;
  }

  /**
   * Counts the samples of one frame as spent in another, or in the same.
   * @param {Frames} frames @param {number} frame @param {number} amount @param {number} part
   */
  count(frames, frame, amount, part) {
    this.total += amount;
    this.part.total += part;
    if (frames.inline[frame]) this.inlined += amount;
    if (frames.inline[frame] && frames.isApproximate[frame]) this.approximate.total += amount;
    this.tiers[frames.tier[frame]] = (this.tiers[frames.tier[frame]] ?? 0) + amount;
  }

  /** @param {Weighed} weighed @param {number} frame */
  countSelf({ frames, weights }, frame) {
    this.self += weights.self[frame];
    this.part.self += weights.part?.self[frame] ?? 0;
    if (frames.isApproximate[frame]) this.approximate.self += weights.self[frame];
  }

  /** A tenth or more of it is, as in the report. @param {"self" | "total"} figure */
  isApproximate(figure) {
    return this.approximate[figure] > 0 && this.approximate[figure] >= this[figure] / 10;
  }

  /**
   * Adds a frame. One that is inside another takes its samples over from that, so that they count
   * once, and for the innermost. Frames must come in order.
   * @param {Weighed} weighed @param {number} frame
   * @param {(frame: number) => number} shownFor gives the frame whose tier is counted
   */
  add(weighed, frame, shownFor = itself) {
    const { frames, weights } = weighed;
    const enclosing = (this.#enclosing ??= []);
    const total = weights.total[frame];
    const part = weights.part?.total[frame] ?? 0;
    while (enclosing.length && frames.end[enclosing[enclosing.length - 1]] <= frame)
      enclosing.pop();
    if (enclosing.length)
      this.count(frames, shownFor(enclosing[enclosing.length - 1]), -total, -part);
    this.count(frames, shownFor(frame), total, part);
    this.countSelf(weighed, frame);
    enclosing.push(frame);
  }

  get mainTier() {
    const { tiers } = this;
    let main = 0;
    for (let tier = 1; tier < tiers.length; tier++) {
      if (tiers[tier] > (tiers[main] ?? 0)) main = tier;
    }
    return main;
  }
}

/** @param {Tally} a @param {Tally} b */
export const largestFirst = (a, b) => b.total - a.total || a.key - b.key;

/** A tally for each function that has samples. @param {Weighed} weighed */
export function tallyFunctions(weighed) {
  const { profile, frames, weights, tiersApart } = weighed;
  const place = new Uint32Array(profile.functions.name.length * KEYS_PER_FUNCTION);
  /** @type {Tally[]} */
  const tallies = [];
  for (let frame = 1; frame < frames.count; frame++) {
    if (!weights.total[frame]) continue;
    const key = frameKey(frames, frame, tiersApart);
    place[key] ||= tallies.push(new Tally(key));
    tallies[place[key] - 1].add(weighed, frame);
  }
  return tallies;
}

/**
 * @param {Weighed} weighed @param {Iterable<number>} some frames, in order
 * @param {(frame: number) => number} groupOf
 * @param {(frame: number) => number} [shownFor] the frame whose tier is counted
 */
export function tallyBy(weighed, some, groupOf, shownFor) {
  /** @type {Map<number, Tally>} */
  const tallies = new Map();
  for (const frame of some) {
    if (!weighed.weights.total[frame]) continue;
    const key = groupOf(frame);
    const tally = tallies.get(key) ?? new Tally(key);
    tallies.set(key, tally);
    tally.add(weighed, frame, shownFor);
  }
  return tallies;
}

/** One function, and those that call it and that it calls. @param {Weighed} weighed @param {number} key */
export function tallyNeighbours(weighed, key) {
  const { frames, tiersApart } = weighed;
  const own = framesOf(frames, key);
  const children = [];
  for (const frame of own) {
    for (let child = frame + 1; child < frames.end[frame]; child = frames.end[child])
      children.push(child);
  }
  const keyAt = (/** @type {number} */ frame) => frameKey(frames, frame, tiersApart);
  const parentOf = (/** @type {number} */ frame) => frames.parent[frame];
  const callers = tallyBy(
    weighed,
    own.filter(parentOf),
    (frame) => keyAt(parentOf(frame)),
    parentOf,
  );
  const callees = tallyBy(weighed, Uint32Array.from(children).sort(), keyAt);
  return {
    own,
    itself: tallyBy(weighed, own, () => key).get(key) ?? new Tally(key),
    callers: [...callers.values()].sort(largestFirst),
    callees: [...callees.values()].sort(largestFirst),
  };
}

/**
 * The total of the stacks that hold any of some functions.
 * @param {Weighed} weighed @param {Uint8Array} isChosen by function
 */
export function totalOfFunctions({ frames, weights }, isChosen) {
  let total = 0;
  for (let frame = 1; frame < frames.count;) {
    if (isChosen[frames.function[frame]]) {
      total += weights.total[frame];
      frame = frames.end[frame];
    } else frame++;
  }
  return total;
}

/** Self amounts by tier. @param {Weighed} weighed */
export function selfByTier({ profile, frames, weights }) {
  const amounts = new Float64Array(profile.texts.tiers.length);
  for (let frame = 1; frame < frames.count; frame++)
    amounts[frames.tier[frame]] += weights.self[frame];
  return amounts;
}
