// The call tree behind the flame graph, from the outermost frames down or inverted. A node's
// children are worked out when first asked for: most of a large tree is too narrow to be drawn.

import { frameKey, framesOf, framesOfAny, functionOf, outermost } from "./frames.js";
import { Tier, isGuest } from "./profile.js";
import { Tally, largestFirst } from "./tally.js";

/** @import { Weighed } from "./tally.js" */
/**
 * @typedef {object} Shape
 * @property {boolean} isInverted
 * @property {boolean} foldsChains
 * @property {boolean} isWaiting whether all that is counted is waiting
 * @property {number} focus a key whose calls are merged into the root, or 0
 * @property {Uint8Array} [found] by function, those whose calls are merged below the root
 */

// Most programs reach their work through a long chain of calls that each pass nearly everything on.
// The middle of such a chain is folded into slivers, so that the work is on the first screen.
const CHAIN = { leastShare: 0.1, passedOn: 0.9, keptAtEnd: 3, fewestFolded: 7, foldedPerRow: 10 };

// The innermost functions of a large program are all too narrow for a label. While the hottest few
// have less than this share, they alone fill the width at first.
const FLAT = { hottest: 8, share: 0.5 };

export class TreeNode extends Tally {
  /** Where it begins, in the unit of totals. */
  start = 0;
  depth = 0;
  /** In rows. */
  top = 0;
  height = 1;
  /** Whether the chain that it is in has been looked at. */
  isMeasured = false;
  /** @type {TreeNode[] | null} in the last sliver of a fold, all of them */
  fold = null;
  /** @type {number[]} the frames that it merges */
  members = [];
  /** @type {number[]} in an inverted tree, the frame from which each member was reached */
  origins = [];
  /** @type {TreeNode[] | null} */
  children = null;

  /** @param {number} key @param {TreeNode | null} parent */
  constructor(key, parent) {
    super(key);
    this.parent = parent;
    if (parent) this.depth = parent.depth + 1;
  }

  /** The keys that lead from the root to it. */
  get path() {
    const keys = [];
    for (let node = /** @type {TreeNode} */ (this); node.parent; node = node.parent)
      keys.push(node.key);
    return keys.reverse();
  }
}

export class CallTree {
  /** @param {Weighed} weighed @param {Shape} shape */
  constructor(weighed, shape) {
    const { frames } = weighed;
    const { isInverted, focus, found } = shape;
    this.weighed = weighed;
    this.shape = shape;
    this.root = new TreeNode(focus, null);
    /** An inverted tree carries what was spent in its first frames, or under the chosen ones. */
    this.carried = /** @type {"self" | "total"} */ (
      isInverted && !focus && !found ? "self" : "total"
    );
    const chosen = focus ? framesOf(frames, focus) : found ? framesOfAny(frames, found) : [0];
    for (const frame of outermost(frames, chosen)) {
      this.root.add(weighed, frame);
      this.root.members.push(frame);
    }
    this.root.origins = this.root.members;
    this.foldsChains = shape.foldsChains && !isInverted;
  }

  /** How much of the root to show, from its start, for the first row's names to be read. */
  get readableTotal() {
    const { root, shape } = this;
    if (root.key || !(shape.isInverted || shape.found)) return root.total;
    const hottest = this.childrenOf(root).slice(0, FLAT.hottest);
    const total = hottest.reduce((sum, child) => sum + child.total, 0);
    return total && total < root.total * FLAT.share ? total : root.total;
  }

