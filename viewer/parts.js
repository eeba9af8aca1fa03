// Small pieces of the page that several panels share.

import { formatChange } from "./changes.js";
import { byId, clamp, element, fill } from "./dom.js";
import { formatShare, splitName } from "./format.js";
import { ALL_TIERS, tierOf } from "./frames.js";
import { tierColour } from "./palette.js";
import { Tier, baseName } from "./profile.js";

/** @import { Change } from "./changes.js" */
/** @import { Child } from "./dom.js" */
/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */

export const APPROXIMATE =
  "~ marks what is approximate: the runtime gives only the line and inlined calls of a nearby instruction.";

/** What goes before a figure. @param {Tally} tally @param {"self" | "total"} figure */
export const markOf = (tally, figure) => (tally.isApproximate(figure) ? "~" : "");

/** @param {string} text */
export const hint = (text) => element("p", "hint", text);

/** @param {string} tier its name */
export function swatch(tier) {
  const made = element("i", { className: "swatch", title: tier });
  made.style.background = tierColour(tier);
  return made;
}

/** A bar split by tier. @param {Model} model @param {Tally} tally */
export function tierBar({ profile }, tally) {
  const bar = element("i", "tier-bar");
  tally.tiers.forEach((amount, tier) => {
    if (!amount) return;
    const name = profile.texts.tiers[tier];
    const part = swatch(name);
    part.title = `${name} ${formatShare(amount, tally.total)}`;
    part.style.flexGrow = `${(100 * amount) / tally.total}`;
    bar.append(part);
  });
  return bar;
}

/** @param {Model} model @param {Tally} tally */
export function tierShares({ profile }, tally) {
  const shares = tally.tiers.flatMap((amount, tier) => {
    const name = profile.texts.tiers[tier];
    if (!amount || tier === Tier.MARK) return [];
    return element("span", "", swatch(name), `${name} ${formatShare(amount, tally.total)}`);
  });
  if (tally.inlined)
    shares.push(element("em", "", `inlined ${formatShare(tally.inlined, tally.total)}`));
  return element("div", "tier-shares", ...shares);
}

/** A function's name in a table. @param {Model} model @param {Tally} tally */
export function nameCell(model, tally) {
  const name = model.nameOf(tally.key);
  const origin = model.originOf(tally.key);
  const tier = tierOf(tally.key);
  // The end of a qualified name says most, so the outer scopes follow it.
  const [lead, rest] = splitName(name, 2);
  const remarks = [baseName(origin), lead.replace(/[.:]+$/, "")].filter(Boolean);
  const line = element(
    "div",
    "",
    tierBar(model, tally),
    element("span", "name", rest),
    tier !== ALL_TIERS &&
      tier > Tier.KERNEL &&
      element("span", "tag", model.profile.texts.tiers[tier]),
    tally.inlined > tally.total / 2 && element("em", "tag", "inlined"),
    element("span", "origin", remarks.join(" · ")),
  );
  return element("td", { className: "function", title: `${name}\n${origin}`.trim() }, line);
}

/** An amount and its share, over a bar. @param {Model} model @param {number} amount */
export function amountCell(model, amount, whole = model.whole, mark = "") {
  if (!amount) return element("td", "amount none", "–");
  const cell = element(
    "td",
    "amount",
    element("span", "value", model.format(amount)),
    element("span", "share", mark + formatShare(amount, whole)),
  );
  if (mark) cell.title = APPROXIMATE;
  cell.style.setProperty("--share", `${(100 * amount) / whole}%`);
  return cell;
}

/** @param {Model} model @param {Change} change */
export const describeChange = (model, change) =>
  `${model.format(change.before)} → ${model.format(change.after)}: ${formatChange(change)}, ${change.verdict}`;

/** A change and its verdict. @param {Model} model @param {Change} change */
export function changeCell(model, change, mark = "") {
  if (!change.before && !change.after) return element("td", "change noise", "–");
  return element(
    "td",
    { className: `change ${change.verdict}`, title: describeChange(model, change) },
    element("span", "value", mark + formatChange(change)),
    element("span", "verdict", change.verdict),
  );
}

/** Names and values. @param {([string, Child] | false)[]} pairs */
export function factList(pairs) {
  const items = pairs.flatMap((pair) =>
    pair && pair[1] ? [element("dt", "", pair[0]), element("dd", "", pair[1])] : [],
  );
  return element("dl", "", ...items);
}

/** @param {{clientX: number, clientY: number}} near @param {Child[]} content */
export function showTooltip({ clientX, clientY }, ...content) {
  const tooltip = byId("tooltip");
  fill(tooltip, ...content);
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const x = clamp(clientX + 14, 4, innerWidth - offsetWidth - 4);
  const y = clientY + 18 + offsetHeight < innerHeight ? clientY + 18 : clientY - offsetHeight - 12;
  tooltip.style.translate = `${x}px ${Math.max(y, 4)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
