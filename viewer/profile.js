// The profile's tables, as in src/profile/profile.h but by column. Row 0 stands for "none".
// Samples are grouped by thread. Times are nanoseconds since the start.

import { readColumns } from "./payload.js";

/** @import { Comparison } from "./changes.js" */
/** @template {string} Name @typedef {Record<Name, Uint32Array>} Numbers */
/** @template {string} Name @typedef {Record<Name, Float64Array>} Wide */
/**
 * @typedef {object} Profile
 * @property {Record<"strings" | "tiers" | "endings" | "methods" | "arch", string[]>} texts
 * @property {Numbers<"command" | "sampler" | "filter" | "isFinished" | "notes"> &
 *   Wide<"startedMs" | "duration" | "interval" | "lost" | "framesByMethod">} facts
 * @property {Wide<"samples" | "unnamed" | "doubtful" | "approximate" | "notSampled" |
 *   "lostBesides" | "byEnding">} quality
 * @property {Wide<"count"> & Record<"kind" | "cause" | "advice", string[]>} problems
 * @property {Numbers<"path">} modules
 * @property {Numbers<"name" | "file" | "line" | "module">} functions
 * @property {Numbers<"function" | "size" | "spelling" | "tier">} codes
 * @property {Numbers<"function" | "file" | "line">} inlines
 * @property {Numbers<"code" | "offset" | "file" | "line" | "firstInline" | "inlineCount" |
 *   "isApproximate">} locations
 * @property {Numbers<"caller" | "location">} stacks
 * @property {Numbers<"pid" | "name" | "firstRow">} processes
 * @property {Numbers<"process" | "tid" | "name" | "firstRow" | "firstSample" | "sampleCount">} threads
 * @property {Numbers<"name" | "unit">} events
 * @property {Numbers<"count" | "stack" | "event" | "flags"> &
 *   Wide<"time" | "weight">} samples
 * @property {Numbers<"thread" | "name" | "code"> & Wide<"time" | "duration">} markers
 * @property {Comparison} [comparison] if it holds two profiles side by side
 * @property {number} end when the last thing in the profile ends
 */

export const Tier = { NATIVE: 0, KERNEL: 1, INTERPRETED: 2, STUB: 5, MARK: 7 };
export const SampleFlag = { WAITING: 1, IDLE: 128 };

/** @param {Uint8Array} bytes */
export function readProfile(bytes) {
  const profile = /** @type {Profile} */ (/** @type {unknown} */ (readColumns(bytes)));
  const { time, weight, flags } = profile.samples;
  let end = Math.max(profile.facts.duration[0], 1000);
  for (let i = 0; i < time.length; i++) {
    time[i] *= 1000; // sent as microseconds
    end = Math.max(end, time[i] + (flags[i] & SampleFlag.WAITING ? weight[i] : 1000));
  }
  profile.end = end;
  return profile;
}

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {Profile} profile @param {number} row of functions */
export function functionName({ texts, functions }, row) {
  return row ? texts.strings[functions.name[row]] : "[no visible frames]";
}

/**
 * Where a function comes from: its file and line, or else its binary.
 * @param {Profile} profile @param {number} row of functions
 */
export function functionOrigin({ texts, functions, modules }, row) {
  const file = texts.strings[functions.file[row]];
  if (!file) return texts.strings[modules.path[functions.module[row]]];
  return functions.line[row] ? `${file}:${functions.line[row]}` : file;
}

/** @param {Profile} profile @param {number} row of threads */
export function threadName({ texts, threads, processes }, row) {
  const name = threads.name[row] || processes.name[threads.process[row]];
  return texts.strings[name] || "[unknown]";
}

/**
 * How many threads some rows are. A renamed one has several, and "[ended]" is none.
 * @param {Profile} profile @param {Iterable<number>} rows of threads
 */
export function countThreads({ threads, processes }, rows) {
  const real = [...rows].filter(
    (row) => row && (threads.tid[row] || !processes.pid[threads.process[row]]),
  );
  return new Set(real.map((row) => threads.firstRow[row])).size;
}

/**
 * Whether a function is of the language that a runtime runs. An interpreter's own routines have its
 * tier, but lie in a binary.
 * @param {Profile} profile @param {number} row of functions @param {number} tier
 */
export const isGuest = ({ functions }, row, tier) =>
  tier > Tier.KERNEL && tier !== Tier.STUB && tier !== Tier.MARK && !functions.module[row];
