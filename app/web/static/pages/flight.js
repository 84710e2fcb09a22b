import { get, path, send, upload } from "../api.js";
import { chart, cutLines, extent, indexAt } from "../chart.js";
import { h } from "../dom.js";
import { capital, decibels, duration, figures, moment, number, percent, word } from "../format.js";
import { deleteButton, form } from "../forms.js";
import { reviewFields, reviewQuery, tagFields } from "../views/flight-fields.js";
import { distanceCard, trackCard } from "../views/flight-track.js";
import {
  card,
  download,
  heading,
  legend,
  notes,
  pair,
  prose,
  readouts,
  reportLink,
  stack,
  table,
  threatBadge,
  threatLegend,
} from "../widgets.js";
import { Zoom } from "../zoom.js";

const [AIRCRAFT, GROUND] = [1, 0];
const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const JAMMING_GUIDELINE = 40;
const STEEP_DEG = 30;

const seconds = (value) => number(value, 1, "s");

/** Each is an axis' label, its unit, the values that it always spans, and its lines. */
function panelsOf(flight, timeline, track) {
  const of = (source, ...lines) =>
    lines
      .filter(([column]) => source?.[column]?.some((value) => value != null))
      .map(([column, name, tone]) => ({ xs: source.time_s, ys: source[column], name, tone }));
  const [local, remote] = {
    aircraft: [
      ["Aircraft", AIRCRAFT],
      ["Ground", GROUND],
    ],
    ground: [
      ["Ground", GROUND],
      ["Aircraft", AIRCRAFT],
    ],
  }[flight.local_end] ?? [
    ["Reporting end", 0],
    ["Far end", 5],
  ];
  const ends = (stem, words, tones = [AIRCRAFT, GROUND]) =>
    of(
      timeline,
      [`aircraft_${stem}`, `Aircraft${words}`, tones[0]],
      [`ground_${stem}`, `Ground${words}`, tones[1]],
    );
  const margins = of(
    timeline,
    ["local_fade_margin_db", ...local],
    ["remote_fade_margin_db", ...remote],
  );
  const levels = [...ends("signal_dbm", " signal"), ...ends("noise_dbm", " noise", [4, 5])];
  const older = (column) => (flight.options ? [] : of(timeline, [column, "", 6]));
  const gnss = of(
    track,
    ["jamming_indicator", "Jamming indicator", 3],
    ["noise_per_ms", "Noise per ms", 2],
  );
  return [
    ["Fade margin", "dB", [0, 15], margins],
    ["Level", "dBm", [], levels],
    ["Noise rise", "dB", [0, 10], older("noise_rise_db")],
    ["Link quality", "%", [0, 100], [...ends("quality_pct", ""), ...older("quality_pct")]],
    ["Receiver RSSI", "", [0, 100], of(timeline, ["receiver_rssi", "", AIRCRAFT])],
    ["AGC", "", [], of(timeline, ["agc", "", 0])],
    ["Bit error rate", "", [0], of(timeline, ["ber", "", 0])],
    ["GNSS", "", [0, JAMMING_GUIDELINE], gnss],
    [
      "Aircraft",
      "",
      [0, 10],
      of(track, ["height_m", "Height (m)", 2], ["throttle_pct", "Throttle (%)", 6]),
    ],
  ].filter(([, , , lines]) => lines.length);
}

/** Ticks at round times of day. */
function clockTicks(startS, clock, [low, high], width) {
  const rough = (high - low) / Math.max(width / 85, 2);
  const step = CLOCK_STEPS_S.find((size) => size >= rough) ?? rough;
  const first = Math.ceil((startS + low) / step) * step - startS;
  const times = Array.from({ length: (high - first) / step + 1 }, (_, n) => first + n * step);
  return times.map((time) => [time, clock(time + 1e-3)]);
}

