// Opens the profile that the page carries, and starts the panels.

import { startCodeView } from "./code.js";
import { startControls } from "./controls.js";
import { startDividers } from "./dividers.js";
import { byId } from "./dom.js";
import { Flame } from "./flame.js";
import { startInspector } from "./inspector.js";
import { startKeys } from "./keys.js";
import { Model, cached } from "./model.js";
import { readPalette } from "./palette.js";
import { unpack, unpackJson } from "./payload.js";
import { readProfile } from "./profile.js";
import { showQuality } from "./quality.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";

/** Applies the theme, and returns a function that gives its colours. @param {Model} model */
function startTheme(model) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => model.announce();
  return cached(
    () => [model.state.theme, prefersDark.matches],
    () => {
      document.documentElement.style.colorScheme = model.state.theme;
      return readPalette(model.profile.texts.tiers);
    },
  );
}

async function start() {
  if (!document.querySelector("#profile + *")) return; // page.html says that it was cut short
  const profile = readProfile(await unpack(byId("profile")));
  byId("profile").remove();
  const comparison = document.getElementById("comparison");
  if (comparison) profile.comparison = await unpackJson(comparison);
  const model = new Model(profile);
  const palette = startTheme(model);
  byId("app").hidden = false;
  showQuality(profile);
  startControls(model);
  if (profile.comparison) document.body.classList.add("comparison");
  else new Timeline(model, palette);
  new Flame(model, palette);
  startCodeView(model);
  startInspector(model);
  startKeys(model, new FunctionTable(model));
  startDividers();
  model.announce();
  byId("status").hidden = true;
}

start().catch((error) => {
  byId("app").hidden = true;
  byId("status").textContent = `This profile cannot be shown. (${error})`;
});
