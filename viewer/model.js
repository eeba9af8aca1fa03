// The state and all that follows from it. Panels change the state, and draw when told to.

import { buildFrames, functionOf, keyOf } from "./frames.js";
import { formatAmount } from "./format.js";
import { listMeasures, weigh } from "./measures.js";
import { Tier, functionName, functionOrigin } from "./profile.js";
import { bestMatches, matchFunctions } from "./search.js";
import { StateSpelling } from "./state.js";
import { tallyFunctions, tallyNeighbours } from "./tally.js";
import { CallTree } from "./tree.js";

/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

/** All that is not the guest program's own code. */
export const NATIVE_TIERS = (1 << Tier.NATIVE) | (1 << Tier.KERNEL) | (1 << Tier.STUB);

/** Browsers limit how often the URL may change. */
const URL_DELAY_MS = 200;

/**
 * Returns a function that computes again only when the inputs are no longer the same.
 * @template T @param {() => unknown[]} inputs @param {() => T} compute @returns {() => T}
 */
export function cached(inputs, compute) {
  /** @type {{inputs: unknown[], value: T} | undefined} */
  let last;
  return () => {
    const now = inputs();
    if (!last || last.inputs.some((input, i) => input !== now[i]))
      last = { inputs: now, value: compute() };
    return last.value;
  };
}

export class Model {
  /** @type {(() => void)[]} */
  #listeners = [];
  #urlTimer = 0;
  /** The fields that the current run of small changes alters. */
  #run = "";

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.measures = listMeasures(profile);
    this.hasWaits = this.measures.some(({ takesWaiting }) => takesWaiting);
    this.spelling = new StateSpelling(profile);
    this.state = this.spelling.read(location.hash);
    addEventListener("popstate", () => {
      clearTimeout(this.#urlTimer);
      this.#urlTimer = 0;
      this.#run = "";
      this.state = this.spelling.read(location.hash);
      this.announce();
    });
  }

  get measure() {
    return this.measures.find(({ id }) => id === this.state.measure) ?? this.measures[0];
  }

  /** In a comparison, what is needed to judge the measure's changes. */
  get series() {
    return this.profile.comparison?.series[this.measure.id];
  }

  frames = cached(
    () => [this.state.hidden],
    () => buildFrames(this.profile, this.state.hidden),
  );

  weights = cached(
    () => {
      const { threads, range, inSamples } = this.state;
      return [this.frames(), this.measure, `${threads}`, `${range}`, inSamples];
    },
    () => weigh(this.profile, this.frames(), this.measure, this.state),
  );

  weighed = cached(
    () => [this.weights(), this.state.tiersApart],
    () => ({
      profile: this.profile,
      frames: this.frames(),
      weights: this.weights(),
      tiersApart: this.state.tiersApart,
    }),
  );

  tree = cached(
    () => {
      const { view, focus, unfolded } = this.state;
      return [this.weighed(), view === "inverted", focus, unfolded, !focus && this.found()];
    },
    () =>
      new CallTree(this.weighed(), {
        isInverted: this.state.view === "inverted",
        foldsChains: !this.state.unfolded,
        isWaiting: !this.measure.takesRunning,
        focus: this.state.focus,
        found: this.state.focus ? undefined : this.found()?.isChosen,
      }),
  );

  /** The box that is zoomed to. If the chosen one has no samples now, it is a caller of that. */
  zoomed = cached(
    () => [this.tree(), `${this.state.zoom}`],
    () => this.tree().follow(this.state.zoom),
  );

  /** What the flame graph's width spans, in the unit of totals. */
  get extent() {
    const { extent } = this.state;
    const { root, readableTotal } = this.tree();
    if (extent)
      return { start: extent[0] * root.total, length: (extent[1] - extent[0]) * root.total };
    const node = this.zoomed();
    return { start: node.start, length: node === root ? readableTotal : node.total };
  }

  functions = cached(
    () => [this.weighed()],
    () => tallyFunctions(this.weighed()),
  );

  neighbours = cached(
    () => [this.weighed(), this.state.selected],
    () => (this.state.selected ? tallyNeighbours(this.weighed(), this.state.selected) : null),
  );

  /** By function, how well it matches the search; null when there is no search. */
  matches = cached(
    () => [this.state.search.trim()],
    () => {
      const search = this.state.search.trim();
      return search ? matchFunctions(this.profile, search) : null;
    },
  );

