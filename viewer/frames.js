// The tree of visible frames: the profile's stacks, with a frame for each inlined call.
//
// Frames are numbered in preorder, so the frames below f are those from f + 1 up to end[f]. Totals
// rely on that to count a recursive function once: going upwards in number, a frame that lies
// before the end of the last one counted is inside it.

import { Tier, isGuest } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/**
 * @typedef {object} Frames
 * @property {number} count
 * @property {Uint32Array} parent frame 0 is the root
 * @property {Uint32Array} end
 * @property {Uint32Array} function
 * @property {Uint32Array} location
 * @property {Uint32Array} inline a row of inlines, or 0 for a physical frame
 * @property {Uint8Array} tier
 * @property {Uint8Array} isApproximate its location's line and inlined calls are
 * @property {Uint32Array} ofStack the innermost visible frame of each stack
 */

/** Takes the samples that have no visible frame, so that hiding frames changes no total. */
const NOTHING_VISIBLE = 1;

/**
 * An interpreter's own routines are hidden with its tier, and with native code too.
 * @param {Profile} profile @param {number} hiddenTiers
 */
function hiddenCodes(profile, hiddenTiers) {
  const { codes } = profile;
  return codes.tier.map((tier, code) => {
    const isNative = tier === Tier.INTERPRETED && !isGuest(profile, codes.function[code], tier);
    return Number((hiddenTiers & ((1 << tier) | (Number(isNative) << Tier.NATIVE))) !== 0);
  });
}

/** @param {Profile} profile @param {number} hiddenTiers a bit for each @returns {Frames} */
export function buildFrames(profile, hiddenTiers) {
  const { stacks, locations, codes, inlines } = profile;
  const isHidden = hiddenCodes(profile, hiddenTiers);
  const stackCount = stacks.caller.length;
  const own = new Uint32Array(stackCount);
  const size = new Uint32Array(stackCount);
  for (let stack = stackCount - 1; stack > 0; stack--) {
    const location = stacks.location[stack];
    if (!isHidden[locations.code[location]]) own[stack] = 1 + locations.inlineCount[location];
    size[stacks.caller[stack]] += size[stack] += own[stack];
  }

  const count = size[0] + 2;
  const frames = {
    count,
    parent: new Uint32Array(count),
    end: new Uint32Array(count),
    function: new Uint32Array(count),
    location: new Uint32Array(count),
    inline: new Uint32Array(count),
    tier: new Uint8Array(count),
    isApproximate: new Uint8Array(count),
    ofStack: new Uint32Array(stackCount),
  };
  frames.end.set([count, 2]);
  frames.tier[NOTHING_VISIBLE] = (hiddenTiers >> Tier.NATIVE) & 1 ? Tier.NATIVE : Tier.MARK;

  const nextFree = new Uint32Array(stackCount);
  nextFree[0] = 2;
  for (let stack = 1; stack < stackCount; stack++) {
    const caller = stacks.caller[stack];
    const location = stacks.location[stack];
    const code = locations.code[location];
    const first = nextFree[caller];
    nextFree[caller] += size[stack];
    nextFree[stack] = first + own[stack];
    let innermost = frames.ofStack[caller];
    for (let depth = 0; depth < own[stack]; depth++) {
      const frame = first + depth;
      const inline = depth && locations.firstInline[location] + depth - 1;
      frames.parent[frame] = innermost;
      frames.end[frame] = first + size[stack];
      frames.function[frame] = inline ? inlines.function[inline] : codes.function[code];
      frames.location[frame] = location;
      frames.inline[frame] = inline;
      frames.tier[frame] = codes.tier[code];
      frames.isApproximate[frame] = locations.isApproximate[location];
      innermost = frame;
    }
    frames.ofStack[stack] = innermost;
  }
  for (let stack = 0; stack < stackCount; stack++) frames.ofStack[stack] ||= NOTHING_VISIBLE;
  return frames;
}

// A key names a function in one tier, or in all of them. 0 names nothing.

export const KEYS_PER_FUNCTION = 16;
export const ALL_TIERS = KEYS_PER_FUNCTION - 1;

/** @param {number} key */
export const functionOf = (key) => Math.floor(key / KEYS_PER_FUNCTION);

/** @param {number} key */
export const tierOf = (key) => key % KEYS_PER_FUNCTION;

/** @param {number} row of functions */
export const keyOf = (row, tier = ALL_TIERS) => row * KEYS_PER_FUNCTION + tier;

/** @param {Frames} frames @param {number} frame @param {boolean} tiersApart */
export function frameKey(frames, frame, tiersApart) {
  return keyOf(frames.function[frame], tiersApart ? frames.tier[frame] : ALL_TIERS);
}

/** Whether a key takes in another. @param {number} key @param {number} other */
export const covers = (key, other) => key === other || key === keyOf(functionOf(other));

/** The frames of a key, in order. @param {Frames} frames @param {number} key */
export function framesOf(frames, key) {
  const row = functionOf(key);
  const tier = tierOf(key);
  const found = [];
  for (let frame = 1; frame < frames.count; frame++) {
    if (frames.function[frame] === row && (tier === ALL_TIERS || frames.tier[frame] === tier))
      found.push(frame);
  }
  return found;
}

/** The same for some functions. @param {Frames} frames @param {Uint8Array} isChosen by function */
export function framesOfAny(frames, isChosen) {
  const found = [];
  for (let frame = 1; frame < frames.count; frame++) {
    if (isChosen[frames.function[frame]]) found.push(frame);
  }
  return found;
}

/** Leaves out the frames that are below another. @param {Frames} frames @param {number[]} some */
export function outermost(frames, some) {
  let end = 0;
  return some.filter((frame) => frame >= end && (end = frames.end[frame]));
}
