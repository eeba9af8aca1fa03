// The timeline's panel: a row for each thread, and choosing threads and a range of time.

import { binActivity, layersOfFrames, peakOf } from "./activity.js";
import {
  GrowingList,
  byId,
  clamp,
  element,
  fill,
  followDrag,
  hasModifier,
  prepareCanvas,
} from "./dom.js";
import { formatMoment, formatTime, plural } from "./format.js";
import { cached } from "./model.js";
import { hideTooltip, showTooltip, swatch } from "./parts.js";
import { functionName } from "./profile.js";
import { listTracks, paintActivity, paintMarkers, shownMarkers } from "./tracks.js";

/** @import { Span } from "./measures.js" */
/** @import { Model } from "./model.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Track } from "./tracks.js" */

const BUSY_TRACK_HEIGHT = 52;
const TRACK_HEIGHT = 20;
const BIN_PIXELS = 3;
const SAMPLES_PER_BIN = 4;
const MOST_EARLIER_NAMES = 10;
const REACH_PIXELS = 4;
const MARKERS_LISTED = 8;

/** URLs hold whole microseconds. @param {number} time */
const rounded = (time) => Math.round(time / 1000) * 1000;

export class Timeline {
  ruler = byId("ruler");
  rows = byId("tracks");
  /** @type {Track[]} */
  tracks = [];
  /** The sum of the tracks'. */
  busy = 0;
  /** @type {Map<HTMLElement, Track>} */
  trackOfRow = new Map();
  /** @type {Set<HTMLElement>} */
  visibleRows = new Set();

