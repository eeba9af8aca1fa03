// The timeline's rows: which there are, in what order, and how one is drawn.

import { Layer } from "./activity.js";
import { functionOf } from "./frames.js";
import { isCounted } from "./measures.js";
import { Tier, threadName } from "./profile.js";

/** @import { Measure, Span } from "./measures.js" */
/** @import { Model } from "./model.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */
/**
 * @typedef {object} Track a thread, or a process with several
 * @property {"thread" | "process"} kind
 * @property {string} name
 * @property {string[]} earlierNames of a thread that was renamed
 * @property {number} id its tid or pid
 * @property {boolean} isNested
 * @property {number[]} threads rows; a renamed thread has several
 * @property {number[]} markers rows, of a thread only
 * @property {number} busy how much of the measure it has
 */

const MARKER_HEIGHT = 5;

/** @param {Track} a @param {Track} b */
const busiestFirst = (a, b) => b.busy - a.busy || a.threads[0] - b.threads[0];

/** @param {Profile} profile @param {Measure} measure @returns {Track[]} */
function threadTracks(profile, measure) {
  const { threads, samples, markers } = profile;
  /** @type {Map<number, Track>} by the thread's first row */
  const tracks = new Map();
  const isMarked = new Set(markers.thread);
  threads.tid.forEach((id, row) => {
    const [first, count] = [threads.firstSample[row], threads.sampleCount[row]];
    if (!count && !isMarked.has(row)) return;
    const name = threadName(profile, row);
    /** @type {Track} */
    const track = tracks.get(threads.firstRow[row]) ?? {
      kind: "thread",
      name,
      earlierNames: [],
      id,
      isNested: false,
      threads: [],
      markers: [],
      busy: 0,
    };
    tracks.set(threads.firstRow[row], track);
    track.earlierNames.push((track.name = name));
    track.threads.push(row);
    for (let i = first; i < first + count; i++) {
      if (isCounted(measure, samples, i)) track.busy += samples.weight[i] || samples.count[i];
    }
  });
  markers.thread.forEach((row, marker) => tracks.get(threads.firstRow[row])?.markers.push(marker));
  return Array.from(tracks.values(), (track) => ({
    ...track,
    earlierNames: [...new Set(track.earlierNames)].filter((name) => name !== track.name),
  }));
}

/**
 * Those with most of the measure first. If there are several processes, each heads its own threads.
 * @param {Profile} profile @param {Measure} measure
 */
export function listTracks(profile, measure) {
  /** @type {Map<number, Track[]>} */
  const byProcess = new Map();
  for (const track of threadTracks(profile, measure).sort(busiestFirst)) {
    const process = profile.processes.firstRow[profile.threads.process[track.threads[0]]];
    if (!byProcess.get(process)?.push(track)) byProcess.set(process, [track]);
  }
  const groups = [...byProcess].map(([process, tracks]) => {
    if (byProcess.size === 1 || tracks.length === 1) return tracks;
    const threads = tracks.flatMap((track) => track.threads);
    const last = threads.reduce((row, thread) => Math.max(row, profile.threads.process[thread]), 0);
    /** @type {Track} */
    const head = {
      kind: "process",
      name: profile.texts.strings[profile.processes.name[last]] || "[unknown]",
      earlierNames: [],
      id: profile.processes.pid[process],
      isNested: false,
      threads,
      markers: [],
      busy: tracks.reduce((sum, { busy }) => sum + busy, 0),
    };
    return [head, ...tracks.map((track) => ({ ...track, isNested: true }))];
  });
  return groups.sort((a, b) => busiestFirst(a[0], b[0])).flat();
}

/**
 * @param {CanvasRenderingContext2D} context @param {Palette} palette @param {Float32Array} bins
 * @param {number} full what fills the height @param {number} width @param {number} height
 * @param {Measure} measure what it does not count is faint
 */
export function paintActivity(context, palette, bins, full, width, height, measure) {
  const room = height - MARKER_HEIGHT - 2;
  const binCount = bins.length / Layer.COUNT;
  const edge = (/** @type {number} */ bin) => Math.round((bin * width) / binCount);
  const stacked = new Float32Array(binCount);
  /** @type {(string | CanvasPattern)[]} */
  const paints = [...palette.strong];
  paints[Layer.OTHER] = palette.other;
  paints[Layer.WAITING] = measure.takesWaiting ? palette.countedWaiting : palette.waiting;
  paints[Layer.OTHER_WAITING] = palette.waiting;
  // The kernel goes last, as what the others called.
  const order = [...paints.keys()].filter((layer) => paints[layer] && layer > Tier.KERNEL);
  order.splice(palette.strong.length - 2, 0, Tier.NATIVE, Tier.KERNEL);
  for (const layer of order) {
    context.fillStyle = paints[layer];
    const isFaint = layer < Layer.WAITING ? !measure.takesRunning : layer === Layer.OTHER_WAITING;
    context.globalAlpha = isFaint ? 0.35 : 1;
    const scale = layer < Layer.WAITING ? room / full : room;
    for (let bin = 0; bin < binCount; bin++) {
      const size = Math.min(bins[bin * Layer.COUNT + layer] * scale, room - stacked[bin]);
      if (!(size > 0)) continue;
      const bottom = Math.round(stacked[bin]);
      stacked[bin] += size;
      const top = Math.max(1, Math.round(stacked[bin]));
      context.fillRect(edge(bin), height - top, edge(bin + 1) - edge(bin), top - bottom);
    }
  }
  context.globalAlpha = 1;
}

/** The markers to show: all, or the selected function's compilations. @param {Model} model @param {Track} track */
export function shownMarkers({ profile, state }, { markers }) {
  if (!state.selected) return markers;
  const selected = functionOf(state.selected);
  return markers.filter(
    (marker) => profile.codes.function[profile.markers.code[marker]] === selected,
  );
}

/**
 * @param {CanvasRenderingContext2D} context @param {Palette} palette @param {Model} model
 * @param {Track} track @param {Span} span @param {number} width
 */
export function paintMarkers(context, palette, model, track, [start, end], width) {
  const { markers, codes } = model.profile;
  const scale = width / (end - start);
  const tickWidth = model.state.selected ? 4 : 2;
  let lastX = NaN;
  let lastColour = "";
  for (const marker of shownMarkers(model, track)) {
    const code = markers.code[marker];
    const colour = code ? palette.strong[codes.tier[code]] : palette.text;
    const x = Math.floor((markers.time[marker] - start) * scale);
    if (x === lastX && colour === lastColour && !markers.duration[marker]) continue;
    context.fillStyle = lastColour = colour;
    context.fillRect(
      (lastX = x),
      1,
      Math.max(tickWidth, markers.duration[marker] * scale),
      MARKER_HEIGHT - 1,
    );
  }
}
