// What a thread did over time: its samples summed into bins, a layer for each tier.

import { framesOf } from "./frames.js";
import { TIME_UNIT } from "./measures.js";
import { SampleFlag } from "./profile.js";

/** @import { Model } from "./model.js" */
/** @import { Span } from "./measures.js" */

/** After the tiers come the samples outside the selected function, and then the waits. */
export const Layer = { OTHER: 16, WAITING: 17, OTHER_WAITING: 18, COUNT: 19 };

/**
 * The layer of each frame's samples: its own tier or, if a function is selected, the tier in
 * which that function was running.
 * @param {Model} model
 */
export function layersOfFrames(model) {
  const frames = model.frames();
  if (!model.state.selected) return frames.tier;
  const layers = new Uint8Array(frames.count).fill(Layer.OTHER);
  for (const frame of framesOf(frames, model.state.selected)) layers[frame] = frames.tier[frame];
  for (let frame = 1; frame < frames.count; frame++) {
    if (layers[frame] === Layer.OTHER) layers[frame] = layers[frames.parent[frame]];
  }
  return layers;
}

/**
 * Returns Layer.COUNT values for each bin. Time is given as a share of the bin's length, and
 * other events in their own unit.
 * @param {Model} model @param {Uint8Array} layers @param {number[]} threads
 * @param {Span} span @param {number} binCount
 */
export function binActivity(model, layers, threads, [start, end], binCount) {
  const { profile, measure } = model;
  const { time, weight, stack, event, flags } = profile.samples;
  const { ofStack } = model.frames();
  const unit = profile.texts.strings[profile.events.unit[measure.event]];
  const isTimed = !measure.event || unit === TIME_UNIT;
  const scale = binCount / (end - start);
  const bins = new Float32Array(binCount * Layer.COUNT);
  for (const thread of threads) {
    const first = profile.threads.firstSample[thread];
    const last = first + profile.threads.sampleCount[thread];
    for (let i = first; i < last; i++) {
      const isWait = flags[i] & SampleFlag.WAITING;
      if (!isWait && event[i] !== measure.event) continue;
      const isSkipped = measure.skipsIdle && flags[i] & SampleFlag.IDLE;
      let layer = layers[ofStack[stack[i]]];
      if (isWait) layer = layer === Layer.OTHER || isSkipped ? Layer.OTHER_WAITING : Layer.WAITING;
      const from = (time[i] - start) * scale;
      if (!isWait && !isTimed) {
        if (from >= 0 && from < binCount) bins[Math.floor(from) * Layer.COUNT + layer] += weight[i];
        continue;
      }
      const to = Math.min(binCount, from + weight[i] * scale);
      for (let bin = Math.max(0, Math.floor(from)); bin < to; bin++)
        bins[bin * Layer.COUNT + layer] += Math.min(to, bin + 1) - Math.max(from, bin);
    }
  }
  return { bins, isTimed };
}

/** The fullest bin's running samples. @param {Float32Array} bins */
export function peakOf(bins) {
  let peak = 0;
  for (let at = 0; at < bins.length; at += Layer.COUNT)
    peak = Math.max(
      peak,
      bins.subarray(at, at + Layer.WAITING).reduce((sum, value) => sum + value),
    );
  return peak;
}
