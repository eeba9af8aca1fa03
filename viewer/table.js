// The table of functions.

import { GrowingList, button, byId, clamp, element, fill, hasModifier } from "./dom.js";
import { plural } from "./format.js";
import { covers, functionOf } from "./frames.js";
import { amountCell, markOf, nameCell } from "./parts.js";

/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */

const COLUMN_TITLES = { self: "Self", total: "Total", waiting: "Waiting", name: "Function" };
const collator = new Intl.Collator("en", { numeric: true });

export class FunctionTable {
  scroller = byId("functions");
  body = byId("function-rows");
  list = new GrowingList(this.scroller, this.body, 50, (/** @type {Tally} */ tally) =>
    this.#makeRow(tally),
  );

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    model.watch(
      () => [model.functions(), model.matches(), model.state.sort],
      () => this.#show(),
    );
    model.watch(
      () => [model.state.selected],
      () =>
        this.list.items
          .slice(0, this.body.children.length)
          .forEach((tally, i) => this.#mark(this.body.children[i], tally)),
    );
    this.scroller.addEventListener("keydown", (event) => this.#press(event));
  }

  get #columns() {
    /** @type {(keyof typeof COLUMN_TITLES)[]} */
    const columns = ["self", "total", "waiting", "name"];
    return columns.filter((column) => column !== "waiting" || this.model.weights().waiting);
  }

  #show() {
    const { model } = this;
    const matches = model.matches();
    const isReversed = model.state.sort.startsWith("-");
    const sorted = this.#columns.find((column) => model.state.sort.endsWith(column)) ?? "self";
    const tallies = model.functions().filter(({ key }) => !matches || matches[functionOf(key)]);
    if (sorted === "name")
      tallies.sort((a, b) => collator.compare(model.nameOf(a.key), model.nameOf(b.key)));
    else tallies.sort((a, b) => b[sorted] - a[sorted] || b.total - a.total);
    if (isReversed) tallies.reverse();
    if (matches) tallies.sort((a, b) => matches[functionOf(b.key)] - matches[functionOf(a.key)]);

    const headings = this.#columns.map((column) => {
      const sort = column === sorted && !isReversed ? `-${column}` : column;
      const heading = element("th", {
        scope: "col",
        className: column === "name" ? "function" : "amount",
      });
      heading.append(
        button(COLUMN_TITLES[column], () => this.#sortBy(sort, column), { name: column }),
      );
      if (column === "name")
        heading.append(element("span", "origin", plural(tallies.length, "row")));
      if (column === sorted)
        heading.ariaSort = (column === "name") !== isReversed ? "ascending" : "descending";
      return heading;
    });
    this.body.parentElement?.classList.toggle("with-waiting", this.#columns.includes("waiting"));
    fill(byId("function-headings"), ...headings);
    this.list.show(tallies);
    this.scroller.scrollTop = 0;
    byId("functions-empty").hidden = tallies.length > 0;
  }

  /** @param {string} sort @param {string} column */
  #sortBy(sort, column) {
    this.model.change({ sort });
    /** @type {HTMLElement} */ (this.scroller.querySelector(`[name=${column}]`)).focus();
  }

  /** @param {Tally} tally */
  #makeRow(tally) {
    const { model } = this;
    const cells = this.#columns.map((column) =>
      column === "name"
        ? nameCell(model, tally)
        : amountCell(
            model,
            tally[column],
            model.whole,
            column === "waiting" ? "" : markOf(tally, column),
          ),
    );
    const row = element("tr", "", ...cells);
    row.onclick = (event) =>
      model.select(model.state.selected === tally.key && event.detail < 2 ? 0 : tally.key);
    row.ondblclick = () => model.show("code");
    this.#mark(row, tally);
    return row;
  }

  /** @param {Element} row @param {Tally} tally */
  #mark(row, { key }) {
    row.ariaSelected = `${covers(this.model.state.selected, key)}`;
  }

  /** Selects the row so many away from the selected one. @param {number} distance */
  step(distance) {
    const { items } = this.list;
    if (!items.length) return;
    const from = items.findIndex(({ key }) => key === this.model.state.selected);
    const to = from < 0 ? 0 : clamp(from + distance, 0, items.length - 1);
    this.model.adjust({ selected: items[to].key, version: 0 });
    this.list.growTo(to).scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (hasModifier(event) || event.target !== this.scroller) return;
    if (event.key === "Enter") this.model.show("code");
    const distance = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10 }[event.key];
    if (!distance) return;
    event.preventDefault();
    this.step(distance);
  }
}
