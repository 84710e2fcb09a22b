import { get, isOpen, path, send, withQuery } from "../api.js";
import { chart, extent } from "../chart.js";
import { fill, h } from "../dom.js";
import {
  captureOptions,
  choice,
  dropZone,
  folded,
  modelChoices,
  numberField,
  sampleFields,
  sampleQuery,
} from "../fields.js";
import {
  decibels,
  duration,
  figures,
  margin,
  moment,
  number,
  prefixFor,
  si,
  word,
} from "../format.js";
import { deleteButton, form, watch } from "../forms.js";
import {
  aside,
  bench,
  card,
  download,
  empty,
  facts,
  heading,
  link,
  listing,
  notes,
  picture,
  problem,
  stack,
  table,
  threatBadge,
  threatLegend,
} from "../widgets.js";
import { Zoom } from "../zoom.js";

const nameOf = (capture) => capture.filename ?? capture.id;

const COLUMNS = [
  ["File", (capture) => link(path`#/recordings/${capture.id}`, nameOf(capture))],
  ["Format", (capture) => capture.format],
  ["Duration", (capture) => duration(capture.duration_s), "figure"],
  ["Sample rate", (capture) => si(capture.sample_rate_hz, "S/s"), "figure"],
  ["Size", (capture) => si(capture.size_bytes, "B", 3), "figure"],
  ["Stored", (capture) => moment(capture.created_at), "time"],
];

const scanFields = (models, { model = "starter", lock_loss_snr_db: value } = {}) => [
  choice("Model", "model", models, { value: model }),
  numberField("Lock-loss SNR (dB)", "lock_loss_snr_db", {
    value,
    hint: "The starter model needs it for margins.",
  }),
];

const startScan = (id, query) => send("POST", withQuery(path`/v1/captures/${id}/scans`, query));

export async function recordingsPage() {
  const controls = form(
    [
      dropZone(
        "a recording",
        "Any length. SigMF (both files), raw I/Q, WAV, .iq.tar, MATLAB, .npy",
        { multiple: true, required: true },
      ),
      sampleFields(),
      scanFields(await modelChoices("link")),
      folded("File options", captureOptions()),
    ],
    {
      async "Store and scan"({ files, model, lock_loss_snr_db, ...values }, task) {
        const { id } = await task.upload("/v1/captures", sampleQuery(values), files);
        await startScan(id, { model, lock_loss_snr_db });
        task.go(path`#/recordings/${id}`);
      },
    },
  );
  const nothing = empty(
    "No recordings yet",
    "Drop a long I/Q file to find each burst of interference in it, with its time, band, type and margin.",
  );
  return [
    heading("Recordings", { about: "Interference events in a long I/Q recording." }),
    bench(card(null, controls), await listing("/v1/captures", {}, COLUMNS, nothing)),
  ];
}

function eventCards(capture, events) {
  const [unitS, timePrefix] = capture.duration_s < 1 ? prefixFor(capture.duration_s) : [1, ""];
  const edgeHz = capture.sample_rate_hz / 2;
  const [unitHz, prefix] = prefixFor(edgeHz);
  const zoom = new Zoom(0, capture.duration_s / unitS);
  const times = (event) => [event.start_s / unitS, event.end_s / unitS];
  const band = (event) => [
    (event.low_offset_hz ?? -edgeHz) / unitHz,
    (event.high_offset_hz ?? edgeHz) / unitHz,
  ];
  const type = (event) => word("interference", event.interference);
  const worst = (event) => margin(event.worst_margin_db, event.margin_is_lower_bound);
  const scored = events.filter((event) => event.worst_margin_db != null);
  const timeLabel = `Time (${timePrefix}s)`;

  function describe(time) {
    const event = events.find((one) => one.start_s <= time * unitS && time * unitS <= one.end_s);
    const about = event ? [type(event), word("threats", event.threat), worst(event)] : [];
    return [figures(time, 6, `${timePrefix}s`), ...about].join(" · ");
  }

  const bands = chart({
    name: "The band of each event over time",
    height: 260,
    zoom,
    describe,
    x: { label: !scored.length && timeLabel },
    y: {
      label: `Offset from centre (${prefix}Hz)`,
      range: extent([[-edgeHz / unitHz, edgeHz / unitHz]]),
    },
    draw: ({ box, text }) =>
      events.map((event) => {
        const [[start, end], [low, high]] = [times(event), band(event)];
        const mark = box(start, end, low, high, event.threat);
        return (
          mark && [
            mark,
            text((start + end) / 2, high + edgeHz / unitHz / 25, type(event), end - start),
          ]
        );
      }),
  });
  const margins =
    scored.length > 0 &&
    chart({
      name: "The worst margin of each event",
      height: 170,
      zoom,
      describe,
      x: { label: timeLabel },
      y: {
        label: "Worst margin (dB)",
        range: extent([[0, 6], scored.map((event) => event.worst_margin_db)], 0.1),
      },
      draw: ({ box }) =>
        scored.map((event) =>
          box(
            ...times(event),
            event.worst_margin_db,
            event.worst_margin_db,
            event.threat,
            "needle",
          ),
        ),
    });
  const header = h("header", h("h2", "Timeline"), threatLegend(events), zoom.controls());
  const timeline = h("section.card.timeline", header, bands, margins);
  const ofBand =
    (measure) =>
    ({ low_offset_hz: low, high_offset_hz: high }) =>
      low == null ? null : si(measure(low, high), "Hz", 3);
  const columns = [
    ["From", (event) => figures(event.start_s / unitS, 7, `${timePrefix}s`), "figure"],
    ["Length", (event) => si(event.end_s - event.start_s, "s", 3), "figure"],
    ["Interference", type],
    ["Offset", ofBand((low, high) => (low + high) / 2), "figure"],
    ["Width", ofBand((low, high) => high - low), "figure"],
    ["Threat", (event) => threatBadge(event.threat)],
    ["Worst margin", worst, "figure"],
    ["", (event) => zoom.shortcut(timeline, ...times(event)), "figure"],
  ];
  return [timeline, card(`Events (${number(events.length)})`, table(columns, events))];
}

