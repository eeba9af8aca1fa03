// The panel under the table: the selected function with its callers and callees, or, while none
// is selected, how the time divides between tiers.

import { startSplitter } from "./dividers.js";
import { GrowingList, button, byId, element, fill } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import { tierColour } from "./palette.js";
import { amountCell, hint, markOf, nameCell, swatch, tierShares } from "./parts.js";
import { Tier } from "./profile.js";
import { selfByTier } from "./tally.js";

/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */

/** @param {Model} model @param {string} title @param {Tally[]} tallies @param {number} whole */
function neighbourTable(model, title, tallies, whole) {
  const body = element("tbody", "");
  const heading = element("h3", "", title, element("span", "origin", formatCount(tallies.length)));
  const section = element("section", title.toLowerCase(), heading);
  const scroller = element("div", "scroller", element("table", "", body));
  const makeRow = (/** @type {Tally} */ tally) => {
    const row = element(
      "tr",
      { tabIndex: 0 },
      amountCell(model, tally.total, whole, markOf(tally, "total")),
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
  new GrowingList(scroller, body, 30, makeRow).show(tallies);
  section.append(scroller);
  return section;
}

/** @param {Model} model @param {NonNullable<ReturnType<Model["neighbours"]>>} neighbours */
function describeFunction(model, { itself, callers, callees }) {
  const { key, total } = itself;
  const amount = (/** @type {string} */ label, /** @type {"self" | "total"} */ figure) =>
    element(
      "span",
      "",
      `${label} `,
      element("b", "", model.format(itself[figure])),
      ` ${markOf(itself, figure)}${formatShare(itself[figure], model.whole)}`,
    );
  const shares = tierShares(model, itself);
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
    button("Code", () => model.show("code"), { title: "Source and disassembly (c)" }),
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

/** @param {Model} model */
export function startInspector(model) {
  model.watch(
    () => [model.weighed(), model.neighbours(), model.state.focus],
    () => {
      const neighbours = model.neighbours();
      fill(
        byId("inspector"),
        ...(neighbours ? describeFunction(model, neighbours) : describeTiers(model)),
      );
    },
  );
}
