// One assessment, as Assess and History show it.

import { get, path } from "../api.js";
import { chart, extent } from "../chart.js";
import { h } from "../dom.js";
import {
  decibels,
  figures,
  margin,
  moment,
  number,
  percent,
  prefixFor,
  si,
  word,
} from "../format.js";
import {
  bars,
  card,
  facts,
  link,
  notes,
  pair,
  picture,
  readouts,
  table,
  threatBadge,
} from "../widgets.js";

const BANDS = ["losing_lock", "risky", "minor", "stable"];

/** `cutsDb` are the model's own: where stable, minor and risky end. */
function gauge(answer, cutsDb) {
  const [lowDb, highDb] = answer.margin_interval_db;
  const range = [Math.min(-2, Math.floor(lowDb - 1)), Math.max(10, Math.ceil(highDb + 2))];
  const edges = [range[0], ...(cutsDb ?? []).toReversed(), range[1]];
  const reach = answer.margin_is_lower_bound ? range[1] : highDb;
  return chart({
    name: `Margin ${decibels(answer.margin_db)}, 90% interval ${number([lowDb, highDb], 1, "dB")}`,
    height: 112,
    x: { label: "Margin to lock loss (dB)", range },
    y: { range: [0, 1] },
    draw: ({ box, text }) => [
      edges
        .slice(1)
        .map((end, n) => [
          box(edges[n], end, 0, 0.2, cutsDb ? BANDS[n] : "untested", "cell"),
          cutsDb && text((edges[n] + end) / 2, 0.84, word("threats", BANDS[n]), end - edges[n]),
        ]),
      box(lowDb, reach, 0.3, 0.62, 0),
      box(answer.margin_db, answer.margin_db, 0, 0.76, 7, "needle"),
    ],
  });
}

/** A model that weighs no other type states no probability. */
function likeliest({ probabilities }) {
  const shares = Object.entries(probabilities).sort(([, a], [, b]) => b - a);
  return shares.length > 1 ? shares : [];
}

function verdict(answer, cutsDb) {
  const hasMargin = answer.margin_db != null;
  const [, share] = likeliest(answer).find(([name]) => name === answer.interference) ?? [];
  const likelihood = share != null && `${number(share, 0, "%")} probability`;
  const interval =
    hasMargin &&
    `90% interval ${number(answer.margin_interval_db[0], 1)} to ${decibels(answer.margin_interval_db[1])}`;
  return h(
    "section.card",
    { "aria-label": "Verdict" },
    readouts(
      ["Threat", threatBadge(answer.threat)],
      ["Interference", word("interference", answer.interference), likelihood],
      [
        "Margin to lock loss",
        margin(answer.margin_db, answer.margin_is_lower_bound),
        interval || "No figure",
      ],
      answer.packet_loss_pct != null && ["Packet loss", percent(answer.packet_loss_pct)],
    ),
    hasMargin && gauge(answer, cutsDb),
    notes(answer.notes),
  );
}

const INTERFERER_COLUMNS = [
  ["Type", ({ kind }) => word("interference", kind)],
  ["Offset", ({ offset_hz }) => si(offset_hz, "Hz"), "figure"],
  ["Bandwidth", ({ bandwidth_hz }) => si(bandwidth_hz, "Hz", 3), "figure"],
  ["JSR", ({ jsr_db }) => decibels(jsr_db), "figure"],
];

function lossChart(channels) {
  const offsets = channels.map((channel) => channel.offset_hz).sort((a, b) => a - b);
  const [unitHz, prefix] = prefixFor(Math.max(...offsets.map(Math.abs)));
  const halfHz = 0.35 * Math.min(...offsets.slice(1).map((hz, n) => hz - offsets[n]));
  const edges = ({ offset_hz: hz }) => [(hz - halfHz) / unitHz, (hz + halfHz) / unitHz];
  return chart({
    name: "The expected loss of packets on each channel",
    height: 280,
    x: { label: `Offset from centre (${prefix}Hz)`, range: extent(channels.map(edges), 0.02) },
    y: { label: "Packets lost (%)", range: [0, 100] },
    draw: ({ box }) =>
      channels.map((one) => [
        box(...edges(one), 0, 100, "untested", "cell"),
        box(...edges(one), 0, one.packet_loss_pct, 1, "cell"),
      ]),
    describe(x) {
      const one = channels.find(({ offset_hz }) => Math.abs(x * unitHz - offset_hz) <= halfHz);
      return one && `${si(one.offset_hz, "Hz")} · ${percent(one.packet_loss_pct)} lost`;
    },
  });
}

function measurements({ interferer, inputs, ...answer }) {
  function against(name, format) {
    const [now, quiet] = [format(inputs[name]), inputs[`baseline_${name}`]];
    return quiet == null ? now : `${now} (quiet: ${format(quiet)})`;
  }
  const rateSource = answer.sample_rate_source === "file" ? "from the file" : "as given";
  const measured = facts([
    ["Offset from centre", si(interferer?.offset_hz, "Hz")],
    ["Bandwidth", si(interferer?.bandwidth_hz, "Hz", 3)],
    ["Jamming-to-signal ratio", decibels(interferer?.jsr_db)],
    ["Duty cycle", number(interferer?.duty_cycle, 0, "%")],
    [
      "Worst window",
      answer.window_count > 1 &&
        `One of ${number(answer.window_count)}, at ${si(answer.window_start_s, "s")}`,
    ],
  ]);
  const given = facts([
    ["File", inputs.filename],
    [
      "Samples",
      answer.sample_rate_hz &&
        `${number(inputs.sample_count)} at ${si(answer.sample_rate_hz, "S/s", 7)}, ${rateSource}`,
    ],
    ["SNR", against("snr_db", decibels)],
    ["AGC", against("agc", figures)],
    ["BER", against("ber", figures)],
    ["Packets received", against("quality_pct", percent)],
    ["RSSI", against("rssi_dbm", (value) => number(value, 0, "dBm"))],
    ["Noise", against("noise_dbm", (value) => number(value, 0, "dBm"))],
    ["Lock-loss SNR", decibels(inputs.lock_loss_snr_db)],
    [
      "Model",
      link(path`#/models/${answer.model}/${answer.version}`, `${answer.model}@${answer.version}`),
    ],
    ["Assessed", link(path`#/history/${answer.id}`, moment(answer.created_at))],
  ]);
  return [measured.children.length > 0 && card("Interferer", measured), card("Inputs", given)];
}

/** `answer` is a stored prediction, which has its inputs. */
export async function assessmentView(answer) {
  const version = await get(path`/v1/models/${answer.model}/versions/${answer.version}`);
  const view = (name, description) =>
    answer.capture_id &&
    h(
      "section.card.view",
      picture(path`/v1/predictions/${answer.id}/pictures/${name}.png`, description),
    );
  const shares = likeliest(answer).map(([name, share]) => [word("interference", name), share]);
  // Predictions stored by earlier releases have neither list.
  const { channels = [], other_interferers: others = [] } = answer;
  return [
    verdict(answer, version.settings.threat_cuts_db),
    pair(
      view("spectrogram", "Spectrogram, with the interferer marked"),
      view("spectrum", "Spectrum"),
      channels.length > 1 && card("Expected loss by channel", lossChart(channels)),
      view("constellation", "Density constellation"),
      shares.length > 0 &&
        card(
          "Probability of each type",
          bars(shares, (share) => number(share, 1, "%"), 1),
        ),
      others.length > 0 && card("Other interferers", table(INTERFERER_COLUMNS, others)),
      measurements(answer),
    ),
  ];
}
