// The switches, tabs, legend and search box.

import { changeOf } from "./changes.js";
import { byId, element, fill } from "./dom.js";
import { formatShare, plural } from "./format.js";
import { NATIVE_TIERS } from "./model.js";
import { APPROXIMATE, describeChange, swatch } from "./parts.js";
import { Tier, countThreads } from "./profile.js";
import { Tally, totalOfFunctions } from "./tally.js";

/** @import { Model } from "./model.js" */

const BLOCKED = "Waiting, but for threads that only wait to be given work";

/** @param {Model} model @param {HTMLElement} control @param {() => boolean} isOn @param {() => void} press */
function bind(model, control, isOn, press) {
  control.onclick = press;
  model.listen(() => (control.ariaPressed = `${isOn()}`));
  return control;
}

/** An entry of the legend. @param {string} kind */
const sign = (kind, label = kind) => element("span", "", element("i", `swatch ${kind}`), label);

/** Takes away what means nothing for two profiles, and sums up the change. @param {Model} model */
function startComparison(model) {
  for (const id of ["show-code", "tiers-apart", "hide-native", "in-samples"])
    Object.assign(byId(id), { hidden: true, disabled: true });
  fill(byId("legend"), sign("slower"), sign("faster"), sign("unchanged", "noise, or unclear"));
  model.watch(
    () => [model.weighed()],
    () => {
      const whole = new Tally(0);
      whole.add(model.weighed(), 0);
      const change = model.series && changeOf(model.series, whole, "total");
      fill(byId("summary"), change && element("b", change.verdict, describeChange(model, change)));
    },
  );
}

/** @param {Model} model */
function startLegend(model) {
  const { codes, texts, inlines, quality } = model.profile;
  const present = new Set(codes.tier.subarray(1));
  const generatedFirst = [...texts.tiers.keys()].sort(
    (a, b) => Number(a <= Tier.KERNEL) - Number(b <= Tier.KERNEL),
  );
  const switches = generatedFirst
    .filter((tier) => present.has(tier) && tier !== Tier.MARK)
    .map((tier) => {
      const name = texts.tiers[tier];
      const control = element(
        "button",
        { title: `Show or hide ${name} frames` },
        swatch(name),
        name,
      );
      return bind(
        model,
        control,
        () => !((model.state.hidden >> tier) & 1),
        () => model.toggleHidden(1 << tier),
      );
    });
  fill(
    byId("legend"),
    ...switches,
    inlines.line.length > 1 && sign("inlined"),
    present.has(Tier.MARK) &&
      sign("missing", quality.notSampled[0] ? "missing or not sampled" : "frames missing"),
    quality.approximate[0] > 0 && element("span", { title: APPROXIMATE }, "~ approximate"),
    model.hasWaits && sign("waiting"),
  );
}

/** @param {Model} model */
function startSearch(model) {
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  input.oninput = () => model.search(input.value);
  model.watch(
    () => [model.found(), model.state.search],
    () => {
      if (input.value !== model.state.search) input.value = model.state.search;
      const found = model.found();
      byId("matches").textContent = "";
      if (!found) return;
      const { isChosen, count, others } = found;
      const share = formatShare(totalOfFunctions(model.weighed(), isChosen), model.whole);
      const functions = `${others ? `${count} of ` : ""}${plural(count + others, "function")}`;
      const text = model.series ? functions : `${share} in ${functions}`;
      byId("matches").textContent = count ? text : "no match";
    },
  );
}

/** What narrows the view now, each with a way to undo it. @param {Model} model */
function showScope(model) {
  const { threads, focus, extent } = model.state;
  const zoomed = model.zoomed();
  const { length } = model.extent;
  const part = formatShare(length, zoomed.total);
  const undo = (
    /** @type {string} */ label,
    /** @type {Parameters<Model["change"]>[0]} */ changes,
  ) =>
    element(
      "button",
      { className: "chip undo", title: label, onclick: () => model.change(changes) },
      element("span", "name", label),
    );
  fill(
    byId("scope"),
    threads.length > 0 &&
      undo(plural(countThreads(model.profile, threads) || 1, "thread"), { threads: [] }),
    focus > 0 && undo(`Focus: ${model.nameOf(focus)}`, { focus: 0, zoom: [] }),
    zoomed.depth > 0 && undo(`Zoom: ${model.nameOf(zoomed.key)}`, { zoom: [] }),
    length < zoomed.total &&
      undo(extent ? `Zoom: ${part} of the width` : `Hottest ${part}`, { extent: [0, 1] }),
  );
  const samples = plural(model.weights().sampleCount, "sample");
  byId("counted").textContent =
    model.state.inSamples || model.series ? samples : `${model.format(model.whole)} in ${samples}`;
}

/** @param {Model} model */
export function toggleTheme(model) {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (model.state.theme || system) === "dark" ? "light" : "dark";
  model.adjust({ theme: theme === system ? "" : theme });
}

/** @param {Model} model */
export function startControls(model) {
  for (const view of ["flame", "inverted", "code"])
    bind(
      model,
      byId(`show-${view}`),
      () => model.state.view === view,
      () => model.show(view),
    );
  const measures = model.measures.map((measure) =>
    bind(
      model,
      element("button", { title: measure.skipsIdle ? BLOCKED : "" }, measure.label),
      () => model.measure === measure,
      () => model.change({ measure: measure.id }),
    ),
  );
  fill(byId("measures"), ...measures);
  byId("measures").hidden = measures.length < 2 && model.measure.label === "CPU";

  bind(
    model,
    byId("tiers-apart"),
    () => model.state.tiersApart,
    () => model.toggleTiersApart(),
  );
  bind(
    model,
    byId("hide-native"),
    () => (model.state.hidden & NATIVE_TIERS) === NATIVE_TIERS,
    () => model.toggleHidden(NATIVE_TIERS),
  );
  bind(
    model,
    byId("in-samples"),
    () => model.state.inSamples,
    () => model.change({ inSamples: !model.state.inSamples }),
  );
  bind(
    model,
    byId("fold-chains"),
    () => !model.state.unfolded,
    () => model.change({ unfolded: !model.state.unfolded }),
  );
  byId("theme").onclick = () => toggleTheme(model);
  byId("show-help").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
  for (const dialog of document.querySelectorAll("dialog"))
    dialog.onclick = ({ target }) => target === dialog && dialog.close();

  if (model.series) startComparison(model);
  else startLegend(model);
  startSearch(model);
  model.watch(
    () => [model.weights(), model.zoomed(), `${model.state.extent}`],
    () => showScope(model),
  );
}
