import { get, path, send } from "../api.js";
import { chart, cutLines, extent, indexAt } from "../chart.js";
import { h } from "../dom.js";
import { choice, dropZone } from "../fields.js";
import { capital, decibels, duration, moment, number, percent, word } from "../format.js";
import { deleteButton, form } from "../forms.js";
import {
  bench,
  card,
  command,
  download,
  empty,
  heading,
  legend,
  link,
  listing,
  notes,
  readouts,
  reportLink,
  table,
  threatBadge,
  threatLegend,
} from "../widgets.js";
import { Zoom } from "../zoom.js";

const COLUMNS = [
  ["Log", (flight) => link(path`#/flights/${flight.id}`, flight.name)],
  ["Radio", (flight) => flight.radio],
  ["Worst threat", (flight) => threatBadge(flight.worst_threat)],
  ["Losses", (flight) => number(flight.loss_count), "figure"],
  ["Duration", (flight) => duration(flight.duration_s), "figure"],
  ["Reviewed", (flight) => moment(flight.created_at), "time"],
];

// Each is an axis' label, its unit, its height, the values that it always spans, and its columns.
const PANELS = [
  [
    "Fade margin",
    "dB",
    250,
    [0, 15],
    { local_fade_margin_db: "Reporting end", remote_fade_margin_db: "Far end" },
  ],
  ["Noise rise", "dB", 150, [0, 10], { noise_rise_db: "" }],
  ["Link quality", "%", 150, [0, 100], { quality_pct: "" }],
];

const seconds = (value) => number(value, 1, "s");

export async function flightsPage() {
  const radios = Object.keys(await get("/v1/radios"));
  const controls = form(
    [
      dropZone(
        "a flight log",
        "MAVLink tlog, PX4 ULog, ArduPilot DataFlash, EdgeTX CSV, or a table",
        { required: true },
      ),
      choice("Radio", "radio", [["", "From the log"], ...radios]),
    ],
    {
      async Review({ files, ...query }, task) {
        const { flight_id } = await task.finish(await task.upload("/v1/flights", query, files));
        task.go(path`#/flights/${flight_id}`);
      },
    },
  );
  const nothing = empty(
    "No flights yet",
    "Drop a log to see when the link was in trouble, why, and how early it could have been warned of. With none at hand, simulate one:",
    command("emigauge simulate flight flight.tlog"),
  );
  return [
    heading("Flights", { about: "What happened to the link during a flight, from its log." }),
    bench(card(null, controls), await listing("/v1/flights", {}, COLUMNS, nothing)),
  ];
}

function timelineCard(flight, timeline, radio, zoom) {
  const times = timeline.time_s;
  const hasValues = (column) => timeline[column].some((value) => value != null);
  const hasEnds = Object.keys(PANELS[0][4]).some(hasValues);
  const panels = PANELS.filter((panel, n) => n === 0 || Object.keys(panel[4]).some(hasValues));
  const charts = panels.map(([name, unit, height, spanned, named], place) => {
    const columns = place || hasEnds ? Object.keys(named) : ["fade_margin_db"];
    return chart({
      name: `${name} over the flight`,
      height,
      zoom,
      x: { label: place === panels.length - 1 && "Time from the first link sample (s)" },
      y: {
        label: `${name} (${unit})`,
        range: extent([spanned, ...columns.map((column) => timeline[column])]),
      },
      draw: ({ level, line, span }) => [
        flight.events.map((event) => span(event.start_s, event.end_s, event.threat)),
        place === 0 && cutLines(level, radio),
        columns.map((column, n) => line(times, timeline[column], place ? 6 : [0, 5][n])),
      ],
      describe(time) {
        const n = indexAt(times, time);
        const values = columns
          .filter((column) => timeline[column][n] != null)
          .map((column) => `${named[column] || name} ${number(timeline[column][n], 1)} ${unit}`);
        return [seconds(times[n]), word("threats", timeline.threat[n]), ...values].join(" · ");
      },
    });
  });
  const ends = Object.entries(PANELS[0][4]).map(
    ([column, name], n) => hasValues(column) && [[0, 5][n], name],
  );
  const keys = h("div.keys", legend(ends), threatLegend(flight.events));
  return h(
    "section.card.timeline",
    h("header", h("h2", "Timeline"), keys, zoom.controls()),
    charts,
  );
}

export async function flightPage(_, id) {
  const route = path`/v1/flights/${id}`;
  const flight = await get(route);
  const [timeline, radios] = await Promise.all([get(`${route}/timeline`), get("/v1/radios")]);
  const zoom = new Zoom(0, Math.max(flight.duration_s, flight.events.at(-1)?.end_s ?? 0));
  const charts = timelineCard(flight, timeline, radios[flight.radio], zoom);
  const when = [
    ["From", (span) => seconds(span.start_s), "figure"],
    ["To", (span) => seconds(span.end_s), "figure"],
  ];
  const cause = ["Cause", (span) => capital(span.cause)];
  const shortcut = ["", (span) => zoom.shortcut(charts, span.start_s, span.end_s, 30), "figure"];
  const losses = [
    ...when,
    cause,
    ["First warning", (loss) => (loss.warning_s ? `${seconds(loss.warning_s)} before` : "None")],
    [
      "Risky warning",
      (loss) => (loss.risky_warning_s ? `${seconds(loss.risky_warning_s)} before` : "None"),
    ],
    ["Came back", (loss) => (loss.recovered ? "Yes" : "No")],
    shortcut,
  ];
  const events = [
    ...when,
    ["Threat", (event) => threatBadge(event.threat)],
    cause,
    ["Least fade margin", (event) => decibels(event.min_fade_margin_db), "figure"],
    ["Least quality", (event) => percent(event.min_quality_pct), "figure"],
    shortcut,
  ];
  return [
    heading(flight.name, {
      under: ["#/flights", "Flights"],
      about: `Read as ${flight.format}, and reviewed with the ${flight.radio} profile on ${moment(flight.created_at)}`,
      actions: [
        reportLink(`${route}/report`),
        download(`${route}/timeline.csv`, "CSV"),
        flight.has_positions && download(`${route}/events.geojson`, "GeoJSON"),
        deleteButton("this flight's review", () => send("DELETE", route), "#/flights"),
      ],
    }),
    card(
      null,
      readouts(
        ["Worst threat", threatBadge(flight.worst_threat)],
        ["Link losses", number(flight.loss_count)],
        ["Duration", duration(flight.duration_s)],
        ["Time stable", duration(flight.seconds_by_threat.stable ?? 0)],
        ["Link samples", number(flight.sample_count)],
      ),
      notes(flight.notes),
    ),
    charts,
    flight.losses.length > 0 && card("Link losses", table(losses, flight.losses)),
    card(
      "Events",
      flight.events.length
        ? table(events, flight.events)
        : h("p.muted", "The monitor raised no warning."),
    ),
  ];
}
