// Turns clicks, taps and drags on the text into the indices of words.
const DRAG_PX = 6;
const REACH_PX = 12; // a tap this near to a word counts

/** Calls `on.tap(index, event)`, `on.drag(from, to)` while a drag lasts, and `on.drop(from, to)` or `on.cancel()`. */
export function watchPointer(text, on) {
  let start = null; // where a press began, in the page's coordinates
  let dragged = false;
  const words = () => [...text.querySelectorAll(".word")];

  // The words from the press to the pointer. A drag that starts or ends on a space leaves out the word beyond it.
  function covered(event) {
    const pieces = [...text.querySelectorAll("span:not(:empty)")];
    const [from, to] = [start, event].map((point) => pieces.indexOf(nearest(pieces, point).node));
    const inside = new Set(pieces.slice(Math.min(from, to), Math.max(from, to) + 1));
    const indices = words().flatMap((word, index) => (inside.has(word) ? [index] : []));
    if (!indices.length) return null;
    return from <= to ? [indices[0], indices.at(-1)] : [indices.at(-1), indices[0]];
  }

  text.addEventListener("pointerdown", (event) => {
    dragged = false;
    if (event.isPrimary && event.button === 0 && words().length) start = { pageX: event.pageX, pageY: event.pageY };
  });
  // These listen on the document, since a drag often ends outside the text.
  document.addEventListener("pointermove", (event) => {
    if (!start || !event.isPrimary) return;
    dragged ||= Math.hypot(event.pageX - start.pageX, event.pageY - start.pageY) > DRAG_PX;
    const range = dragged && covered(event);
    if (range) on.drag(...range);
  });
  document.addEventListener("pointerup", (event) => {
    if (start && dragged) {
      const range = covered(event);
      if (!range) on.cancel();
      else if (range[0] === range[1]) on.tap(range[0], event);
      else on.drop(...range);
    }
    start = null;
  });
  document.addEventListener("pointercancel", () => { // the finger is scrolling the page
    if (start && dragged) on.cancel();
    start = null;
  });
  text.addEventListener("click", (event) => {
    const all = words();
    const { node, distance } = all.includes(event.target) ? { node: event.target, distance: 0 } : nearest(all, event);
    if (!dragged && distance <= REACH_PX) on.tap(all.indexOf(node), event);
  });
}

// The node nearest to a point, on the nearest line.
function nearest(nodes, { pageX, pageY }) {
  const [x, y] = [pageX - scrollX, pageY - scrollY];
  let best = { dx: Infinity, dy: Infinity };
  for (const node of nodes) {
    for (const box of node.getClientRects()) {
      const dx = Math.max(box.left - x, x - box.right, 0);
      const dy = Math.max(box.top - y, y - box.bottom, 0);
      const sameLine = Math.abs(dy - best.dy) < box.height / 4; // fonts of one line differ a little in height
      if (sameLine ? dx < best.dx : dy < best.dy) best = { node, dx, dy };
    }
  }
  return { node: best.node, distance: Math.hypot(best.dx, best.dy) };
}
