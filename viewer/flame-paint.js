// Draws a call tree as rows of boxes.

import { formatShare } from "./format.js";
import { covers, functionOf } from "./frames.js";
import { Tier } from "./profile.js";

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
const NARROWEST_LABEL = 26;
const PADDING = 4;
const MIX_HEIGHT = 3;

/**
 * Visits the nodes that can be seen, down to a depth, and each run of those too narrow for a box.
 * Stacks can be too deep for recursion.
 * @param {CallTree} tree @param {Viewport} view @param {number} deepest
 * @param {(node: TreeNode, left: number, right: number) => void} visit
 * @param {(first: TreeNode, left: number, right: number) => void} [visitRest]
 */
export function visitVisible(tree, { start, length, width }, deepest, visit, visitRest) {
  const scale = width / length;
  const leftOf = (/** @type {TreeNode} */ node) => Math.max(0, (node.start - start) * scale);
  const rightOf = (/** @type {TreeNode} */ node) => Math.min(width, (node.start + node.total - start) * scale);
  const pending = [tree.root];
  for (let node; (node = pending.pop()); ) {
    visit(node, leftOf(node), rightOf(node));
    if (node.depth >= deepest) continue;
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
    const found = model.found();
    const firstRow = Math.floor(view.top / ROW_HEIGHT);
    const lastRow = Math.floor((view.top + view.height) / ROW_HEIGHT);
    const topOf = (/** @type {TreeNode} */ node) => node.depth * ROW_HEIGHT - view.top;
    context.textBaseline = "middle";
    context.font = `12px ${palette.font}`;
    this.#isItalic = false;

    /** @type {Parameters<typeof visitVisible>[3]} */
    const paintNode = (node, left, right) => {
      if (node.depth < firstRow) return;
      const isFaded = found ? !found[functionOf(node.key)] : node.depth < zoomDepth;
      const x = Math.round(left);
      const room = Math.round(right) - x;
      const width = room > 2 ? room - 1 : room;
      this.#box(context, node, x, topOf(node), width, isFaded);
      if (width >= NARROWEST_LABEL) this.#label(context, node, x, topOf(node), width, isFaded);
      if (covers(model.state.selected, node.key) && node.key) {
        context.strokeStyle = palette.text;
        context.lineWidth = 1.5;
        context.strokeRect(x + 0.75, topOf(node) + 0.75, Math.max(width - 1.5, 0.5), BOX_HEIGHT - 1.5);
      }
    };
    visitVisible(tree, view, lastRow, paintNode, (first, left, right) => {
      if (right - left < 0.5 || first.depth < firstRow) return;
      context.fillStyle = palette.other;
      context.fillRect(Math.round(left), topOf(first), Math.max(1, Math.round(right - left) - 1), BOX_HEIGHT);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {TreeNode} node
   * @param {number} x @param {number} y @param {number} width @param {boolean} isFaded
   */
  #box(context, node, x, y, width, isFaded) {
    const { palette } = this;
    const tier = node.mainTier;
    if (!node.key) context.fillStyle = palette.other;
    else if (isFaded) context.fillStyle = palette.faded[tier];
    else if (tier === Tier.MARK) context.fillStyle = palette.mark;
    else context.fillStyle = palette.shades[tier][functionOf(node.key) % palette.shades[tier].length];
    context.fillRect(x, y, width, BOX_HEIGHT);
    if (isFaded || !node.key) return;

    if (node.waiting) {
      const waitingWidth = (width * node.waiting) / node.total;
      context.fillStyle = palette.waitingOver;
      context.fillRect(x + width - waitingWidth, y, waitingWidth, BOX_HEIGHT);
    }
    if (width < 6) return;
    if (node.tiers[tier] < node.total * 0.995) {
      let left = x;
      node.tiers.forEach((amount, each) => {
        context.fillStyle = palette.strong[each];
        context.fillRect(left, y + BOX_HEIGHT - MIX_HEIGHT, (width * amount) / node.total, MIX_HEIGHT);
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
   */
  #label(context, node, x, y, width, isFaded) {
    const { model, palette } = this;
    const isItalic = node.inlined > node.total / 2;
    if (isItalic !== this.#isItalic) context.font = `${isItalic ? "italic " : ""}12px ${palette.font}`;
    this.#isItalic = isItalic;
    context.fillStyle = !node.key ? palette.text : isFaded ? palette.faintText : palette.ink;

    const name = node.key ? model.nameOf(node.key).slice(0, 400) : "all";
    const room = width - 2 * PADDING;
    const needed = this.#widthOf(context, name);
    const middle = y + BOX_HEIGHT / 2 + 0.5;
    if (needed <= room) context.fillText(name, x + PADDING, middle);
    else {
      const kept = name.slice(0, Math.max(1, Math.floor((name.length * (room - 10)) / needed)));
      context.fillText(`${kept}…`, x + PADDING, middle, room);
    }
    if (room - needed < 64) return;
    const share = formatShare(node.total, model.whole);
    context.globalAlpha = 0.6;
    context.fillText(share, x + width - PADDING - this.#widthOf(context, share), middle);
    context.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} context @param {string} text */
  #widthOf(context, text) {
    let width = this.#textWidths.get(text);
    if (width === undefined) this.#textWidths.set(text, (width = context.measureText(text).width));
    return width;
  }
}