function timelineCard(flight, panels, cuts, zoom, focus) {
  const startS = Date.parse(flight.started_at) / 1e3;
  const ticks = flight.started_at ? clockTicks.bind(null, startS, focus.clock) : null;
  const label = ticks ? "Time of day" : "Time from the first link sample (s)";
  const charts = panels.map(([name, unit, spanned, lines], place) => [
    legend(lines.map((line) => line.name && [line.tone, line.name])),
    chart({
      name: `${name} over the flight`,
      height: (place ? 160 : 210) + (place === panels.length - 1 ? 18 : 0),
      zoom,
      x: { label: place === panels.length - 1 && label, ticks },
      y: {
        label: unit ? `${name} (${unit})` : name,
        range: extent([spanned, ...lines.map((line) => line.ys)]),
      },
      draw: ({ level, line, span }) => [
        flight.events.map((event) => span(event.start_s, event.end_s, event.threat)),
        name === "Fade margin" && cutLines(level, cuts),
        name === "GNSS" && level(JAMMING_GUIDELINE, "risky"),
        lines.map(({ xs, ys, tone }) => line(xs, ys, tone)),
        focus.time != null && span(focus.time, focus.time, 7),
      ],
      describe(time) {
        focus.point(time, false);
        const values = lines
          .map((line) => [line.name || name, line.ys[indexAt(line.xs, time)]])
          .filter(([, value]) => value != null)
          .map(([words, value]) => `${words} ${unit ? number(value, 1, unit) : figures(value, 3)}`);
        const when = [ticks && focus.clock(time), seconds(time)].filter(Boolean);
        return [...when, word("threats", focus.threatAt(time)), ...values].join(" · ");
      },
    }),
  ]);
  focus.listen((_, isFromTrack) => isFromTrack && zoom.pan(0));
  const header = h("header", h("h2", "Timeline"), threatLegend(flight.events), zoom.controls());
  return h("section.card.timeline", header, charts);
}

/** The moment that the timeline and the track both point at. */
function newFocus(flight, timeline, zoom) {
  const listeners = [];
  return {
    time: null,
    listen: (listener) => listeners.push(listener),
    point(time, isFromTrack = true) {
      this.time = isFromTrack ? time : null;
      for (const listener of listeners) listener(time, isFromTrack);
    },
    show: (time) => zoom.frame(time, time, 60),
    threatAt: (time) => timeline.threat[indexAt(timeline.time_s, time)],
    /** A time with a zone is shown in the browser's, and a handset's as it was logged. */
    clock: (time) =>
      flight.started_at
        ? moment(Date.parse(flight.started_at) + 1e3 * time).slice(-8)
        : seconds(time),
  };
}

function findingsCard({ findings }) {
  const item = ({ kind, size_db, detail, advice }) =>
    h(
      "li",
      h("strong", word("findings", kind), size_db != null && `: ${number(size_db, 0, "dB")}`),
      h("p", prose(detail)),
      h("p.muted", prose(advice)),
    );
  const nothing = h("p.muted", "Nothing stands out from chance.");
  return card("Findings", findings.length ? h("ul.findings", findings.map(item)) : nothing);
}

function stateOf({ bank_deg, armed, failsafe }) {
  const bank = bank_deg >= STEEP_DEG && `banked ${number(bank_deg)}°`;
  const words = [bank, armed === false && "disarmed", failsafe && "failsafe"].filter(Boolean);
  return capital(words.join(", ")) || null;
}