  /** @param {Model} model @param {() => Palette} palette */
  constructor(model, palette) {
    this.model = model;
    this.palette = palette;
    this.layers = cached(
      () => [model.frames(), model.state.selected],
      () => layersOfFrames(model),
    );
    /** Rows share one scale, on which the busiest thread's peak fills a row. */
    this.peak = cached(
      () => [model.measure, `${this.span}`, this.binCount],
      () => {
        const busiest = this.tracks.filter(({ kind }) => kind === "thread").slice(0, 8);
        return Math.max(0, ...busiest.map(({ threads }) => peakOf(this.#bin(threads).bins)));
      },
    );
    this.visibility = new IntersectionObserver((entries) => this.#noteVisible(entries), {
      root: this.rows,
    });
    this.list = new GrowingList(this.rows, this.rows, 40, (/** @type {Track} */ track) =>
      this.#makeRow(track),
    );

    model.watch(
      () => [model.measure],
      () => this.#showTracks(),
    );
    model.watch(
      () => [this.layers(), model.measure, `${this.span}`, palette()],
      () => this.#paint(),
    );
    model.watch(
      () => [`${model.state.range}`, `${this.span}`],
      () => this.#showRange(),
    );
    model.watch(
      () => [`${model.state.threads}`],
      () => this.trackOfRow.forEach((track, row) => this.#markChosen(row, track)),
    );
    new ResizeObserver(() => this.#paint()).observe(this.rows);
    this.ruler.addEventListener("pointerdown", (event) => this.#drag(event));
    this.ruler.addEventListener("keydown", (event) => this.#press(event));
    byId("zoom-range").onclick = () => model.change({ window: model.state.range });
    byId("whole-range").onclick = () => model.change({ range: null, window: null });
  }

  /** @returns {Span} */
  get span() {
    return this.model.state.window ?? [0, this.model.profile.end];
  }

  get binCount() {
    const [start, end] = this.span;
    const shortest = SAMPLES_PER_BIN * this.model.profile.facts.interval[0];
    const most = Math.min(
      this.ruler.clientWidth / BIN_PIXELS,
      Math.max(100, (end - start) / shortest),
    );
    return Math.max(1, Math.round(most));
  }

  /** @param {number[]} threads */
  #bin(threads) {
    return binActivity(this.model, this.layers(), threads, this.span, this.binCount);
  }

  #showTracks() {
    this.tracks = listTracks(this.model.profile, this.model.measure);
    this.busy = this.tracks.reduce((sum, { isNested, busy }) => sum + (isNested ? 0 : busy), 0);
    this.visibility.disconnect();
    this.visibleRows.clear();
    this.trackOfRow.clear();
    this.list.show(this.tracks);
    this.rows.scrollTop = 0;
  }

  /** @param {Track} track */
  #makeRow(track) {
    const idName = track.kind === "process" ? "pid" : "tid";
    const earlier = track.earlierNames.slice(0, MOST_EARLIER_NAMES).join(", ");
    const label = element(
      "button",
      {
        title: `${track.name} (${idName} ${track.id})${earlier && `, earlier ${earlier}`}\nClick to count only this. Ctrl-click to add it.`,
      },
      element("span", "name", track.name),
      element("span", "id", `${track.id}`),
    );
    label.onclick = (event) => this.#choose(track, hasModifier(event) || event.shiftKey);
    const canvas = element("canvas", "");
    canvas.onpointerdown = (event) => this.#drag(event);
    canvas.onpointermove = (event) => this.#describe(track, event);
    canvas.onpointerleave = hideTooltip;
    const row = element(
      "div",
      `track ${track.kind}${track.isNested ? " nested" : ""}`,
      label,
      canvas,
    );
    const isTall = track.kind === "thread" && track.busy > this.busy / 3.5;
    row.style.height = `${isTall ? BUSY_TRACK_HEIGHT : TRACK_HEIGHT}px`;
    this.trackOfRow.set(row, track);
    this.visibility.observe(row);
    this.#markChosen(row, track);
    return row;
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #noteVisible(entries) {
    for (const { target, isIntersecting } of entries) {
      const row = /** @type {HTMLElement} */ (target);
      if (!isIntersecting || !row.isConnected) this.visibleRows.delete(row);
      else {
        this.visibleRows.add(row);
        this.#paintRow(row);
      }
    }
  }

  /** @param {HTMLElement} row @param {Track} track */
  #markChosen(row, { threads }) {
    const chosen = new Set(this.model.state.threads);
    const isChosen = threads.every((thread) => chosen.has(thread));
    row.children[0].ariaPressed = `${isChosen}`;
    row.classList.toggle(
      "left-out",
      chosen.size > 0 && !threads.some((thread) => chosen.has(thread)),
    );
  }

  /** @param {Track} track @param {boolean} adds */
  #choose({ threads }, adds) {
    const chosen = new Set(this.model.state.threads);
    const wasChosen = threads.every((thread) => chosen.has(thread));
    const wasAlone = wasChosen && chosen.size === threads.length;
    if (!adds) chosen.clear();
    for (const thread of threads) {
      if (adds ? wasChosen : wasAlone) chosen.delete(thread);
      else chosen.add(thread);
    }
    this.model.change({ threads: [...chosen] });
  }

  #paint() {
    // The ruler ends where the rows do, which is short of their scroll bar.
    byId("timeline").style.setProperty(
      "--scroll-bar",
      `${this.rows.offsetWidth - this.rows.clientWidth}px`,
    );
    this.#paintRuler();
    for (const row of this.visibleRows) this.#paintRow(row);
  }

