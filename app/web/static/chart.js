// SVG charts, drawn at the size that they are shown at.

import { fill, h, svg } from "./dom.js";
import { number } from "./format.js";

const EDGES = { left: 62, right: 14, top: 8, bottom: 40 };
const SLACK = 1e-9; // for the rounding of a quotient that should be whole
const [LETTER_WIDTH, LINE_HEIGHT] = [7, 13];
const WARNINGS = ["minor", "risky", "losing_lock"];

/** The range of the numbers in `lists`, with some air on both sides. */
export function extent(lists, air = 0.06) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of lists.flat()) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return [0, 1];
  const pad = high > low ? air * (high - low) : Math.abs(high) / 10 || 1;
  return [low - pad, high + pad];
}

/** Round values in a range, labelled: at most `most` steps of 1, 2 or 5 times a power of ten. */
function ticks([low, high], most, least = 0) {
  const rough = Math.max((high - low) / Math.max(most, 2), least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step - SLACK);
  const digits = Math.min(Math.max(0, -Math.floor(Math.log10(step) + SLACK)), 20);
  const values = Array.from(
    { length: Math.floor(high / step + SLACK) - first + 1 },
    (_, n) => (first + n) * step,
  );
  return values.map((value) => [value, number(value, digits)]);
}

function scale([low, high], from, to) {
  const toPixel = (value) => from + ((value - low) / (high - low)) * (to - from);
  return Object.assign(toPixel, {
    back: (pixel) => low + ((pixel - from) / (to - from)) * (high - low),
  });
}

