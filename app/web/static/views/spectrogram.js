// A spectrogram that zooms in time, with a survey's emitters and a scan's events outlined on it.

import { path, withQuery } from "../api.js";
import { chart, extent } from "../chart.js";
import { h } from "../dom.js";
import { figures, margin, number, prefixFor, si, word } from "../format.js";
import { notes, table, threatBadge, threatLegend } from "../widgets.js";
import { Zoom } from "../zoom.js";

const SETTLE_MS = 150;
const MOST_DETAIL_SAMPLES = 8e6; // the service draws a longer stretch from a part of its samples
const WHY_UNKNOWN =
  "A threat is unknown where the model has no margin to judge by: it lacks your link's lock-loss " +
  "SNR, has not learned that kind of interferer, or cannot see your link beside it.";

const kindOf = (name) => word("interference", name);

/** Sweeps show no kind. */
export const emitterName = ({ emitters, source }, emitter) =>
  `${emitters.indexOf(emitter) + 1}${source === "sweeps" ? "" : `. ${kindOf(emitter.kind)}`}`;

/** The factor and unit of a frequency axis: a radio frequency reads best in MHz. */
export function frequencyUnit(lowHz, highHz) {
  const [size, prefix] = prefixFor(Math.min(Math.max(-lowHz, highHz), 1e6));
  return [size, `${prefix}Hz`];
}

