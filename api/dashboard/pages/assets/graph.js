// @ts-check
// Pans and zooms the graph. Panning is the viewport's own scrolling, so touch and the keyboard need nothing.
import { all, on } from "./dom.js";

/** Text is hard to read below this, so a larger graph scrolls. */
const smallestFit = 0.7;

/** The scale that the user has chosen. 0 fits the graph to the viewport. */
let chosen = 0;
let shownPlace = "";

function parts() {
  const [graph] = /** @type {SVGSVGElement[]} */ (all("#graph"));
  return graph?.parentElement ? { graph, viewport: graph.parentElement, size: graph.viewBox.baseVal } : undefined;
}

/** @param {number} least */
function fitting(least) {
  const found = parts();
  return found ? Math.max(least, Math.min(1, (found.viewport.offsetWidth - 2) / found.size.width, (found.viewport.offsetHeight - 2) / found.size.height)) : 1;
}

function resize() {
  const found = parts();
  if (!found) return;
  const scale = chosen || fitting(smallestFit);
  found.graph.style.width = `${found.size.width * scale}px`;
  found.graph.style.height = `${found.size.height * scale}px`;
}

/**
 * Keeps a point of the window still: by default the viewport's middle.
 * @param {number} factor is 0 to show the whole graph.
 * @param {{clientX: number, clientY: number}} [point]
 */
function zoom(factor, point) {
  const found = parts();
  if (!found) return;
  const frame = found.viewport.getBoundingClientRect();
  const { clientX, clientY } = point ?? { clientX: frame.x + frame.width / 2, clientY: frame.y + frame.height / 2 };
  const before = found.graph.getBoundingClientRect();
  chosen = factor ? Math.min(2, Math.max(0.1, (before.width / found.size.width) * factor)) : fitting(0.1);
  resize();
  const after = found.graph.getBoundingClientRect();
  const grown = after.width / before.width;
  found.viewport.scrollBy(after.x + (clientX - before.x) * grown - clientX, after.y + (clientY - before.y) * grown - clientY);
}

/** Brings into view what the reader came for: the selected step, or else one that has failed or is running. */
function reveal() {
  const found = parts();
  const query = new URLSearchParams(location.search);
  const place = found ? `${query.get("root")} ${query.get("node")}` : "";
  if (place === shownPlace) return;
  shownPlace = place;
  const box = ["[aria-current]", ":is(.failed, .error):not(.frame)", ":is(.running, .suspended):not(.frame)", ""].flatMap((which) => all(`.box${which}`))[0];
  if (!found || !box) return;
  const [frame, at] = [found.viewport.getBoundingClientRect(), box.getBoundingClientRect()];
  if (at.left < frame.left || at.right > frame.right) found.viewport.scrollBy(at.x + at.width / 2 - frame.x - frame.width / 2, 0);
  if (at.top < frame.top || at.bottom > frame.bottom) found.viewport.scrollBy(0, at.y + at.height / 2 - frame.y - frame.height / 2);
}

on("click", "[data-zoom]", (button) => zoom(Number(button.dataset.zoom)));

/** @param {WheelEvent} event is also what a pinch on a touchpad gives. */
function wheel(event) {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 120), event);
}

let dragged = 0;
on("pointerdown", "#viewport", () => (dragged = 0));
on("pointermove", "#viewport", (viewport, event) => {
  if (event.buttons !== 1 || event.pointerType !== "mouse") return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  viewport.scrollBy(-event.movementX, -event.movementY);
});
on("dragstart", "#viewport", (_, event) => event.preventDefault());
// The end of a drag is no click on a step.
addEventListener("click", (event) => {
  if (dragged > 6 && event.detail > 0) event.preventDefault();
  dragged = 0;
}, true);

addEventListener("resize", resize);
document.addEventListener("rendered", () => {
  parts()?.viewport.addEventListener("wheel", wheel, { passive: false });
  resize();
  reveal();
});
