// One range of the x axis that several charts share, moved by mouse, finger and keyboard.

import { h } from "./dom.js";

const STEP = 1.6;
const DEEPEST = 1e7;

export class Zoom {
  #whole;
  #redraws = [];
  #isDue = false;

  constructor(low, high) {
    this.range = this.#whole = [low, high > low ? high : low + 1];
  }

  get #span() {
    return this.range[1] - this.range[0];
  }

  #set(low, span) {
    const [first, last] = this.#whole;
    span = Math.min(Math.max(span, (last - first) / DEEPEST), last - first);
    low = Math.min(Math.max(low, first), last - span);
    this.range = [low, low + span];
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      for (const redraw of this.#redraws) redraw();
    });
  }

  magnify(factor, about = this.range[0] + this.#span / 2) {
    this.#set(about - (about - this.range[0]) / factor, this.#span / factor);
  }

  pan(by) {
    this.#set(this.range[0] + by, this.#span);
  }

  reset() {
    this.#set(-Infinity, Infinity);
  }

  /** Shows a span with as much again on each side. */
  frame(low, high, least = 0) {
    const span = Math.max(3 * (high - low), least);
    this.#set((low + high - span) / 2, span);
  }

  /** `valueAt(event)` is the x value under the pointer. */
  attach(canvas, valueAt, redraw) {
    const keys = {
      "+": () => this.magnify(STEP),
      "=": () => this.magnify(STEP),
      "-": () => this.magnify(1 / STEP),
      0: () => this.reset(),
      ArrowLeft: () => this.pan(-this.#span / 5),
      ArrowRight: () => this.pan(this.#span / 5),
    };
    this.#redraws.push(redraw);
    canvas.classList.add("zoomable");
    canvas.setAttribute("tabindex", 0);
    canvas.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    canvas.addEventListener("wheel", (event) => {
      // The plain wheel scrolls the page until the chart has been clicked.
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.magnify(STEP ** Math.max(-1, Math.min(-event.deltaY / 100, 1)), valueAt(event));
    });
    let before = null;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      before = event;
    });
    canvas.addEventListener("pointermove", (event) => {
      if (before?.pointerId !== event.pointerId) return;
      this.pan(valueAt(before) - valueAt(event));
      before = event;
    });
    canvas.addEventListener("lostpointercapture", () => (before = null));
    canvas.addEventListener("dblclick", (event) => this.magnify(STEP ** 2, valueAt(event)));
  }

  controls() {
    return h(
      "div.zoom",
      { title: "Drag or ← → to pan. Ctrl and the wheel, a double click, or + − to zoom." },
      h("button", { "aria-label": "Zoom out", onclick: () => this.magnify(1 / STEP) }, "−"),
      h("button", { "aria-label": "Zoom in", onclick: () => this.magnify(STEP) }, "+"),
      h("button", { onclick: () => this.reset() }, "Show all"),
    );
  }

  /** A button for a table's row, which brings its span into view in `timeline`. */
  shortcut(timeline, low, high, least) {
    const onclick = () => {
      this.frame(low, high, least);
      timeline.scrollIntoView({ block: "nearest" });
    };
    return h("button.small", { onclick }, "Zoom to");
  }
}