/** The index of the last of the rising `values` that is at most `value`, or 0. */
export function indexAt(values, value) {
  let [low, high] = [0, values.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Each column of pixels keeps only its extremes, so no dip is lost and long logs stay quick. */
function outline(xs, ys, toX, toY, [low, high]) {
  const last = Math.min(indexAt(xs, high) + 1, xs.length - 1);
  let [d, column, top, bottom, end] = ["", null, 0, 0, 0];
  const close = () => (column == null ? "" : top < bottom ? `V${top}V${bottom}V${end}` : "h0");
  for (let i = indexAt(xs, low); i <= last; i++) {
    const x = ys[i] == null ? null : Math.round(2 * toX(xs[i])) / 2;
    const y = Math.round(10 * toY(ys[i])) / 10;
    if (x !== column) {
      d += close() + (x == null ? "" : `${column == null ? "M" : "L"}${x} ${y}`);
      [column, top, bottom] = [x, y, y];
    }
    [top, bottom, end] = [Math.min(top, y), Math.max(bottom, y), y];
  }
  return d + close();
}

/** What `draw` may make, in the units of the axes. A tone is a threat, an effect or a series. */
function marks(toX, toY, range, width, height) {
  const within = (pixel) => Math.min(Math.max(pixel, -4), width + 4);
  const texts = [];
  function rectangle(kind, x0, x1, y0, y1, tone, least) {
    if (x1 < range[0] || x0 > range[1]) return null;
    const [left, right] = [within(toX(x0)), within(toX(x1))];
    const [wide, high] = [Math.max(right - left, least), Math.max(y0 - y1, least)];
    const place = {
      x: (left + right - wide) / 2,
      y: (y0 + y1 - high) / 2,
      width: wide,
      height: high,
    };
    return svg(`rect.${kind}`, { ...place, "data-tone": tone });
  }
  return {
    /** A null in `ys` breaks the line. */
    line: (xs, ys, tone = 0, dash = 0) =>
      svg("path.line", {
        d: outline(xs, ys, toX, toY, range),
        "data-tone": tone,
        "data-dash": dash,
      }),
    dot: (x, y, tone = 0, kind = "solid") =>
      svg(`circle.dot.${kind}`, { cx: toX(x), cy: toY(y), r: 3.2, "data-tone": tone }),
    span: (x0, x1, tone) => rectangle("span", x0, x1, height, 0, tone, 1.5),
    box: (x0, x1, y0, y1, tone, kind = "box") =>
      rectangle(kind, x0, x1, toY(y0), toY(y1), tone, kind === "cell" ? 0 : 3),
    /** A picture whose edges lie at these values. */
    image: (href, x0, x1, y0, y1) =>
      svg("image", {
        href,
        preserveAspectRatio: "none",
        x: toX(x0),
        y: toY(y1),
        width: toX(x1) - toX(x0),
        height: toY(y0) - toY(y1),
      }),
    level: (y, tone) => svg("line.level", { x2: width, y1: toY(y), y2: toY(y), "data-tone": tone }),
    /** Left out where it is wider than `room`, in the units of the x axis, or meets an earlier one. */
    text(x, y, text, room = Infinity) {
      const half = (LETTER_WIDTH * text.length) / 2;
      const place = { x: Math.min(Math.max(toX(x), half), width - half), y: toY(y) };
      const meets = (other) =>
        Math.abs(other.x - place.x) < other.half + half &&
        Math.abs(other.y - place.y) < LINE_HEIGHT;
      if (toX(x + room) - toX(x) < 2 * half || texts.some(meets)) return null;
      texts.push({ ...place, half });
      return svg("text.mark", place, text);
    },
  };
}

/** Where a radio's profile has each warning begin, drawn with the mark `level`. */
export const cutLines = (level, radio) => radio?.cuts_db.map((db, n) => level(db, WARNINGS[n]));

function axes(x, y, toX, toY, range, width, height) {
  const rough = ticks(range, width / 70, x.leastStep);
  const longest = Math.max(...rough.map(([, label]) => label.length));
  const xTicks =
    x.ticks?.(range, width) ??
    (longest > 7 ? ticks(range, width / (10 * longest), x.leastStep) : rough);
  return [
    xTicks.map(([value, label]) => [
      svg("line.grid", {
        x1: toX(value),
        x2: toX(value),
        y1: y.label ? 0 : height,
        y2: height + 4,
      }),
      svg("text", { x: toX(value), y: height + 17 }, label),
    ]),
    x.label && svg("text.title", { x: width / 2, y: height + 35 }, x.label),
    y.label && [
      ticks(y.range, height / 24).map(([value, label]) => [
        svg("line.grid", { x1: -4, x2: width, y1: toY(value), y2: toY(value) }),
        svg("text.end", { x: -8, y: toY(value) + 4 }, label),
      ]),
      svg("text.title", { transform: `translate(-50 ${height / 2}) rotate(-90)` }, y.label),
    ],
  ];
}

/**
 * An axis is `{ label, range }`. With a `zoom`, that sets the x axis' range.
 * The x axis may bring its own `ticks(range, width)`, as pairs of value and label.
 * `draw(marks)` returns what to show, and `describe(x, y)` the words for a point under the pointer.
 */
export function chart({ name, height = 220, x, y, draw, describe, zoom }) {
  const edges = {
    ...EDGES,
    ...(!y.label && { left: EDGES.right }),
    ...(!x.label && { bottom: 22 }),
  };
  const canvas = svg("svg", { height, role: "img", "aria-label": name });
  const caption = describe && h("figcaption");
  const element = h("figure.chart", canvas, caption);
  const cursor = svg("line.cursor");
  let toX, toY;

  function redraw() {
    const width = element.clientWidth - edges.left - edges.right;
    const inner = height - edges.top - edges.bottom;
    if (width <= 0) return;
    const range = zoom?.range ?? x.range;
    [toX, toY] = [scale(range, 0, width), scale(y.range, inner, 0)];
    const plot = svg(
      "svg",
      { width, height: inner },
      draw(marks(toX, toY, range, width, inner)),
      cursor,
    );
    const frame = y.label && svg("path.frame", { d: `M0 0V${inner}H${width}` });
    const origin = { transform: `translate(${edges.left} ${edges.top})` };
    fill(canvas, svg("g", origin, axes(x, y, toX, toY, range, width, inner), plot, frame));
  }

  function pointed(event) {
    const { left, top } = canvas.getBoundingClientRect();
    return [toX.back(event.clientX - left - edges.left), toY.back(event.clientY - top - edges.top)];
  }

  function point(event) {
    const [atX, atY] = pointed(event);
    const [low, high] = zoom?.range ?? x.range;
    const isInside = event.type !== "pointerleave" && atX >= low && atX <= high;
    caption.textContent = (isInside && describe(atX, atY)) || "";
    const place = { x1: toX(atX), x2: toX(atX), y2: isInside ? height : 0 };
    for (const attribute of Object.entries(place)) cursor.setAttribute(...attribute);
  }

  if (describe) {
    for (const type of ["pointerdown", "pointermove", "pointerleave"]) {
      canvas.addEventListener(type, (event) => {
        // A finger leaves as it lifts, and its reading should stay.
        if (toX && !(type === "pointerleave" && event.pointerType === "touch")) point(event);
      });
    }
  }
  zoom?.attach(canvas, (event) => pointed(event)[0], redraw);
  new ResizeObserver(redraw).observe(element);
  return Object.assign(element, { redraw });
}