/** `capture`, `survey` and `events` may each be missing. It returns the card and a row's button. */
export function spectrogramCard(capture, survey, events = []) {
  const isSwept = survey?.source === "sweeps";
  const length = isSwept ? survey.sweep_count : (survey ?? capture).duration_s;
  const [unitS, timePrefix] = length < 1 ? prefixFor(length) : [1, ""];
  const timeUnit = isSwept ? "" : `${timePrefix}s`;
  const isReal = capture?.datatype.startsWith("r");
  const edgeHz = capture?.sample_rate_hz / 2;
  const [lowHz, highHz] = survey ? [survey.low_hz, survey.high_hz] : [isReal ? 0 : -edgeHz, edgeHz];
  const centreHz = capture ? highHz - edgeHz : 0;
  const [unitHz, unit] = frequencyUnit(lowHz, highHz);
  const zoom = new Zoom(0, length / unitS);
  const times = (span) => [span.start_s / unitS, span.end_s / unitS];
  const worst = (event) => margin(event.worst_margin_db, event.margin_is_lower_bound);

  const found = (survey?.emitters ?? []).flatMap((emitter) => {
    const half = emitter.bandwidth_hz / 2;
    const band = { low_hz: emitter.centre_hz - half, high_hz: emitter.centre_hz + half };
    const bursts = isSwept ? [{ start_s: 0, end_s: length, ...band }] : emitter.bursts;
    const power = number(emitter.power_db, 1, survey.level_unit);
    const label = emitterName(survey, emitter);
    return bursts.map((b) => ({
      ...b,
      label,
      about: [`Emitter ${label}`, power],
      kind: "outline",
    }));
  });
  const boxes = found.concat(
    events.map((event) => ({
      ...event,
      low_hz: centreHz + (event.low_offset_hz ?? -edgeHz),
      high_hz: centreHz + (event.high_offset_hz ?? edgeHz),
      label: survey ? "" : kindOf(event.interference),
      about: [kindOf(event.interference), word("threats", event.threat), worst(event)],
      kind: "box",
    })),
  );
  const padHz = (highHz - lowHz) / 120;

  function describe(time, frequency) {
    const [atS, atHz] = [time * unitS, frequency * unitHz];
    const isUnder = (b) =>
      b.start_s <= atS && atS <= b.end_s && b.low_hz - padHz <= atHz && atHz <= b.high_hz + padHz;
    const about = boxes.findLast(isUnder)?.about ?? [];
    return [figures(time, 6, timeUnit), figures(frequency, 7, unit), ...about].join(" · ");
  }

  const route = capture && path`/v1/captures/${capture.id}/spectrogram.png`;
  const whole = survey ? path`/v1/surveys/${survey.id}/files/spectrogram.png` : route;
  let detail, timer;

  /** Once the view has settled, a sharper picture of it goes over the whole one. */
  function sharpen() {
    clearTimeout(timer);
    const range = zoom.range;
    const [start_s, end_s] = range.map((time) => time * unitS);
    const samples = (end_s - start_s) * capture?.sample_rate_hz;
    const isWanted =
      samples >= 2 && samples < MOST_DETAIL_SAMPLES && end_s - start_s < 0.9 * length;
    if (!isWanted || detail?.range === range) return;
    timer = setTimeout(() => {
      const href = withQuery(route, { start_s, end_s });
      const onload = () => {
        detail = { href, range };
        plot.redraw();
      };
      Object.assign(new Image(), { onload, src: href });
    }, SETTLE_MS);
  }

  const scored = events.filter((event) => event.worst_margin_db != null);
  const timeLabel = isSwept ? "Sweep" : `Time (${timeUnit})`;
  const range = [lowHz / unitHz, highHz / unitHz];
  const plot = chart({
    name: "The spectrogram, with each signal outlined",
    height: 400,
    zoom,
    describe,
    x: { label: !scored.length && timeLabel, leastStep: isSwept ? 1 : 0 },
    y: { label: `${survey?.is_tuned ? "Frequency" : "Offset from centre"} (${unit})`, range },
    draw({ box, image, text }) {
      sharpen();
      const [first, last] = zoom.range;
      const shown = boxes.filter((b) => times(b)[1] >= first && times(b)[0] <= last);
      const top = (b) => (b.high_hz + padHz) / unitHz;
      const named = new Set();
      // The first box of each name has it. The others have it where it fits.
      function caption(b) {
        const [left, right] = times(b).map((time) => Math.min(Math.max(time, first), last));
        const height = Math.min(top(b) + padHz / unitHz, range[1] - (4 * padHz) / unitHz);
        const mark = text(
          (left + right) / 2,
          height,
          b.label,
          named.has(b.label) ? right - left : Infinity,
        );
        if (mark) named.add(b.label);
        return mark;
      }
      return [
        image(whole, 0, length / unitS, ...range),
        detail && image(detail.href, ...detail.range, ...range),
        shown.map((b) => box(...times(b), (b.low_hz - padHz) / unitHz, top(b), b.threat, b.kind)),
        shown.filter((b) => b.label).map(caption),
      ];
    },
  });
  plot.classList.add("spectrogram");
  const margins =
    scored.length > 0 &&
    chart({
      name: "The worst margin of each event",
      height: 170,
      zoom,
      x: { label: timeLabel },
      y: {
        label: "Worst margin (dB)",
        range: extent([[0, 6], scored.map((event) => event.worst_margin_db)], 0.1),
      },
      draw: ({ box }) =>
        scored.map((e) =>
          box(...times(e), e.worst_margin_db, e.worst_margin_db, e.threat, "needle"),
        ),
    });
  const keys = threatLegend(events);
  const header = h("header", h("h2", "Spectrogram"), keys, zoom.controls());
  const element = h("section.card.timeline", header, plot, margins);
  const zoomTo = (span) => zoom.shortcut(element, ...times(span));

  const ofBand =
    (measure) =>
    ({ low_offset_hz: low, high_offset_hz: high }) =>
      low == null ? null : si(measure(low, high), "Hz", 3);
  const columns = [
    ["From", (event) => number(event.start_s / unitS, 4, timeUnit), "figure"],
    ["Length", (event) => si(event.end_s - event.start_s, "s", 3), "figure"],
    ["Interference", (event) => kindOf(event.interference)],
    ["Offset", ofBand((low, high) => (low + high) / 2), "figure"],
    ["Width", ofBand((low, high) => high - low), "figure"],
    ["Power", (event) => number(event.power_db, 1, "dBFS"), "figure"],
    ["Threat", (event) => threatBadge(event.threat)],
    ["Worst margin", worst, "figure"],
    ["", zoomTo, "figure"],
  ];
  const why = events.some((event) => event.threat === "unknown") && notes([WHY_UNKNOWN]);
  return { element, zoomTo, eventsView: [table(columns, events), why] };
}