  /** The matches that the flame graph shows. */
  found = cached(
    () => [this.matches(), this.functions()],
    () => {
      const matches = this.matches();
      return matches && bestMatches(matches, this.functions());
    },
  );

  /** What percentages are of. */
  get whole() {
    return this.weights().total[0];
  }

  /** Periods can vary, so a count is in samples of the average period. @param {number} amount */
  format(amount) {
    const { sampleCount, areCounts } = this.weights();
    if (!this.state.inSamples && !areCounts) return formatAmount(amount, this.measure.unit);
    return formatAmount(amount && (amount * sampleCount) / this.whole, "samples");
  }

  /** @param {number} key */
  nameOf(key) {
    return functionName(this.profile, functionOf(key));
  }

  /** @param {number} key */
  originOf(key) {
    const origin = functionOrigin(this.profile, functionOf(key));
    const oldName = this.series?.functions[functionOf(key)]?.oldName;
    return oldName ? `${origin} (was ${oldName})` : origin;
  }

  /** @param {() => void} listener */
  listen(listener) {
    this.#listeners.push(listener);
  }

  /** Runs `draw` after a change that alters the inputs. @param {() => unknown[]} inputs @param {() => void} draw */
  watch(inputs, draw) {
    this.listen(cached(inputs, draw));
  }

  announce() {
    for (const listener of this.#listeners) listener();
  }

  /** A change that the browser's Back button undoes. @param {Partial<State>} changes */
  change(changes) {
    this.endRun();
    const before = this.spelling.write(this.state);
    this.#apply(changes);
    const after = this.spelling.write(this.state);
    if (after !== before) this.#setUrl("pushState", after);
    return after !== before;
  }

  /**
   * One of a run of small changes, as from typing or dragging. Back undoes the whole run.
   * @param {Partial<State>} changes
   */
  adjust(changes) {
    const fields = `${Object.keys(changes)}`;
    if (fields !== this.#run) {
      if (this.change(changes)) this.#run = fields;
      return;
    }
    this.#urlTimer ||= setTimeout(() => this.#replaceUrl(), URL_DELAY_MS);
    this.#apply(changes);
  }

  endRun() {
    if (this.#urlTimer) this.#replaceUrl();
    this.#run = "";
  }

  /** @param {Partial<State>} changes */
  #apply(changes) {
    const zoomed = this.zoomed();
    this.state = { ...this.state, ...changes };
    // In another graph, the same part of the width would be other code.
    if (!changes.extent && this.zoomed() !== zoomed) this.state.extent = null;
    this.announce();
  }

  #replaceUrl() {
    clearTimeout(this.#urlTimer);
    this.#urlTimer = 0;
    this.#setUrl("replaceState", this.spelling.write(this.state));
  }

  /** @param {"pushState" | "replaceState"} method @param {string} fragment */
  #setUrl(method, fragment) {
    try {
      history[method](null, "", fragment);
    } catch {
      // A sandboxed frame, as in some CI systems, has no history. The page works without.
    }
  }

  /** @param {number} key */
  select(key) {
    this.change({ selected: key, version: 0 });
  }

  /** @param {string} search */
  search(search) {
    this.adjust({ search, zoom: [], focus: 0 });
  }

  /** @param {string} view */
  show(view) {
    if (view === this.state.view || (view === "code" && this.series)) return;
    // The code view borrows the flame graph's place, so its zoom lasts; an inverted one cannot.
    const keepsZoom = view !== "inverted" && this.state.view !== "inverted";
    this.change({ view, zoom: keepsZoom ? this.state.zoom : [] });
  }

  toggleTiersApart() {
    const { tiersApart, selected, focus } = this.state;
    const merged = (/** @type {number} */ key) => key && keyOf(functionOf(key));
    this.change({
      tiersApart: !tiersApart,
      zoom: [],
      selected: merged(selected),
      focus: merged(focus),
    });
  }

  /** @param {number} tiers a bit for each */
  toggleHidden(tiers) {
    const { hidden } = this.state;
    this.change({
      hidden: (hidden & tiers) === tiers ? hidden & ~tiers : hidden | tiers,
      zoom: [],
    });
  }

  toggleFocus() {
    const { selected, focus, view } = this.state;
    this.change({
      focus: focus === selected ? 0 : selected,
      zoom: [],
      view: view === "code" ? "flame" : view,
    });
  }
}
