// The table of functions.

import { listColumns } from "./columns.js";
import { GrowingList, button, byId, clamp, element, fill, hasModifier } from "./dom.js";
import { plural } from "./format.js";
import { covers, functionOf } from "./frames.js";
import { nameCell } from "./parts.js";

/** @import { Column } from "./columns.js" */
/** @import { Model } from "./model.js" */
/** @import { Tally } from "./tally.js" */

const NAME_COLUMN = { id: "name", title: "Function", className: "function" };
const collator = new Intl.Collator("en", { numeric: true });

export class FunctionTable {
  scroller = byId("functions");
  body = byId("function-rows");
  /** @type {Column[]} all but the name */
  columns = [];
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

  /** The functions to list. @param {string} sorted a column @param {boolean} isReversed */
  #order(sorted, isReversed) {
    const { model } = this;
    const matches = model.matches();
    const rank = this.columns.find(({ id }) => id === sorted)?.rank;
    const tallies = model.functions().filter(({ key }) => !matches || matches[functionOf(key)]);
    if (rank) tallies.sort((a, b) => rank(b) - rank(a) || b.total - a.total);
    else tallies.sort((a, b) => collator.compare(model.nameOf(a.key), model.nameOf(b.key)));
    if (isReversed) tallies.reverse();
    if (matches) tallies.sort((a, b) => matches[functionOf(b.key)] - matches[functionOf(a.key)]);
    return tallies;
  }

  #show() {
    const { model } = this;
    this.columns = listColumns(model);
    const columns = [...this.columns, NAME_COLUMN];
    const isReversed = model.state.sort.startsWith("-");
    const sorted = columns.find(({ id }) => model.state.sort.endsWith(id))?.id ?? "self";
    const tallies = this.#order(sorted, isReversed);
    const headings = columns.map(({ id, title, className }) => {
      const sort = id === sorted && !isReversed ? `-${id}` : id;
      const heading = element(
        "th",
        { scope: "col", className },
        button(title, () => this.#sortBy(sort, id), { name: id }),
        id === "name" && element("span", "origin", plural(tallies.length, "row")),
      );
      if (id === sorted)
        heading.ariaSort = (id === "name") !== isReversed ? "ascending" : "descending";
      return heading;
    });
    const hasWaiting = columns.some(({ id }) => id === "waiting");
    this.body.parentElement?.classList.toggle("with-waiting", hasWaiting);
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
    const cells = this.columns.map(({ makeCell }) => makeCell(tally));
    const row = element("tr", "", ...cells, nameCell(model, tally));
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
