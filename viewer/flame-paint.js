// Draws a call tree as rows of boxes.

import { changeOf, formatChange, isReal, marginOf } from "./changes.js";
import { formatShare, splitName } from "./format.js";
import { covers, functionOf } from "./frames.js";
import { Tier } from "./profile.js";

/** @import { Change } from "./changes.js" */
/** @import { Model } from "./model.js" */
/** @import { Palette } from "./palette.js" */
/** @import { CallTree, TreeNode } from "./tree.js" */
/**
 * @typedef {object} Viewport
 * @property {number} start in the unit of totals
 * @property {number} length
 * @property {number} width in pixels
 * @property {number} top
 * @property {number} height
 */

export const ROW_HEIGHT = 19;
const BOX_HEIGHT = ROW_HEIGHT - 1;
const NARROWEST_BOX = 1.5;
const NARROWEST_LABEL = 32;
const PADDING = 4;
const MIX_HEIGHT = 3;

/** @param {Model} model @param {TreeNode} node */
export const nameOfBox = (model, { key }) =>
  key ? model.nameOf(key) : model.tree().shape.found ? "all matches" : "all";

/** In a comparison, how a box has changed. @param {Model} model @param {TreeNode} node */
export function changeOfBox({ series, tree }, node) {
  if (!series) return undefined;
  if (!node.key || tree().carried === "total") return changeOf(series, node, "total");
  // An inverted box is a part of what its first function spent in itself.
  return changeOf(series, node, "total", marginOf(series, node.path[0], "self"));
}

/**
 * Visits the nodes that can be seen, down to a row, and each run of those too narrow for a box.
 * Stacks can be too deep for recursion.
 * @param {CallTree} tree @param {Viewport} view @param {number} lastRow
 * @param {(node: TreeNode, left: number, right: number) => void} visit
 * @param {(first: TreeNode, left: number, right: number) => void} [visitRest]
 */
export function visitVisible(tree, { start, length, width }, lastRow, visit, visitRest) {
  const scale = width / length;
  const leftOf = (/** @type {TreeNode} */ node) => Math.max(0, (node.start - start) * scale);
  const rightOf = (/** @type {TreeNode} */ node) =>
    Math.min(width, (node.start + node.total - start) * scale);
  const pending = [tree.root];
  for (let node; (node = pending.pop());) {
    visit(node, leftOf(node), rightOf(node));
    if (node.top >= lastRow) continue;
    const children = tree.childrenOf(node);
    for (const child of children) {
      if (child.total * scale < NARROWEST_BOX) {
        visitRest?.(child, leftOf(child), rightOf(children[children.length - 1]));
        break;
      }
      if (rightOf(child) - leftOf(child) > 0.01) pending.push(child);
    }
  }
}

export class FlamePainter {
  /** @type {Map<string, number>} */
  #textWidths = new Map();
  #isItalic = false;