  #paintRuler() {
    const [start, end] = this.span;
    const least = ((end - start) * 90) / Math.max(this.ruler.clientWidth, 90);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const ticks = [];
    for (let n = Math.ceil(start / step); n * step < end - least / 2 && ticks.length < 100; n++) {
      const tick = element("span", "", formatMoment(n * step, step));
      tick.style.left = `${(100 * (n * step - start)) / (end - start)}%`;
      ticks.push(tick);
    }
    fill(this.ruler, ...ticks);
  }

  /** @param {HTMLElement} row */
  #paintRow(row) {
    const track = /** @type {Track} */ (this.trackOfRow.get(row));
    const [width, height] = [this.ruler.clientWidth, row.clientHeight];
    const context = prepareCanvas(
      /** @type {HTMLCanvasElement} */ (row.children[1]),
      width,
      height,
    );
    const { bins, isTimed } = this.#bin(track.threads);
    const ceiling = !isTimed
      ? this.peak() || peakOf(bins)
      : this.model.hasWaits
        ? 1
        : Math.min(1, this.peak() || 1);
    const full = track.kind === "process" ? Math.max(ceiling, peakOf(bins)) : ceiling;
    paintActivity(context, this.palette(), bins, full, width, height, this.model.measure);
    paintMarkers(context, this.palette(), this.model, track, this.span, width);
  }

  #showRange() {
    const { range, window } = this.model.state;
    const [start, end] = this.span;
    const isPart = range !== null && `${range}` !== `${window}`;
    byId("range").hidden = byId("zoom-range").hidden = !isPart;
    byId("whole-range").hidden = !range && !window;
    byId("range-length").textContent = formatTime(range ? range[1] - range[0] : end - start);
    if (!range) return;
    const [left, right] = range.map((time) =>
      clamp((100 * (time - start)) / (end - start), 0, 100),
    );
    Object.assign(byId("range").style, { left: `${left}%`, width: `${right - left}%` });
  }

  /** @param {number} clientX */
  #timeAt(clientX) {
    const { left, width } = this.ruler.getBoundingClientRect();
    const [start, end] = this.span;
    return rounded(start + clamp((clientX - left) / width, 0, 1) * (end - start));
  }

  get #reach() {
    return (REACH_PIXELS * (this.span[1] - this.span[0])) / this.ruler.clientWidth;
  }

  /** A drag from an edge of the range moves that edge; a click clears the range. @param {PointerEvent} down */
  #drag(down) {
    if (down.button) return;
    const { model } = this;
    const { range: before, window } = model.state;
    const pressed = this.#timeAt(down.clientX);
    const edge = before?.findIndex((time) => Math.abs(time - pressed) < this.#reach) ?? -1;
    const anchor = before && edge >= 0 && `${before}` !== `${window}` ? before[1 - edge] : pressed;
    let hasMoved = false;
    hideTooltip();
    const move = (/** @type {PointerEvent} */ event) => {
      const time = this.#timeAt(event.clientX);
      if (time === anchor || (!hasMoved && Math.abs(event.clientX - down.clientX) < 3)) return;
      /** @type {Span} */
      const range = [Math.min(anchor, time), Math.max(anchor, time)];
      model.adjust({ range });
      hasMoved = true;
    };
    followDrag(this.ruler, down, move, () =>
      hasMoved ? model.endRun() : model.change({ range: window }),
    );
  }

  /** Arrows move the range, and with Shift its end. Enter zooms to it. @param {KeyboardEvent} event */
  #press(event) {
    const { range } = this.model.state;
    if (event.key === "Enter") return this.model.change({ window: range });
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || hasModifier(event)) return;
    event.preventDefault();
    const [start, end] = this.span;
    const step = Math.max(1000, rounded((end - start) / 50));
    if (!range || `${range}` === `${this.span}`)
      return this.model.change({ range: [start, start + 5 * step] });
    const [from, to] = range;
    const shift = clamp(direction * step, start - from, end - to);
    this.model.adjust({
      range: event.shiftKey
        ? [from, clamp(to + direction * step, from + step, end)]
        : [from + shift, to + shift],
    });
  }

  /** @param {Track} track @param {PointerEvent} event */
  #describe(track, event) {
    const { profile } = this.model;
    const { markers, codes, texts } = profile;
    const time = this.#timeAt(event.clientX);
    const reach = this.#reach;
    const near = shownMarkers(this.model, track).filter(
      (marker) =>
        time > markers.time[marker] - reach &&
        time < markers.time[marker] + markers.duration[marker] + reach,
    );
    const lines = near.slice(-MARKERS_LISTED).map((marker) => {
      const code = markers.code[marker];
      const length =
        markers.duration[marker] > 0 &&
        element("span", "origin", formatTime(markers.duration[marker]));
      if (!code) return element("div", "event", texts.strings[markers.name[marker]], length);
      const tier = texts.tiers[codes.tier[code]];
      const name = functionName(profile, codes.function[code]);
      return element(
        "div",
        "event",
        swatch(tier),
        name,
        element("span", "origin", `compiled, ${tier}`),
        length,
      );
    });
    showTooltip(
      event,
      element("div", "name", `${track.name} at ${formatMoment(time, reach / REACH_PIXELS)}`),
      ...lines,
      near.length > lines.length &&
        element("div", "origin", `and ${plural(near.length - lines.length, "other")}`),
    );
  }
}
