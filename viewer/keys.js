// The keys that work anywhere on the page. page.html lists them for the user.

import { toggleTheme } from "./controls.js";
import { byId, hasModifier } from "./dom.js";

/** @import { Model } from "./model.js" */
/** @import { FunctionTable } from "./table.js" */

/** A zoom among the matches goes with them. @param {Model} model */
function clearSearch(model) {
  model.change({ search: "", ...(model.tree().shape.found && { zoom: [] }) });
}

/** Undoes the narrowest choice that is left. @param {Model} model */
function backOut(model) {
  const { view, search, zoom, extent, focus, selected, range, window, threads } = model.state;
  if (view === "code") model.show("flame");
  else if (search) clearSearch(model);
  else if (zoom.length || extent || selected) model.change({ zoom: [], extent: null, selected: 0 });
  else if (focus) model.change({ focus: 0 });
  else if (range || window) model.change({ range: null, window: null });
  else if (threads.length) model.change({ threads: [] });
}

/** @param {Model} model @param {FunctionTable} table */
export function startKeys(model, table) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const click = (/** @type {string} */ id) => () => byId(id).click();
  const flip = (/** @type {string} */ view) => () =>
    model.show(model.state.view === view ? "flame" : view);
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => (search.focus(), search.select()),
    "?": click("show-help"),
    a: () => byId("quality").querySelector("button")?.click(),
    c: flip("code"),
    d: () => toggleTheme(model),
    f: () => model.toggleFocus(),
    g: () => (model.state.view === "code" && model.show("flame"), byId("flame").focus()),
    i: flip("inverted"),
    j: () => table.step(1),
    k: () => table.step(-1),
    m: () => {
      const { measures, measure } = model;
      model.change({ measure: measures[(measures.indexOf(measure) + 1) % measures.length].id });
    },
    n: click("hide-native"),
    r: () => byId("ruler").focus(),
    s: click("in-samples"),
    t: click("tiers-apart"),
    u: click("fold-chains"),
    Escape: () => backOut(model),
  };

  addEventListener("keydown", (event) => {
    if (hasModifier(event) || document.querySelector("dialog[open]")) return;
    if (event.target === search) {
      if (event.key === "Escape") clearSearch(model);
      else if (event.key === "Enter" || event.key === "ArrowDown") table.step(0);
      else return;
      table.scroller.focus();
    } else if (event.key in actions) actions[event.key]();
    else return;
    event.preventDefault();
  });
}
