// The selected function's source and disassembly, for each of its compiled versions.

import { disassemblyPane } from "./disassembly.js";
import { button, byId, element, fill } from "./dom.js";
import { formatMoment, formatShare, plural, splitName } from "./format.js";
import { functionOf } from "./frames.js";
import { centre, showPane } from "./listing.js";
import { swatch } from "./parts.js";
import { Tier, functionName } from "./profile.js";
import { sourcePane } from "./source.js";
import { largestFirst, tallyBy } from "./tally.js";

/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */

const MOST_VERSIONS = 40;

/** @param {Model} model @param {number} frame */
const codeAt = ({ profile, frames }, frame) => profile.locations.code[frames().location[frame]];

/** @param {Model} model @param {Tally} version @param {number} whole @param {number | undefined} compiledAt */
function versionButton(model, { key: code, total }, whole, compiledAt) {
  const { profile, state } = model;
  const { codes, texts } = profile;
  const tier = texts.tiers[codes.tier[code]];
  const isInlined = codes.function[code] !== functionOf(state.selected);
  const made = button("", () => model.change({ version: code }), {
    ariaPressed: `${state.version === code}`,
    title: `${texts.strings[codes.spelling[code]]}\n${plural(codes.size[code], "byte")}`.trim(),
  });
  fill(
    made,
    swatch(tier),
    element(
      "span",
      "name",
      isInlined
        ? `inlined in ${splitName(functionName(profile, codes.function[code]), 2)[1]}`
        : tier,
    ),
    compiledAt !== undefined && element("span", "origin", `from ${formatMoment(compiledAt, 1e6)}`),
    element("b", "", formatShare(total, whole)),
  );
  return made;
}

/** Pointing at a line shows its instructions, and the reverse. @param {MouseEvent} event */
function link(event) {
  const row = /** @type {Element} */ (event.target).closest("tr");
  const view = byId("code");
  for (const linked of view.querySelectorAll(".linked")) linked.classList.remove("linked");
  const others = [...view.querySelectorAll(`[data-line="${row?.dataset.line}"]`)];
  for (const other of others) other.classList.add("linked");
  if (event.type === "click")
    centre(others.find((other) => other.parentElement !== row?.parentElement));
}

/** @param {Model} model */
export function startCodeView(model) {
  const { markers } = model.profile;
  const compiledAt = new Map(
    Array.from(markers.code, (code, marker) => [code, markers.time[marker]]),
  );
  const [view, versionList, source, disassembly] = [
    "code",
    "versions",
    "source",
    "disassembly",
  ].map(byId);
  view.onpointerover = view.onclick = link;
  let latest = 0;

  async function show() {
    const turn = ++latest;
    view.hidden = model.state.view !== "code";
    if (view.hidden) return;
    const { own = [], itself } = model.neighbours() ?? {};
    const hasCode =
      itself && itself.total > 0 && itself.mainTier !== Tier.MARK && functionOf(itself.key) > 0;
    byId("code-empty").hidden = Boolean(hasCode);
    versionList.hidden = byId("listings").hidden = !hasCode;
    if (!hasCode) return;

    const sampled = own.filter((frame) => model.weights().total[frame]);
    const versions = [
      ...tallyBy(model.weighed(), sampled, (frame) => codeAt(model, frame)).values(),
    ].sort(largestFirst);
    const chosen = versions.find(({ key }) => key === model.state.version);
    const { key: code } = chosen ?? versions[0];
    const inCode = sampled.filter((frame) => codeAt(model, frame) === code);
    const hadFocus = [...versionList.children].indexOf(
      /** @type {Element} */ (document.activeElement),
    );
    fill(
      versionList,
      versions.length > 1 &&
        button(`All ${versions.length} versions`, () => model.change({ version: 0 }), {
          ariaPressed: `${!chosen}`,
          title: "Lines are counted over all versions. The instructions are those of the hottest.",
        }),
      ...versions
        .slice(0, MOST_VERSIONS)
        .map((version) => versionButton(model, version, itself.total, compiledAt.get(version.key))),
    );
    /** @type {HTMLElement | undefined} */ (versionList.children[hadFocus])?.focus();

    view.ariaBusy = "true";
    const panes = await Promise.all([
      sourcePane(model, chosen ? inCode : sampled, itself.total),
      disassemblyPane(model, code, inCode, itself.total),
    ]);
    if (turn !== latest) return;
    [source, disassembly].forEach((section, i) => showPane(section, panes[i]));
    for (const section of [source, disassembly])
      centre(section.querySelector(".hottest") ?? section.querySelector(".start"));
    view.ariaBusy = "false";
  }

  model.watch(() => [model.state.view === "code", model.neighbours(), model.state.version], show);
}