function scanView(capture, job) {
  if (job.state !== "succeeded")
    return problem({ message: job.error ?? "The scan was cancelled." });
  const { events, model, version } = job.result;
  const file = (name) => path`/v1/jobs/${job.id}/files/${name}`;
  const exports = h(
    "div.actions",
    download(file("events.csv"), "Events as CSV"),
    download(file("events.sigmf-meta"), "SigMF annotations"),
  );
  return [
    events.length ? eventCards(capture, events) : h("p.notice", "The scan found no interference."),
    card(
      null,
      h("header", h("h2", `Spectrogram, scanned by ${model}@${version}`), exports),
      picture(file("overview.png"), "Spectrogram of the whole recording, with its events"),
      notes(job.result.notes.filter((note) => !capture.notes.includes(note))),
    ),
  ];
}

export async function recordingPage({ signal }, id) {
  const route = path`/v1/captures/${id}`;
  const [capture, models] = await Promise.all([get(route), modelChoices("link")]);
  const latest = (await get(`${route}/scans`)).items.find((scan) => scan.state !== "cancelled");
  const job = latest && (await get(path`/v1/jobs/${latest.id}`));
  const result = stack(
    empty("Not scanned yet", "Scan this recording to find its interference events."),
  );
  if (job && !isOpen(job)) fill(result, scanView(capture, job));
  else if (job) {
    const progress = stack();
    fill(result, card("Scanning", progress));
    watch(job, progress, () => !signal.aborted)
      .then((ended) => fill(result, scanView(capture, ended)))
      .catch((error) => fill(result, problem(error)));
  }
  const controls = form(scanFields(models, job?.params.query), {
    async [job ? "Scan again" : "Scan"](query, task) {
      await startScan(id, query);
      task.go(location.hash);
    },
  });
  const about = facts([
    ["Format", `${capture.format}, ${capture.datatype}`],
    ["Duration", duration(capture.duration_s)],
    ["Samples", number(capture.sample_count)],
    ["Sample rate", si(capture.sample_rate_hz, "S/s", 7)],
    ["Centre frequency", si(capture.centre_frequency_hz, "Hz", 9)],
    ["Mean level", number(capture.level_dbfs, 1, "dBFS")],
    ["Peak", number(capture.peak_dbfs, 1, "dBFS")],
    ["DC over all power", decibels(capture.dc_dbc)],
    ["Clipped", number(capture.clipped_fraction, 2, "%")],
  ]);
  return [
    heading(nameOf(capture), {
      under: ["#/recordings", "Recordings"],
      about: `Stored on ${moment(capture.created_at)}`,
      actions: [
        download(`${route}/content`, "Download"),
        deleteButton("this recording", () => send("DELETE", route), "#/recordings"),
      ],
    }),
    bench(aside(card("Recording", about, notes(capture.notes)), card(null, controls)), result),
  ];
}
