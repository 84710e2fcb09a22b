import { get, path } from "../api.js";
import { dropZone } from "../fields.js";
import { duration, moment, number, word } from "../format.js";
import { form } from "../forms.js";
import { reviewFields, reviewQuery, tagFields } from "../views/flight-fields.js";
import {
  bench,
  card,
  command,
  empty,
  heading,
  link,
  listing,
  notes,
  table,
  tags,
  threatBadge,
} from "../widgets.js";

const findingTags = (kinds) => tags(kinds.map((kind) => word("findings", kind)));
const level = (value) => number(value, 0, "dBm");

const COLUMNS = [
  ["Log", (flight) => link(path`#/flights/${flight.id}`, flight.name)],
  ["Site, airframe", (flight) => [flight.site, flight.airframe].filter(Boolean).join(", ") || null],
  ["Radio", (flight) => word("radios", flight.radio)],
  ["Worst threat", (flight) => threatBadge(flight.radio !== "none" && flight.worst_threat)],
  [
    "Findings",
    (flight) => (flight.finding_kinds.length ? findingTags(flight.finding_kinds) : null),
  ],
  ["Losses", (flight) => number(flight.loss_count), "figure"],
  ["Duration", (flight) => duration(flight.duration_s), "figure"],
  ["Reviewed", (flight) => moment(flight.created_at), "time"],
];

const groupColumns = (title, tag) => [
  [title, ({ name }) => link(`#/flights?${new URLSearchParams({ [tag]: name })}`, name)],
  ["Flights", (group) => number(group.flight_count), "figure"],
  ["Losses", (group) => number(group.loss_count), "figure"],
  ["Aircraft's noise, quiet", (group) => level(group.aircraft_floor_dbm), "figure"],
  ["In flight", (group) => level(group.aircraft_in_flight_dbm), "figure"],
  ["Ground's noise", (group) => level(group.ground_floor_dbm), "figure"],
  [
    "Findings",
    ({ finding_counts }) =>
      tags(Object.entries(finding_counts).map(([kind, n]) => `${word("findings", kind)} × ${n}`)),
  ],
];

const PLACE_COLUMNS = [
  ["Place that recurs", (p) => `${p.latitude_deg.toFixed(5)}, ${p.longitude_deg.toFixed(5)}`],
  ["Noise rise", (place) => number(place.noise_rise_db, 0, "dB"), "figure"],
  [
    "Flights",
    ({ flight_ids }) =>
      flight_ids.map((id, n) => [n ? ", " : "", link(path`#/flights/${id}`, `Flight ${n + 1}`)]),
  ],
];

function comparisonCard({ flight_count, conclusions, airframes, sites, places }) {
  const tables = [
    [groupColumns("Airframe", "airframe"), airframes],
    [groupColumns("Site", "site"), sites],
    [PLACE_COLUMNS, places],
  ].filter(([, rows]) => rows.length);
  return (
    flight_count > 1 &&
    tables.length > 0 &&
    card(
      `${number(flight_count)} flights compared`,
      notes(conclusions),
      tables.map(([columns, rows]) => table(columns, rows)),
    )
  );
}

// What the last review of several logs left out, to be shown once with the list.
let skippedLogs = [];

async function review({ files, ...values }, task) {
  const [ids, skipped] = [[], []];
  for (const file of files) {
    try {
      const done = await task.finish(await task.upload("/v1/flights", reviewQuery(values), [file]));
      ids.push(...done.flight_ids);
      skipped.push(...done.skipped);
    } catch (error) {
      if (files.length === 1) throw error;
      skipped.push({ name: file.name, reason: error.message });
    }
  }
  skippedLogs = skipped;
  task.go(ids.length === 1 && !skipped.length ? path`#/flights/${ids[0]}` : "#/flights");
}

export async function flightsPage({ query: { site, airframe } }) {
  const nothing = empty(
    "No flights yet",
    "Drop a log to see when the link was in trouble, why, and what to fix. With none at hand, simulate one:",
    command("emigauge simulate flight flight.tlog"),
  );
  const [radios, comparison, flights] = await Promise.all([
    get("/v1/radios"),
    get("/v1/flights/comparison", { site, airframe }),
    listing("/v1/flights", { site, airframe }, COLUMNS, nothing),
  ]);
  const formats =
    "MAVLink tlog, PX4 ULog, DataFlash, a handset's CSV, a table, or several of them, also as a zip";
  const controls = form(
    [
      dropZone("a flight log", formats, { required: true, multiple: true }),
      tagFields({ site, airframe }),
      reviewFields(radios),
    ],
    { Review: review },
  );
  const skipped = skippedLogs.splice(0).map(({ name, reason }) => `Skipped ${name}: ${reason}`);
  const filter = [site, airframe].filter(Boolean).join(", ");
  return [
    heading(filter ? `Flights: ${filter}` : "Flights", {
      under: filter && ["#/flights", "All flights"],
      about: "What hurt the link during a flight, and what to fix, from its log.",
    }),
    bench(card(null, controls), notes(skipped), comparisonCard(comparison), flights),
  ];
}
