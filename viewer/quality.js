// The page's heading: what was recorded, and how far the profile can be trusted.

import { button, byId, element, fill } from "./dom.js";
import { formatCount, formatShare, formatTime, plural } from "./format.js";
import { factList } from "./parts.js";
import { isCutShort } from "./payload.js";
import { countThreads } from "./profile.js";

/** @import { Profile } from "./profile.js" */

const UNFINISHED = "The recorder did not finish, so the profile ends where it was last saved.";
const CUT_SHORT = "This page was cut short. It has every sample, but no source or disassembly.";

/** @param {string} title @param {string[]} names @param {Float64Array} counts */
function breakdown(title, names, counts) {
  const whole = counts.reduce((sum, count) => sum + count, 0);
  const rows = names.flatMap((name, i) => {
    const cells = [name, formatCount(counts[i]), formatShare(counts[i], whole)];
    return counts[i] ? element("tr", "", ...cells.map((text) => element("td", "", text))) : [];
  });
  return (
    whole > 0 && element("section", "", element("h3", "", title), element("table", "", ...rows))
  );
}

/** @param {Profile} profile @param {string[]} notes */
function fillDialog(profile, notes) {
  const { facts, quality, problems, texts, processes, threads } = profile;
  const advice = problems.kind.map((kind, i) =>
    element(
      "p",
      "",
      element(
        "b",
        "",
        `${plural(problems.count[i], "sample")} ${kind === "gap" ? "with a gap" : kind}: ${problems.cause[i]}. `,
      ),
      problems.advice[i],
    ),
  );
  const remarks = [...notes.map((note) => element("p", "", note)), ...advice];
  const methods = texts.methods.map((name) => name.replaceAll("_", " "));
  fill(
    byId("about-facts"),
    factList([
      ["Command", texts.strings[facts.command[0]]],
      ["Filtered by", texts.strings[facts.filter[0]]],
      ["Started", facts.startedMs[0] > 0 && new Date(facts.startedMs[0]).toLocaleString()],
      ["Sampler", `${texts.strings[facts.sampler[0]] || "unknown"} on ${texts.arch[0]}`],
      ["Interval", facts.interval[0] > 0 && formatTime(facts.interval[0])],
      [
        "Seen",
        `${plural(new Set(processes.firstRow).size - 1, "process", "processes")}, ${plural(countThreads(profile, threads.tid.keys()), "thread")}`,
      ],
    ]),
    remarks.length > 0 && element("section", "", element("h3", "", "Notes and advice"), ...remarks),
    breakdown("Where stacks ended", texts.endings, quality.byEnding),
    breakdown("How frames were found", methods, facts.framesByMethod),
  );
}

/** @param {Profile} profile */
export function showQuality(profile) {
  const { facts, quality, texts } = profile;
  const [all, complete, lost] = [quality.samples[0], quality.byEnding[0], facts.lost[0]];
  const [unnamed, doubtful] = [quality.unnamed[0], quality.doubtful[0]];
  const [approximate, notSampled] = [quality.approximate[0], quality.notSampled[0]];
  const [stacks, whole] = [all - notSampled, all + quality.lostBesides[0]];
  const missed = whole - stacks;
  const notes = Array.from(facts.notes, (note) => texts.strings[note]);
  if (!facts.isFinished[0]) notes.unshift(UNFINISHED);
  if (isCutShort()) notes.unshift(CUT_SHORT);
  fillDialog(profile, notes);

  const open = () => /** @type {HTMLDialogElement} */ (byId("about")).showModal();
  /** @param {string} text @param {number} faultyShare */
  const chip = (text, faultyShare) =>
    button(text, open, {
      className: `chip ${faultyShare >= 0.1 ? "bad" : faultyShare >= 0.01 ? "fair" : "good"}`,
      title: "About this profile (a)",
    });
  fill(
    byId("quality"),
    stacks
      ? chip(`${formatShare(complete, stacks)} complete stacks`, 1 - complete / stacks)
      : chip("no samples", 1),
    stacks > 0 && chip(`${formatShare(stacks - unnamed, stacks)} named`, unnamed / stacks),
    notSampled
      ? chip(
          `${formatShare(missed, whole)} not sampled${lost ? `, including ${formatCount(lost)} lost` : ""}`,
          missed / whole,
        )
      : chip(`${formatCount(lost)} lost`, lost && lost / whole),
    doubtful > 0 && chip(`${formatShare(doubtful, stacks)} doubtful`, doubtful / stacks),
    // The compiled method is right all the same, so this is never shown as bad.
    approximate > 0 &&
      chip(`${formatShare(approximate, stacks)} approximate`, Math.min(approximate / stacks, 0.01)),
  );

  const filter = texts.strings[facts.filter[0]];
  fill(byId("filter"), element("span", "name", `Filtered: ${filter}`));
  Object.assign(byId("filter"), {
    hidden: !filter,
    title: `Only the samples that pass ${filter} are here, and shares are of those.`,
    onclick: open,
  });

  const command = texts.strings[facts.command[0]] || "profile";
  document.title = `${command.slice(0, 80)}${filter && " (filtered)"} – jitlens`;
  byId("command").textContent = byId("command").title = command;
  const rate = facts.interval[0] && `${formatCount(1e9 / facts.interval[0])} Hz`;
  byId("summary").textContent = [formatTime(profile.end), plural(all, "sample"), rate]
    .filter(Boolean)
    .join(" · ");

  const banner = byId("notes");
  banner.hidden = !notes.length;
  fill(
    banner,
    element("p", "", notes[0]),
    notes.length > 1 && button(`${plural(notes.length - 1, "more note")}`, open),
    button("×", () => (banner.hidden = true), { ariaLabel: "Hide the notes" }),
  );
}
