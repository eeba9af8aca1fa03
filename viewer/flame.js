// The flame graph's panel: zooming, pointing and the keyboard.

import { byId, clamp, element, followDrag, hasModifier, prepareCanvas } from "./dom.js";
import { FlamePainter, ROW_HEIGHT, changeOfBox, nameOfBox, visitVisible } from "./flame-paint.js";
import { formatShare } from "./format.js";
import { functionOf } from "./frames.js";
import { Tier } from "./profile.js";
import {
  APPROXIMATE,
  describeChange,
  factList,
  hideTooltip,
  markOf,
  showTooltip,
  tierShares,
} from "./parts.js";

/** @import { Model } from "./model.js" */
/** @import { Palette } from "./palette.js" */
/** @import { CallTree, TreeNode } from "./tree.js" */
/** @typedef {{start: number, length: number}} Extent */

const ZOOM_MS = 180;

export class Flame {
  scroller = byId("flame");
  canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  outline = byId("flame-outline");
  panBar = byId("flame-pan");
  /** @type {Extent} */
  extent = { start: 0, length: 1 };
  /** @type {{from: Extent, to: Extent, since: number} | null} */
  motion = null;
  /** @type {CallTree | null} */
  shownTree = null;
  /** @type {TreeNode | undefined} the box that the arrow keys move from */
  cursor;
  zoomDepth = 0;
  pendingFrame = 0;

  /** @param {Model} model @param {() => Palette} palette */
  constructor(model, palette) {
    this.model = model;
    this.palette = palette;
    this.painter = new FlamePainter(model, palette());
    model.watch(
      () => [model.tree(), model.zoomed(), `${model.state.extent}`, model.state.view],
      () => this.#zoom(),
    );
    model.watch(
      () => [model.state.selected, palette()],
      () => this.#repaintSoon(),
    );
    new ResizeObserver(() => this.#resize()).observe(this.scroller);
    this.scroller.addEventListener("scroll", () => this.#paint());
    this.scroller.addEventListener("keydown", (event) => this.#press(event));
    this.scroller.addEventListener("blur", () => this.#point(undefined));
    this.canvas.addEventListener("pointermove", (event) => this.#point(this.#nodeAt(event), event));
    this.canvas.addEventListener("pointerleave", () => this.#point(undefined));
    this.canvas.addEventListener("click", (event) => this.#click(event));
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.panBar.addEventListener("pointerdown", (event) => this.#dragPanBar(event));
  }

  #viewport(extent = this.extent) {
    const { clientWidth: width, clientHeight: height, scrollTop: top } = this.scroller;
    return { ...extent, width, height, top };
  }

  #resize() {
    this.#fitHeight(this.motion?.to ?? this.extent);
    this.#paint();
  }

  /** Makes room for the rows that an extent shows. @param {Extent} extent */
  #fitHeight(extent) {
    let deepest = 0;
    if (extent.length && this.scroller.clientWidth) {
      visitVisible(this.model.tree(), this.#viewport(extent), Infinity, ({ top }) => {
        deepest = Math.max(deepest, top);
      });
    }
    byId("flame-rows").style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
  }

  #zoom() {
    const tree = this.model.tree();
    const [node, to] = [this.model.zoomed(), this.model.extent];
    const moves =
      tree === this.shownTree &&
      !this.model.state.extent &&
      !matchMedia("(prefers-reduced-motion)").matches;
    this.motion = moves ? { from: this.extent, to, since: performance.now() } : null;
    if (!moves) this.extent = to;
    this.scroller.hidden = this.model.state.view === "code";
    byId("flame-empty").hidden = tree.root.total > 0;
    this.#showPanBar(to, tree.root.total);
    this.#fitHeight(to);
    const [shape, before] = [tree.shape, this.shownTree?.shape];
    if (
      shape.isInverted !== before?.isInverted ||
      shape.focus !== before.focus ||
      shape.found !== before.found
    )
      this.scroller.scrollTop = 0;
    if (node.depth) this.#reveal(node);
    this.shownTree = tree;
    this.cursor = node;
    this.zoomDepth = node.depth;
    this.#point(undefined);
    this.#repaintSoon();
  }

  /** It stands in for a scroll bar when no box fills the width. @param {Extent} extent @param {number} whole */
  #showPanBar({ start, length }, whole) {
    this.panBar.hidden = this.scroller.hidden;
    this.panBar.classList.toggle("idle", length >= this.model.zoomed().total);
    this.panBar.style.setProperty("--start", `${(100 * start) / whole}%`);
    this.panBar.style.setProperty("--length", `${(100 * length) / whole}%`);
  }

  /** @param {PointerEvent} down */
  #dragPanBar(down) {
    const { left, width } = this.panBar.getBoundingClientRect();
    const whole = this.model.tree().root.total;
    const positionOf = (/** @type {PointerEvent} */ event) =>
      ((event.clientX - left) / width) * whole;
    const { start, length } = this.extent;
    const held = down.target === this.panBar ? length / 2 : positionOf(down) - start;
    const move = (/** @type {PointerEvent} */ event) =>
      this.#moveTo(positionOf(event) - held, length);
    move(down);
    followDrag(this.panBar, down, move, () => this.model.endRun());
  }

  /** @param {number} start @param {number} length */
  #moveTo(start, length) {
    const whole = this.model.tree().root.total;
    const from = clamp(start, 0, whole - length) / whole;
    this.model.adjust({ extent: [from, Math.min(1, from + length / whole)], zoom: [] });
  }

