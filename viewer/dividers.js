// The lines between panels, which can be dragged. Each sets a size that the style sheets use.

import { byId, clamp, followDrag } from "./dom.js";

/**
 * @param {HTMLElement} divider whose id names the size
 * @param {(event: PointerEvent) => string} sizeAt
 */
function startDivider(divider, sizeAt) {
  const resize = (/** @type {PointerEvent} */ event) =>
    document.body.style.setProperty(`--${divider.id}`, sizeAt(event));
  divider.onpointerdown = (down) => {
    down.preventDefault(); // or the drag would select text
    followDrag(divider, down, resize);
  };
}

/** For a divider between the two parts of a row or column. It sets the first one's share. @param {HTMLElement} divider */
export function startSplitter(divider) {
  startDivider(divider, ({ clientX, clientY }) => {
    const parent = /** @type {HTMLElement} */ (divider.parentElement);
    const { left, top, width, height } = parent.getBoundingClientRect();
    const isRow = getComputedStyle(parent).flexDirection === "row";
    return `${clamp(isRow ? (clientX - left) / width : (clientY - top) / height, 0.1, 0.9)}`;
  });
  return divider;
}

export function startDividers() {
  startDivider(
    byId("side-width"),
    ({ clientX }) => `${clamp(innerWidth - clientX, 300, innerWidth - 300)}px`,
  );
  startDivider(byId("tracks-height"), ({ clientY }) => {
    const { top } = byId("tracks").getBoundingClientRect();
    return `${clamp(clientY - top, 0, innerHeight * 0.6)}px`;
  });
  startSplitter(byId("table-share"));
  startSplitter(byId("source-share"));
}