  /** @param {Model} model @param {Palette} palette */
  constructor(model, palette) {
    this.model = model;
    this.palette = palette;
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {Viewport} view
   * @param {number} zoomDepth boxes above it are only the way there
   */
  paint(context, view, zoomDepth) {
    const { model, palette } = this;
    const tree = model.tree();
    if (!tree.root.total) return;
    const { found } = tree.shape;
    const firstRow = view.top / ROW_HEIGHT - 1;
    const lastRow = (view.top + view.height) / ROW_HEIGHT;
    const topOf = (/** @type {TreeNode} */ node) => Math.round(node.top * ROW_HEIGHT - view.top);
    context.textBaseline = "middle";
    context.textRendering = "optimizeSpeed"; // no ligatures in names
    context.font = `12px ${palette.font}`;
    this.#isItalic = false;

    /** @type {Parameters<typeof visitVisible>[3]} */
    const paintNode = (node, left, right) => {
      if (node.top < firstRow) return;
      const isFaded = node.depth < zoomDepth;
      const x = Math.round(left);
      const room = Math.round(right) - x;
      const width = room > 2 ? room - 1 : room;
      const y = topOf(node);
      const gap = node.height === 1 || node.fold ? 1 : 0;
      const height = Math.round((node.top + node.height) * ROW_HEIGHT - view.top) - y - gap;
      const change = changeOfBox(model, node);
      context.fillStyle = change ? this.#paintOfChange(change) : this.#paintOf(node, isFaded);
      context.fillRect(x, y, width, height);
      if (node.height === 1 && node.key && !isFaded && !change)
        this.#decorate(context, node, x, y, width);
      if (node.height === 1 && width >= NARROWEST_LABEL)
        this.#label(context, node, x, y, width, isFaded, change);
      if (node.fold)
        this.#labelFold(context, node.fold, x, (topOf(node.fold[0]) + y + height) / 2, width);
      const isSelected = covers(model.state.selected, node.key);
      if (node.key && (isSelected || found?.[functionOf(node.key)])) {
        context.strokeStyle = isSelected ? palette.text : palette.accent;
        context.lineWidth = 1.5;
        context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 1.5, 0.5), height - 1.5);
      }
    };
    visitVisible(tree, view, lastRow, paintNode, (first, left, right) => {
      if (right - left < 0.5 || first.top < firstRow) return;
      context.fillStyle = palette.other;
      context.fillRect(
        Math.round(left),
        topOf(first),
        Math.max(1, Math.round(right - left) - 1),
        BOX_HEIGHT,
      );
    });
  }

  /** @param {TreeNode} node @param {boolean} isFaded */
  #paintOf({ key, mainTier, height, depth }, isFaded) {
    const { other, faded, folded, mark, shades } = this.palette;
    if (!key) return other;
    if (isFaded) return faded[mainTier];
    if (mainTier === Tier.MARK) return mark;
    if (height < 1) return folded[mainTier][depth % 2];
    return shades[mainTier][functionOf(key) % shades[mainTier].length];
  }

  /** The larger the change is for the box, the stronger its colour. @param {Change} change */
  #paintOfChange(change) {
    const { before, after, verdict } = change;
    if (!isReal(change)) return this.palette.unchanged;
    const shades = verdict === "slower" ? this.palette.slower : this.palette.faster;
    const strength = Math.sqrt(Math.abs(after - before) / Math.max(before, after));
    return shades[Math.round(strength * (shades.length - 1))];
  }

  /**
   * Marks waiting, a mix of tiers, and inlining.
   * @param {CanvasRenderingContext2D} context @param {TreeNode} node
   * @param {number} x @param {number} y @param {number} width
   */
  #decorate(context, node, x, y, width) {
    const { palette } = this;
    if (node.part.total) {
      const waitingWidth = (width * node.part.total) / node.total;
      context.fillStyle = palette.waitingOver;
      context.fillRect(x + width - waitingWidth, y, waitingWidth, BOX_HEIGHT);
    }
    if (width < 6) return;
    if (node.tiers[node.mainTier] < node.total * 0.995) {
      let left = x;
      node.tiers.forEach((amount, each) => {
        context.fillStyle = palette.strong[each];
        context.fillRect(
          left,
          y + BOX_HEIGHT - MIX_HEIGHT,
          (width * amount) / node.total,
          MIX_HEIGHT,
        );
        left += (width * amount) / node.total;
      });
    }
    if (node.inlined > node.total / 2) {
      context.fillStyle = palette.corner;
      context.beginPath();
      context.moveTo(x, y);
      context.lineTo(x + 5, y);
      context.lineTo(x, y + 5);
      context.fill();
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {TreeNode} node
   * @param {number} x @param {number} y @param {number} width @param {boolean} isFaded
   * @param {Change} [change]
   */
  #label(context, node, x, y, width, isFaded, change) {
    const { model, palette } = this;
    this.#setItalic(context, node.inlined > node.total / 2);
    if (change) context.fillStyle = palette.ink;
    else context.fillStyle = !node.key ? palette.text : isFaded ? palette.faintText : palette.ink;

    const room = width - 2 * PADDING;
    let name = nameOfBox(model, node);
    // The end of a qualified name says most, so its start is the first to go.
    for (let scopes = 2; scopes > 0 && this.#widthOf(context, name) > room; scopes--)
      name = splitName(name, scopes)[1];
    const { self, total } = node.approximate;
    if (Math.max(self, total) >= node.total / 10) name = `~${name}`;
    const needed = this.#widthOf(context, name);
    const middle = y + BOX_HEIGHT / 2 + 0.5;
    if (needed <= room) context.fillText(name, x + PADDING, middle);
    else {
      const kept = name.slice(0, Math.max(1, Math.floor((name.length * (room - 10)) / needed)));
      context.fillText(`${kept}…`, x + PADDING, middle, room);
    }
    if (room - needed < 64) return;
    const share = change ? formatChange(change) : formatShare(node.total, model.whole);
    context.globalAlpha = 0.6;
    context.fillText(share, x + width - PADDING - this.#widthOf(context, share), middle);
    context.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {TreeNode[]} fold
   * @param {number} x @param {number} middle @param {number} width
   */
  #labelFold(context, fold, x, middle, width) {
    this.#setItalic(context, false);
    const text = `${fold.length} frames folded`;
    const needed = this.#widthOf(context, text) + 4 * PADDING;
    if (needed > width) return;
    const left = x + (width - needed) / 2;
    context.fillStyle = this.palette.panel;
    context.beginPath();
    context.roundRect(left, middle - 7, needed, 14, 7);
    context.fill();
    context.fillStyle = this.palette.faintText;
    context.fillText(text, left + 2 * PADDING, middle + 0.5);
  }

  /** Setting a font is slow. @param {CanvasRenderingContext2D} context @param {boolean} isItalic */
  #setItalic(context, isItalic) {
    if (isItalic !== this.#isItalic)
      context.font = `${isItalic ? "italic " : ""}12px ${this.palette.font}`;
    this.#isItalic = isItalic;
  }

  /** @param {CanvasRenderingContext2D} context @param {string} text */
  #widthOf(context, text) {
    let width = this.#textWidths.get(text);
    if (width === undefined) this.#textWidths.set(text, (width = context.measureText(text).width));
    return width;
  }
}