  /** @param {TreeNode} node */
  #reveal({ top: row }) {
    const { top, height } = this.#viewport();
    this.scroller.scrollTop = clamp(top, (row + 3) * ROW_HEIGHT - height, (row - 1) * ROW_HEIGHT);
  }

  #repaintSoon() {
    this.pendingFrame ||= requestAnimationFrame(() => {
      this.pendingFrame = 0;
      this.#advance();
      this.#paint();
    });
  }

  #advance() {
    if (!this.motion) return;
    const { from, to, since } = this.motion;
    const left = (1 - Math.min(1, (performance.now() - since) / ZOOM_MS)) ** 3;
    this.extent = {
      start: to.start + (from.start - to.start) * left,
      length: to.length + (from.length - to.length) * left,
    };
    if (left) this.#repaintSoon();
    else this.motion = null;
  }

  #paint() {
    const view = this.#viewport();
    if (!view.width) return;
    if (this.painter.palette !== this.palette())
      this.painter = new FlamePainter(this.model, this.palette());
    this.painter.paint(prepareCanvas(this.canvas, view.width, view.height), view, this.zoomDepth);
    this.scroller.ariaBusy = `${this.motion !== null}`;
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const { start, length, width, top } = this.#viewport();
    if (!length) return undefined;
    const row = (offsetY + top) / ROW_HEIGHT;
    return this.model.tree().nodeAt(start + (offsetX / width) * length, row);
  }

  /**
   * Outlines a box and describes it, by the pointer or else by the box.
   * @param {TreeNode | undefined} node @param {MouseEvent} [pointer]
   */
  #point(node, pointer) {
    this.outline.hidden = !node;
    this.canvas.style.cursor = node ? "pointer" : "";
    if (!node) return hideTooltip();
    const { start, length, width } = this.#viewport();
    const [left, right] = [node.start, node.start + node.total].map((position) =>
      clamp(((position - start) / length) * width, 0, width),
    );
    this.outline.style.translate = `${left}px ${node.top * ROW_HEIGHT}px`;
    this.outline.style.height = `${node.height * ROW_HEIGHT - 1}px`;
    this.outline.style.width = `${Math.max(1, right - left - 1)}px`;
    const box = this.outline.getBoundingClientRect();
    showTooltip(pointer ?? { clientX: box.left, clientY: box.top + 6 }, ...this.#describe(node));
  }

  /** @param {TreeNode} node */
  #describe(node) {
    const { model } = this;
    const amount = (/** @type {number} */ value, mark = "") =>
      value > 0 && `${model.format(value)} (${mark}${formatShare(value, model.whole)})`;
    const name = nameOfBox(model, node);
    const change = changeOfBox(model, node);
    const isMark = node.mainTier === Tier.MARK || !functionOf(node.key);
    return [
      element("div", "name", name),
      node.key > 0 &&
        element("div", "origin", isMark ? explainMark(name) : model.originOf(node.key)),
      factList(
        change
          ? [["Change", describeChange(model, change)]]
          : [
              ["Total", amount(node.total, markOf(node, "total"))],
              ["Self", amount(node.self, markOf(node, "self"))],
              ["Waiting", amount(node.part.total)],
            ],
      ),
      node.key > 0 && !change && tierShares(model, node),
      (node.isApproximate("self") || node.isApproximate("total")) &&
        element("div", "origin", APPROXIMATE),
    ];
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const node = this.#nodeAt(event);
    if (!node) this.model.select(0);
    else if (event.shiftKey) this.model.select(node.key);
    else this.#zoomTo(node);
  }

  /** @param {TreeNode} node */
  #zoomTo(node) {
    this.model.change({ zoom: node.path, extent: null, selected: node.key, version: 0 });
  }

  /** Pinching, or the wheel with Ctrl, zooms freely. Sideways scrolling pans. @param {WheelEvent} event */
  #wheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    const whole = this.model.tree().root.total;
    // Not every browser turns the wheel sideways for Shift.
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (!whole || (!zooms && Math.abs(sideways) < Math.abs(event.deltaY))) return;
    event.preventDefault();
    const { start, length: before, width } = this.#viewport();
    const factor = zooms ? Math.exp(clamp(event.deltaY, -30, 30) / 100) : 1;
    const length = clamp(before * factor, whole / 1e7, whole);
    const shift = zooms ? (before - length) * event.offsetX : length * sideways;
    if (length < whole || before < whole) this.#moveTo(start + shift / width, length);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const tree = this.model.tree();
    const from = this.cursor ?? tree.root;
    if (hasModifier(event) || !tree.root.total) return;
    if (event.key === "Enter") return this.#zoomTo(from);
    const siblings = from.parent ? tree.childrenOf(from.parent) : [from];
    /** @type {Record<string, TreeNode | null | undefined>} */
    const moves = {
      ArrowUp: from.parent,
      ArrowDown: tree.childrenOf(from)[0],
      ArrowLeft: siblings[siblings.indexOf(from) - 1],
      ArrowRight: siblings[siblings.indexOf(from) + 1],
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    const to = moves[event.key] ?? from;
    const { start, length } = this.extent;
    const isOutside = to.start >= start + length || to.start + to.total <= start;
    this.model.adjust({
      selected: to.key,
      version: 0,
      ...(isOutside && { zoom: to.path, extent: null }),
    });
    this.cursor = to;
    this.#reveal(to);
    if (!isOutside) this.#point(to);
  }
}

/** @param {string} name of a frame that is not code */
function explainMark(name) {
  if (name.startsWith("[incomplete"))
    return "These stacks did not reach their root: their outer callers are not known.";
  if (name.startsWith("[gap")) return "Frames are missing here. Those on either side are right.";
  if (name.startsWith("[thread: exiting"))
    return "The kernel was taking these threads down. They had left their programs for good.";
  if (name.startsWith("[not sampled"))
    return "Time that no sample covers. It is counted so that the other shares are right.";
  return "Samples all of whose frames are hidden.";
}
