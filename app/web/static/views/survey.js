// What a survey found: the verdict, the spectrum against its reference, channels and emitters.

import { path } from "../api.js";
import { chart, extent, indexAt } from "../chart.js";
import { h } from "../dom.js";
import { decibels, figures, number, percent, si } from "../format.js";
import { badge, card, download, legend, link, notes, readouts, table } from "../widgets.js";
import { Zoom } from "../zoom.js";
import { emitterName, frequencyUnit } from "./spectrogram.js";

const ROWS_FIRST = 16;
const RANKING = "Between channels of like power, quieter neighbours decide.";

export const frequency = (hz) =>
  Math.abs(hz) < 1e6 ? si(hz, "Hz", 5) : figures(Math.round(hz / 100) / 1e4, 9, "MHz");

const level = (survey, db) => number(db, 1, survey.level_unit);

const exported = (survey, name, label) =>
  download(path`/v1/surveys/${survey.id}/files/${name}`, label);

export function verdictCard(survey, shownNotes) {
  const { change } = survey;
  const best = survey.channels.find((channel) => channel.rank === 1);
  const usable = survey.channels.filter((channel) => channel.is_usable);
  const spacing = change?.spur_spacing_hz && `${si(change.spur_spacing_hz, "Hz")} apart`;
  const items = readouts(
    survey.usable_pct == null
      ? ["Best channel", frequency(best.centre_hz), `Channel ${best.number}`]
      : [
          "Usable channels",
          percent(survey.usable_pct),
          `${usable.length} of ${survey.channels.length}`,
        ],
    [
      "Noise floor",
      level(survey, survey.noise_floor_db),
      `in ${si(survey.noise_bandwidth_hz, "Hz")}`,
    ],
    ["Emitters", number(survey.emitter_count)],
    change && [
      "Rise of the floor",
      decibels(change.noise_rise_db),
      `Costs ${percent(change.range_loss_pct)} of the range`,
    ],
    change && ["New spurs", number(change.new_spurs_hz.length), spacing],
  );
  return card(null, items, notes(survey.notes.filter((note) => !shownNotes.includes(note))));
}

export function spectrumCard(survey, { centres_hz, power_db, reference_db, bin_hz }) {
  const [unitHz, unit] = frequencyUnit(survey.low_hz, survey.high_hz);
  const xs = centres_hz.map((hz) => hz / unitHz);
  const zoom = new Zoom(survey.low_hz / unitHz, survey.high_hz / unitHz);
  const { change } = survey;
  const best = survey.channels.find((channel) => channel.rank === 1);
  const [low, high] = extent([power_db, reference_db ?? [], change?.new_spurs_db ?? []]);
  const plot = chart({
    name: "The spectrum",
    height: 260,
    zoom,
    x: { label: `${survey.is_tuned ? "Frequency" : "Offset from centre"} (${unit})` },
    y: {
      label: `${survey.level_unit} in ${si(bin_hz, "Hz", 3)}`,
      range: [Math.max(low, high - 90), high],
    },
    describe(x) {
      const i = indexAt(xs, x);
      const then = reference_db ? [`reference ${level(survey, reference_db[i])}`] : [];
      return [frequency(centres_hz[i]), level(survey, power_db[i]), ...then].join(" · ");
    },
    draw: ({ line, span, dot }) => [
      span(...[-0.5, 0.5].map((n) => (best.centre_hz + n * best.width_hz) / unitHz), "stable"),
      reference_db && line(xs, reference_db, 6),
      line(xs, power_db, 0),
      change?.new_spurs_hz.map((hz, n) => dot(hz / unitHz, change.new_spurs_db[n], 1)),
    ],
  });
  const keys = legend([
    change && [0, "This survey"],
    change && [6, link(path`#/surveys/${change.reference_id}`, "Reference")],
    change && [1, "New spur"],
    ["stable", "Best channel"],
  ]);
  return h("section.card.timeline", h("header", h("h2", "Spectrum"), keys, zoom.controls()), plot);
}

export function channelsCard(survey) {
  function use({ is_usable, busy_pct }) {
    if (!is_usable) return badge("risky", "Occupied");
    return busy_pct == null ? badge("unknown", "Idle when swept") : badge("stable", "Usable");
  }
  const columns = [
    ["Rank", (c) => number(c.rank), "figure"],
    ["Channel", (c) => number(c.number), "figure"],
    ["Centre", (c) => frequency(c.centre_hz), "figure"],
    ["Busy", (c) => percent(c.busy_pct), "figure"],
    ["Power", (c) => level(survey, c.power_db), "figure"],
    ["Floor rise", (c) => decibels(c.noise_rise_db), "figure"],
    ["Range lost", (c) => percent(c.range_loss_pct), "figure"],
    ["Verdict", use],
  ];
  const title = h("h2", "Channels, from the best down");
  const header = h("header", title, exported(survey, "channels.csv", "Channels as CSV"));
  const ranked = survey.channels.toSorted((a, b) => a.rank - b.rank);
  const about = `${survey.plan_title}, each ${si(ranked[0].width_hz, "Hz")} wide. ${RANKING}`;
  return card(null, header, h("p.muted", about), table(columns, ranked, { first: ROWS_FIRST }));
}

export function emittersCard(survey, zoomTo) {
  const hasSamples = survey.source === "samples";
  const columns = [
    ["Emitter", (e) => emitterName(survey, e)],
    ["Centre", (e) => frequency(e.centre_hz), "figure"],
    ["Width", (e) => si(e.bandwidth_hz, "Hz", 3), "figure"],
    ["Power", (e) => level(survey, e.power_db), "figure"],
    ["On", (e) => percent(e.on_pct), "figure"],
    survey.sweep_count !== 1 && ["Bursts", (e) => number(e.burst_count), "figure"],
    ["Hops on", (e) => (e.is_hopping ? `${e.channels_hz.length} channels` : null)],
    hasSamples && ["", (e) => zoomTo(e.bursts[0]), "figure"],
  ];
  const annotations = hasSamples && exported(survey, "emitters.sigmf-meta", "Emitters as SigMF");
  const none = h("p.muted", "Nothing stood out from the noise.");
  return card(
    null,
    h("header", h("h2", "Emitters"), annotations),
    survey.emitters.length ? table(columns, survey.emitters, { first: ROWS_FIRST }) : none,
  );
}
