// Building the page. Text only ever becomes text nodes, so no name can turn into markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or just the classes
 * @param {Child[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  if (typeof properties !== "string") Object.assign(made, properties);
  else if (properties) made.className = properties;
  made.append(...present(children));
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
}

/** @param {string} id of an element in page.html */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} label @param {() => void} onclick @param {Partial<HTMLButtonElement>} [more] */
export const button = (label, onclick, more) => element("button", { onclick, ...more }, label);

/** @param {number} value @param {number} lowest @param {number} highest */
export const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(highest, value));

/** @param {KeyboardEvent | MouseEvent} event */
export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/**
 * Sizes a canvas for the screen's pixels and clears it. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1])
    [canvas.width, canvas.height] = pixels;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/**
 * Follows a drag that has just begun, at most once for each frame that the browser draws.
 * @param {HTMLElement} target @param {PointerEvent} down
 * @param {(event: PointerEvent) => void} move @param {(event: PointerEvent) => void} [finish]
 */
export function followDrag(target, down, move, finish) {
  const stop = new AbortController();
  const { signal } = stop;
  target.setPointerCapture(down.pointerId);
  target.addEventListener("pointermove", move, { signal });
  target.addEventListener("pointerup", (event) => finish?.(event), { signal });
  target.addEventListener("lostpointercapture", () => stop.abort(), { signal });
}

/**
 * A list whose rows are made a batch at a time, as its end scrolls into view.
 * @template Item
 */
export class GrowingList {
  /** @type {Item[]} */
  items = [];

  /**
   * @param {HTMLElement} scroller @param {HTMLElement} parent of the rows @param {number} batch
   * @param {(item: Item) => HTMLElement} makeRow
   */
  constructor(scroller, parent, batch, makeRow) {
    this.parent = parent;
    this.batch = batch;
    this.makeRow = makeRow;
    this.observer = new IntersectionObserver(
      (entries) =>
        entries.some((entry) => entry.isIntersecting) && this.growTo(parent.children.length),
      { root: scroller, rootMargin: "200px" },
    );
  }

  /** @param {Item[]} items */
  show(items) {
    this.items = items;
    this.parent.replaceChildren();
    this.growTo(0);
  }

  /** Makes sure that an item has its row, and returns that. @param {number} index */
  growTo(index) {
    const { children } = this.parent;
    if (index >= children.length) {
      this.parent.append(
        ...this.items.slice(children.length, index + this.batch).map(this.makeRow),
      );
      this.observer.disconnect();
      if (children.length < this.items.length) this.observer.observe(children[children.length - 1]);
    }
    return children[index];
  }
}
