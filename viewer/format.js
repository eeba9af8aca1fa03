// Numbers and names as people read them.

import { TIME_UNIT } from "./measures.js";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** @param {number} count */
export const formatCount = (count) => grouped.format(count);

/** @param {number} count @param {string} noun */
export const plural = (count, noun, several = `${noun}s`) =>
  `${formatCount(count)} ${count === 1 ? noun : several}`;

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
  if (!nanoseconds) return "0";
  /** @type {[number, string]} */
  const [scale, unit] =
    nanoseconds >= 999.5e6 ? [1e9, "s"] : nanoseconds >= 999.5e3 ? [1e6, "ms"] : [1e3, "µs"];
  const value = nanoseconds / scale;
  return `${value >= 99.95 ? formatCount(value) : value.toFixed(value >= 9.995 ? 1 : 2)} ${unit}`;
}

/** A point in time, exact enough to tell it from one a step away. @param {number} time @param {number} step */
export function formatMoment(time, step) {
  const decimals = Math.max(0, Math.min(6, Math.ceil(9 - Math.log10(step) - 1e-9)));
  return `${(time / 1e9).toFixed(decimals)} s`;
}

/** @param {number} amount @param {string} unit */
export function formatAmount(amount, unit) {
  if (unit === TIME_UNIT) return formatTime(amount);
  return unit === "samples" || amount < 1e5 ? formatCount(amount) : compact.format(amount);
}

/** Never rounds some to none, or most to all. @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  if (!part || !whole) return "0%";
  const percent = (100 * part) / whole;
  if (percent > 100 - 1e-9) return "100%";
  return percent < 0.05 ? "<0.1%" : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

/** C++'s "A<B<int>>::f" becomes "A<…>::f". @param {string} name */
function withoutTemplateArguments(name) {
  if (!name.includes("::") || !/^[\w:]+</.test(name) || name.includes("operator<")) return name;
  let depth = 0;
  const kept = name.replace(/[<>]|[^<>]+/g, (part) => {
    if (part === "<") return depth++ ? "" : "<…";
    if (part === ">" && depth) return --depth ? "" : ">";
    return depth ? "" : part;
  });
  return depth ? name : kept;
}

/**
 * Splits "a::b::C::f" or "a.b.C.f" before its last few parts. Only the start of the name is looked
 * at, as far as it is plain words, so arguments and file names stay whole.
 * @param {string} whole @param {number} kept
 */
export function splitName(whole, kept) {
  const name = withoutTemplateArguments(whole);
  const scopes =
    name.match(/(?:[\w$]+(?:<…>)?|\(anonymous namespace\))(?:::|\.(?=[\w$<]))/gy) ?? [];
  const lead = scopes.slice(0, Math.max(0, scopes.length - kept + 1)).join("");
  const isCloneOrFile = /^(cold|part|isra|constprop|so|js|py)\b|^\d/.test(name.slice(lead.length));
  return isCloneOrFile ? ["", name] : [lead, name.slice(lead.length)];
}
