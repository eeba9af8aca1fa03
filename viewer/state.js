// Everything that the user has chosen, and its spelling in the URL's fragment.

import { KEYS_PER_FUNCTION } from "./frames.js";
import { Tier } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { Span } from "./measures.js" */
/**
 * @typedef {object} State
 * @property {string} view "flame", "inverted" or "code"
 * @property {string} measure the id of one; "" for the first
 * @property {boolean} inSamples whether amounts are sample counts
 * @property {number[]} threads none means all
 * @property {Span | null} range the time that is counted
 * @property {Span | null} window the time that the timeline shows
 * @property {boolean} tiersApart
 * @property {boolean} unfolded whether long chains of calls get full rows
 * @property {number} hidden a bit for each hidden tier
 * @property {string} search
 * @property {number} selected a key
 * @property {number} focus a key
 * @property {number[]} zoom a path of keys
 * @property {Span | null} extent the part of the graph's width that is shown, from 0 to 1
 * @property {number} version a row of codes; 0 for all of the selected function's
 * @property {string} sort a column, after a "-" if reversed
 * @property {string} theme "light", "dark", or "" to follow the system
 */
/** @template T @typedef {{initial: T, read(text: string): T, write(value: T): string}} Field */

/** @param {string} initial @param {string[]} [others] @returns {Field<string>} */
const word = (initial, others) => ({
  initial,
  read: (text) => (!others || others.includes(text) ? text : initial),
  write: String,
});

/** @type {Field<boolean>} */
const flag = { initial: false, read: (text) => text === "1", write: (on) => (on ? "1" : "") };

/** @param {number} limit @returns {Field<number>} */
const below = (limit) => ({
  initial: 0,
  read: (text) => (/^\d+$/.test(text) && Number(text) < limit ? Number(text) : 0),
  write: String,
});

/** @param {Field<number>} item @returns {Field<number[]>} */
const list = (item) => ({
  initial: [],
  read: (text) => text.split(".").map(item.read).filter(Boolean),
  write: (items) => items.join("."),
});

/** In seconds. @type {Field<Span | null>} */
const span = {
  initial: null,
  read(text) {
    const [start, end] = text.split("-").map((seconds) => Math.round(Number(seconds) * 1e6) * 1000);
    return start < end && Number.isFinite(end) ? [start, end] : null;
  },
  write: (times) => times?.map((time) => Number((time / 1e9).toFixed(6))).join("-") ?? "",
};

/** @type {Field<Span | null>} */
const fractions = {
  initial: null,
  read(text) {
    const [start, end] = text.split("-").map(Number);
    return start < end && end <= 1 ? [start, end] : null;
  },
  write: (ends) => ends?.map((end) => end.toFixed(9).replace(/\.?0+$/, "")).join("-") ?? "",
};

/** @param {Field<unknown>} field @returns {Field<unknown>} */
const fixed = (field) => ({ ...field, read: () => field.initial });

/** @type {(keyof State)[]} */
const NOT_IN_COMPARISON = ["inSamples", "threads", "range", "tiersApart", "hidden"];

export class StateSpelling {
  /** A URL can be anything, so rows are checked against the profile. @param {Profile} profile */
  constructor({ functions, threads, codes, comparison }) {
    const key = below(functions.name.length * KEYS_PER_FUNCTION);
    const threadList = list(below(threads.tid.length));
    /** @type {{[Name in keyof State]: Field<State[Name]>}} */
    const fields = {
      view: word("flame", ["inverted", "code"]),
      measure: word(""),
      inSamples: flag,
      threads: { ...threadList, read: (text) => [...new Set(threadList.read(text))] },
      range: span,
      window: span,
      tiersApart: flag,
      unfolded: flag,
      hidden: below(1 << Tier.MARK),
      search: word(""),
      selected: key,
      focus: key,
      zoom: list(key),
      extent: fractions,
      version: below(codes.size.length),
      sort: word("self"),
      theme: word("", ["light", "dark"]),
    };
    // A comparison has no times, threads, tiers or code to choose among.
    if (comparison) {
      fields.view = word("flame", ["inverted"]);
      for (const name of NOT_IN_COMPARISON) Object.assign(fields, { [name]: fixed(fields[name]) });
    }
    this.fields = /** @type {[keyof State, Field<unknown>][]} */ (Object.entries(fields));
  }

  /** @param {string} fragment */
  read(fragment) {
    const given = new URLSearchParams(fragment.replace(/^#/, ""));
    const values = this.fields.map(([name, field]) => {
      const text = given.get(name);
      return [name, text === null ? field.initial : field.read(text)];
    });
    return /** @type {State} */ (Object.fromEntries(values));
  }

  /** @param {State} state */
  write(state) {
    const given = new URLSearchParams();
    for (const [name, field] of this.fields) {
      const text = field.write(state[name]);
      if (text !== field.write(field.initial)) given.set(name, text);
    }
    return `#${given}`;
  }
}