function spanTables(flight, focus, shortcut) {
  const when = [
    flight.started_at && ["Clock", (span) => focus.clock(span.start_s), "time"],
    ["From", (span) => seconds(span.start_s), "figure"],
    ["To", (span) => seconds(span.end_s), "figure"],
  ];
  const cause = ["Cause", (span) => word("causes", span.cause)];
  const before = (leadS) => (leadS ? `${seconds(leadS)} before` : "None");
  const losses = [
    ...when,
    cause,
    ["First warning", (loss) => before(loss.warning_s)],
    ["Risky warning", (loss) => before(loss.risky_warning_s)],
    ["Came back", (loss) => (loss.recovered ? "Yes" : "No")],
    shortcut,
  ];
  const reading = (title, name, format) => [title, (event) => format(event[name]), "figure"];
  const [db, metres] = ["dB", "m"].map((unit) => (value) => number(value, 0, unit));
  const events = [
    ...when,
    ["Threat", (event) => threatBadge(event.threat)],
    cause,
    ["Suffered at", ({ end, direction }) => end && `${capital(end)} (${direction})`, "time"],
    reading("Least margin", "min_fade_margin_db", decibels),
    reading("Least quality", "min_quality_pct", percent),
    reading("Signal drop", "signal_drop_db", db),
    reading("Noise rise", "noise_rise_db", db),
    reading("Distance", "distance_m", metres),
    reading("Height", "height_m", metres),
    ["State", stateOf],
    shortcut,
  ];
  const nothing = h("p.muted", "The monitor raised no warning.");
  return [
    flight.losses.length > 0 && card("Link losses", table(losses, flight.losses)),
    card("Events", flight.events.length ? table(events, flight.events) : nothing),
  ];
}

function changeCards(flight, route, radios) {
  const here = path`#/flights/${flight.id}`;
  const tagging = form([tagFields(flight)], {
    async Save(tags, task) {
      await send("PUT", `${route}/tags`, tags);
      task.go(here);
    },
  });
  const again = form(reviewFields(radios, flight.options ?? {}), {
    async "Review again"(values, task) {
      await task.finish(await upload(`${route}/reviews`, reviewQuery(values), []));
      task.go(here);
    },
  });
  return pair(card("Tags", tagging), flight.options && card("Options", again));
}

export async function flightPage(_, id) {
  const route = path`/v1/flights/${id}`;
  const flight = await get(route);
  const [timeline, radios, track] = await Promise.all([
    get(`${route}/timeline`),
    get("/v1/radios"),
    flight.options && get(`${route}/track`),
  ]);
  const zoom = new Zoom(0, Math.max(flight.duration_s, flight.events.at(-1)?.end_s ?? 0));
  const focus = newFocus(flight, timeline, zoom);
  const cuts = flight.cuts_db ? flight : radios[flight.radio];
  const charts = timelineCard(flight, panelsOf(flight, timeline, track), cuts, zoom, focus);
  const shortcut = ["", (span) => zoom.shortcut(charts, span.start_s, span.end_s, 30), "figure"];
  const flown = flight.started_at && `Flown on ${moment(flight.started_at)}`;
  const hasLink = flight.radio !== "none";
  const read = `Read as ${flight.format}${hasLink ? ` · ${word("radios", flight.radio)}` : ""}`;
  const { gnss } = flight;
  return [
    heading(flight.name, {
      under: ["#/flights", "Flights"],
      about: [flight.site, flight.airframe, flown, read].filter(Boolean).join(" · "),
      actions: [
        reportLink(`${route}/report`),
        download(`${route}/timeline.csv`, "CSV"),
        flight.has_positions && download(`${route}/events.geojson`, "GeoJSON"),
        flight.options && download(`${route}/log`, "Log"),
        deleteButton("this flight and its log", () => send("DELETE", route), "#/flights"),
      ],
    }),
    card(
      null,
      readouts(
        hasLink && ["Worst threat", threatBadge(flight.worst_threat)],
        hasLink && ["Link losses", number(flight.loss_count)],
        ["Duration", duration(flight.duration_s)],
        hasLink && ["Time stable", duration(flight.seconds_by_threat.stable ?? 0)],
        hasLink && ["Link samples", number(flight.sample_count)],
        flight.range_m && ["Margin runs out at", number(flight.range_m, 0, "m")],
        gnss?.max_jamming_indicator != null && [
          "GNSS jamming indicator",
          number(gnss.median_jamming_indicator),
          `At most ${number(gnss.max_jamming_indicator)}`,
        ],
      ),
      notes(flight.notes),
    ),
    flight.options && findingsCard(flight),
    h("div.flight", charts, track && stack(trackCard(flight, track, focus), distanceCard(track))),
    hasLink && spanTables(flight, focus, shortcut),
    changeCards(flight, route, radios),
  ];
}