  /** @param {TreeNode} node @param {(frame: number, origin: number) => void} visit */
  #visitNextFrames(node, visit) {
    const { count, parent, end } = this.weighed.frames;
    if (!node.key && this.shape.found) {
      for (const frame of node.members) visit(frame, frame);
    } else if (!this.shape.isInverted) {
      for (const frame of node.members) {
        for (let child = frame + 1; child < end[frame]; child = end[child]) visit(child, child);
      }
    } else if (node.key) {
      node.members.forEach((frame, i) => parent[frame] && visit(parent[frame], node.origins[i]));
    } else {
      for (let frame = 1; frame < count; frame++) visit(frame, frame);
    }
  }

  /** Widest first. @param {TreeNode} node */
  childrenOf(node) {
    if (this.foldsChains && !node.isMeasured && node.total >= this.root.total * CHAIN.leastShare)
      this.#foldChain(node);
    return this.#expand(node);
  }

  /** @param {TreeNode} head */
  #foldChain(head) {
    const chain = [head];
    for (
      let next;
      (next = this.#expand(chain[chain.length - 1])[0])?.total >= head.total * CHAIN.passedOn;
    )
      chain.push(next);
    for (const folded of this.#foldableRuns(chain)) {
      if (folded.length < CHAIN.fewestFolded) continue;
      const rows = Math.ceil(folded.length / CHAIN.foldedPerRow);
      for (const node of folded) node.height = rows / folded.length;
      folded[folded.length - 1].fold = folded;
    }
    for (const node of chain) {
      node.isMeasured = true;
      for (const child of this.#expand(node)) child.top = node.top + node.height;
    }
  }

  /** The stretches of a chain that say little. @param {TreeNode[]} chain */
  #foldableRuns(chain) {
    const { profile } = this.weighed;
    const { isWaiting, found } = this.shape;
    const [head] = chain;
    const kernel = chain.findLastIndex(({ mainTier }) => mainTier !== Tier.KERNEL) + 1;
    // The last function of the guest language is the user's own way into the rest, so it stays.
    const guest = chain.findLast(({ key, mainTier }) =>
      isGuest(profile, functionOf(key), mainTier),
    );
    /** @param {TreeNode} node @param {number} at */
    const isKept = (node, at) =>
      at < (head.key ? 1 : 2) ||
      at >= chain.length - CHAIN.keptAtEnd ||
      (at < kernel && at >= kernel - CHAIN.keptAtEnd) ||
      // A wait is one chain from the root to the kernel, and any frame of it may be the reason.
      (at < kernel && (isWaiting || (!profile.comparison && node.part.total > node.total / 2))) ||
      node === guest ||
      found?.[functionOf(node.key)];
    /** @type {TreeNode[][]} */
    const runs = [[]];
    chain.forEach((node, at) =>
      isKept(node, at) ? runs.push([]) : runs[runs.length - 1].push(node),
    );
    return runs;
  }

  /** @param {TreeNode} node */
  #expand(node) {
    if (node.children) return node.children;
    const { frames, weights, tiersApart } = this.weighed;
    const amounts = weights[this.carried];
    const part = weights.part?.[this.carried];
    /** @type {Map<number, TreeNode>} */
    const byKey = new Map();
    this.#visitNextFrames(node, (frame, origin) => {
      if (!amounts[origin]) return;
      const key = frameKey(frames, frame, tiersApart);
      let child = byKey.get(key);
      if (!child) byKey.set(key, (child = new TreeNode(key, node)));
      child.count(frames, frame, amounts[origin], part?.[origin] ?? 0);
      if (frame === origin) child.countSelf(this.weighed, frame);
      child.members.push(frame);
      if (this.shape.isInverted) child.origins.push(origin);
    });
    node.children = [...byKey.values()].sort(largestFirst);
    let start = node.start;
    for (const child of node.children) {
      child.start = start;
      child.top = node.top + node.height;
      start += child.total;
    }
    return node.children;
  }

  /** The node at the end of a path, or the last one on it that exists. @param {number[]} path */
  follow(path) {
    let node = this.root;
    for (const key of path) {
      const child = this.childrenOf(node).find((candidate) => candidate.key === key);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /** The node at a position and row. @param {number} position @param {number} row */
  nodeAt(position, row) {
    /** @type {TreeNode | undefined} */
    let node = this.root;
    while (node && node.top + node.height <= row) {
      node = this.childrenOf(node).find(
        ({ start, total }) => position >= start && position < start + total,
      );
    }
    return node;
  }
}
