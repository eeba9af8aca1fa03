// The panel under the table: the selected function with its callers and callees, or, while none
// is selected, how the time divides between tiers or what is being compared.

import { changeOf, importanceOf } from "./changes.js";
import { startSplitter } from "./dividers.js";
import { GrowingList, button, byId, element, fill } from "./dom.js";
import { formatCount, formatShare, plural } from "./format.js";
import { tierColour } from "./palette.js";
import {
  amountCell,
  changeCell,
  describeChange,
  factList,
  hint,
  markOf,
  nameCell,
  swatch,
  tierShares,
} from "./parts.js";
import { Tier } from "./profile.js";
import { selfByTier } from "./tally.js";

/** @import { Comparison } from "./changes.js" */
/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */

/** @param {Model} model @param {string} title @param {Tally[]} tallies @param {number} whole */
function neighbourTable(model, title, tallies, whole) {
  const { series } = model;
  const body = element("tbody", "");
  const heading = element("h3", "", title, element("span", "origin", formatCount(tallies.length)));
  const section = element("section", title.toLowerCase(), heading);
  const scroller = element("div", "scroller", element("table", "", body));
  const makeRow = (/** @type {Tally} */ tally) => {
    const row = element(
      "tr",
      { tabIndex: 0 },
      series
        ? changeCell(model, changeOf(series, tally, "total"), markOf(tally, "total"))
        : amountCell(model, tally.total, whole, markOf(tally, "total")),
      nameCell(model, tally),
    );
    row.onclick = () => model.select(tally.key);
    row.onkeydown = ({ key }) => {
      if (key !== "Enter") return;
      model.select(tally.key);
      /** @type {HTMLElement | null} */ (
        byId("inspector").querySelector(`.${section.className} tr`)
      )?.focus();
    };
    return row;
  };
  const rank = (/** @type {Tally} */ tally) =>
    series ? importanceOf(changeOf(series, tally, "total")) : tally.total;
  new GrowingList(scroller, body, 30, makeRow).show(tallies.toSorted((a, b) => rank(b) - rank(a)));
  section.append(scroller);
  return section;
}

/** @param {Model} model @param {NonNullable<ReturnType<Model["neighbours"]>>} neighbours */
function describeFunction(model, { itself, callers, callees }) {
  const { key, total } = itself;
  const { series } = model;
  const amount = (/** @type {string} */ label, /** @type {"self" | "total"} */ figure) =>
    series
      ? element("span", "", `${label} ${describeChange(model, changeOf(series, itself, figure))}`)
      : element(
          "span",
          "",
          `${label} `,
          element("b", "", model.format(itself[figure])),
          ` ${markOf(itself, figure)}${formatShare(itself[figure], model.whole)}`,
        );
  const shares = series ? element("div", "tier-shares") : tierShares(model, itself);
  shares.prepend(amount("Total", "total"), amount("Self", "self"));
  const header = element(
    "header",
    "",
    element("h2", { className: "name", title: model.nameOf(key) }, model.nameOf(key)),
    element(
      "div",
      { className: "origin path", title: model.originOf(key) },
      element("bdi", "", model.originOf(key)),
    ),
    button("Focus", () => model.toggleFocus(), {
      title: "Merge all its calls into one flame graph (f)",
      ariaPressed: `${model.state.focus === key}`,
    }),
    !series && button("Code", () => model.show("code"), { title: "Source and disassembly (c)" }),
    button("×", () => model.select(0), {
      title: "Select nothing (Esc)",
      ariaLabel: "Select nothing",
    }),
  );
  return [
    header,
    shares,
    element(
      "div",
      "neighbours",
      neighbourTable(model, "Callers", callers, total),
      startSplitter(element("div", { id: "callers-share", className: "divider splitter" })),
      neighbourTable(model, "Callees", callees, total),
    ),
  ];
}

/** @param {Model} model */
function describeTiers(model) {
  const rows = [...selfByTier(model.weighed()).entries()]
    .filter(([, amount]) => amount > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([tier, amount]) => {
      const name = model.profile.texts.tiers[tier];
      const bar = element("i", "meter");
      bar.style.cssText = `width: ${(100 * amount) / model.whole}%; background: ${tierColour(name)}`;
      const label = element("td", "tier", swatch(name), tier === Tier.MARK ? "no frame" : name);
      return element("tr", "", label, amountCell(model, amount), element("td", "", bar));
    });
  return [
    element("header", "", element("h2", "", "Self by tier")),
    element("div", "scroller", element("table", "tiers", element("tbody", "", ...rows))),
    hint(
      "Select a function for its callers, callees and code, and to follow its tier in the timeline.",
    ),
  ];
}

/** @param {Comparison} comparison */
function describeSides({ sides, isNormalised }) {
  const [before, after] = sides.map(({ name, samples, complete, stacks }) =>
    element(
      "div",
      "",
      element("b", "", name),
      ` (${plural(samples, "sample")}, ${formatShare(complete, stacks)} complete)`,
    ),
  );
  return [
    element("header", "", element("h2", "", "Two profiles")),
    element(
      "div",
      "scroller sides",
      factList([
        ["Before", before],
        ["After", after],
      ]),
      isNormalised && hint("Before is scaled to the size of after."),
      hint(
        "Changes are shares of the whole profile before. A box is as wide as before plus after.",
      ),
      hint(
        "Noise is within three standard deviations of the sampling error. Unclear is more, but " +
          "time that a sampler missed or misplaced could account for it.",
      ),
    ),
  ];
}

/** @param {Model} model */
export function startInspector(model) {
  model.watch(
    () => [model.weighed(), model.neighbours(), model.state.focus],
    () => {
      const neighbours = model.neighbours();
      const { comparison } = model.profile;
      const overview = () => (comparison ? describeSides(comparison) : describeTiers(model));
      fill(byId("inspector"), ...(neighbours ? describeFunction(model, neighbours) : overview()));
    },
  );
}
