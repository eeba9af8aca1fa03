// The style sheet's colours, resolved for drawing on canvases.

import { element } from "./dom.js";

/** @typedef {ReturnType<typeof readPalette>} Palette */

/** @param {string} tier its name */
export const tierColour = (tier) => `var(--${tier}, var(--generated))`;

/** Diagonal stripes. @param {string} ground @param {string} stripe */
function hatching(ground, stripe) {
  const tile = element("canvas", { width: 6, height: 6 });
  const context = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  context.fillStyle = ground;
  context.fillRect(0, 0, 6, 6);
  context.fillStyle = stripe;
  for (let x = 0; x < 6; x++) context.fillRect(x, 5 - x, 1, 1);
  return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}

/** @param {string[]} tiers their names */
export function readPalette(tiers) {
  const probe = document.body.appendChild(element("span", ""));
  const resolve = (/** @type {string} */ colour) => {
    probe.style.color = colour;
    return getComputedStyle(probe).color;
  };
  const named = (/** @type {string} */ name) => resolve(`var(--${name})`);
  const mixed = (
    /** @type {string} */ tier,
    /** @type {number} */ percent,
    other = "var(--panel)",
  ) => resolve(`color-mix(in srgb, ${tierColour(tier)} ${percent}%, ${other})`);
  const palette = {
    font: getComputedStyle(document.body).fontFamily,
    text: named("text"),
    faintText: named("faint"),
    accent: named("accent"),
    ink: named("ink"),
    corner: resolve("color-mix(in srgb, var(--ink) 60%, transparent)"),
    panel: named("panel"),
    other: named("other"),
    strong: tiers.map((tier) => resolve(tierColour(tier))),
    /** Close shades of each tier's colour, so that neighbours can be told apart. */
    shades: tiers.map((tier) => [0, 1, 2].map((n) => mixed(tier, 84 - 7 * n, "var(--tint)"))),
    /** For a comparison, from the slightest change to the greatest. */
    slower: [45, 60, 75, 90].map((percent) => mixed("slower", percent, "var(--tint)")),
    faster: [45, 60, 75, 90].map((percent) => mixed("faster", percent, "var(--tint)")),
    unchanged: named("unchanged"),
    folded: tiers.map((tier) => [mixed(tier, 42), mixed(tier, 52)]),
    faded: tiers.map((tier) => mixed(tier, 20)),
    mark: hatching(mixed("mark", 35, "var(--tint)"), named("mark")),
    waiting: hatching(named("waiting-ground"), named("waiting")),
    countedWaiting: hatching(named("waiting"), named("faint")),
    waitingOver: hatching(named("waiting-veil"), named("waiting-stripe")),
  };
  probe.remove();
  return palette;
}
