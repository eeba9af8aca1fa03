// What can be counted in a profile, and how much of it falls on each frame.

import { SampleFlag } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { Frames } from "./frames.js" */
/**
 * @typedef {object} Measure
 * @property {string} id
 * @property {string} label
 * @property {number} event whose running samples the timeline shows
 * @property {boolean} takesRunning
 * @property {boolean} takesWaiting
 * @property {boolean} [skipsIdle] whether it leaves out threads that wait for work
 * @property {string} unit
 */
/** @typedef {[number, number]} Span from its start up to, but without, its end */
/** @typedef {{self: Float64Array, total: Float64Array}} Amounts by frame */
/**
 * @typedef {object} Weights
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {Amounts | null} part what was spent waiting, if the measure holds both kinds; in a
 *   comparison, what was spent before
 * @property {number} sampleCount
 * @property {boolean} areCounts the samples have no weights, so each weighs 1
 */

export const TIME_UNIT = "nanoseconds";

/** A comparison has a thread for each side: this one, and the next. */
const BEFORE_THREAD = 1;

/** Each event by itself, then waiting. There is at least one. @param {Profile} profile */
export function listMeasures({ samples, events, texts, comparison }) {
  const isSampled = new Uint8Array(events.name.length);
  let [hasIdle, hasBlocked] = [false, false];
  for (let i = 0; i < samples.event.length; i++) {
    if (samples.flags[i] & SampleFlag.IDLE) hasIdle = true;
    else if (samples.flags[i] & SampleFlag.WAITING) hasBlocked = true;
    else isSampled[samples.event[i]] = 1;
  }
  /** @type {Measure[]} */
  const measures = [];
  const running = { takesRunning: true, takesWaiting: false };
  isSampled.forEach((sampled, event) => {
    const label = texts.strings[events.name[event]] || "samples";
    const unit = texts.strings[events.unit[event]];
    if (sampled) measures.push({ id: `${event}`, label, event, unit, ...running });
  });

  const clocks = measures.filter(({ unit }) => unit === TIME_UNIT);
  if (clocks.length === 1) clocks[0].label = "CPU";
  const time = { event: (clocks[0] ?? measures[0])?.event ?? 0, unit: TIME_UNIT, ...running };
  if (hasIdle || hasBlocked) {
    const waits = { ...time, takesRunning: false, takesWaiting: true };
    measures.push({ ...waits, id: "waiting", label: "Waiting" });
    if (comparison) return measures;
    if (hasIdle && hasBlocked)
      measures.push({ ...waits, id: "blocked", label: "Blocked", skipsIdle: true });
    if (clocks.length)
      measures.push({ ...waits, id: "wall", label: "CPU + waiting", takesRunning: true });
  }
  return measures.length ? measures : [{ ...time, id: "0", label: "CPU" }];
}

/** @param {Measure} measure @param {Profile["samples"]} samples @param {number} row */
export const isCounted = (measure, { flags, event }, row) =>
  flags[row] & SampleFlag.WAITING
    ? measure.takesWaiting && !(measure.skipsIdle && flags[row] & SampleFlag.IDLE)
    : measure.takesRunning && event[row] === measure.event;

/** @param {Frames} frames @param {Float64Array} self @returns {Amounts} */
function withTotals({ parent }, self) {
  const total = self.slice();
  for (let frame = total.length - 1; frame > 0; frame--) total[parent[frame]] += total[frame];
  return { self, total };
}

/**
 * @param {Profile} profile @param {Frames} frames @param {Measure} measure
 * @param {{threads: number[], range: Span | null}} choice no threads means all
 * @returns {Weights}
 */
export function weigh(profile, frames, measure, { threads, range }, areCounts = false) {
  const { time, weight, count, stack, flags } = profile.samples;
  const [start, end] = range ?? [0, Infinity];
  const self = new Float64Array(frames.count);
  const series = profile.comparison?.series[measure.id];
  const part = series || (measure.takesRunning && measure.takesWaiting) ? self.slice() : null;
  let sampleCount = 0;
  for (const thread of threads.length ? threads : profile.threads.tid.keys()) {
    const scale = series?.scales[thread - BEFORE_THREAD] ?? 1;
    const first = profile.threads.firstSample[thread];
    const last = first + profile.threads.sampleCount[thread];
    for (let i = first; i < last; i++) {
      if (!isCounted(measure, profile.samples, i)) continue;
      const isWait = flags[i] & SampleFlag.WAITING;
      let samples = count[i];
      let length = weight[i];
      if (isWait && samples > 1 && range) {
        // As with --from and --to, a range takes the part of a wait that lies inside it.
        const [from, to] = [Math.max(start - time[i], 0), Math.min(end - time[i], length)];
        samples = Math.ceil((to * samples) / length) - Math.ceil((from * samples) / length);
        length = to - from;
        if (!(samples > 0)) continue;
      } else if (time[i] < start || time[i] >= end) continue;
      const amount = areCounts ? samples : length * scale;
      const frame = frames.ofStack[stack[i]];
      sampleCount += samples;
      self[frame] += amount;
      if (part && (series ? thread === BEFORE_THREAD : isWait)) part[frame] += amount;
    }
  }
  const amounts = withTotals(frames, self);
  if (sampleCount && !amounts.total[0] && !areCounts)
    return weigh(profile, frames, measure, { threads, range }, true);
  return {
    ...amounts,
    areCounts,
    part: part && withTotals(frames, part),
    sampleCount,
  };
}
