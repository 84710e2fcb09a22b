// A flight from above, and its signal against distance. Neither needs a map server.

import { chart, extent, indexAt } from "../chart.js";
import { fill, h, svg } from "../dom.js";
import { decibels, number } from "../format.js";
import { card, legend } from "../widgets.js";

const AMPLE_DB = 30;
const EDGE = 18;

/** The tone of each row: that of its margin, or else of a loss or a silence. */
function tonesOf(track, flight, threatAt) {
  const cuts = [Math.max(AMPLE_DB, 2 * flight.cuts_db[0]), ...flight.cuts_db];
  const bands = [0, "stable", "minor", "risky", "losing_lock"];
  const tones = track.fade_margin_db.map((margin, n) =>
    margin == null ? threatAt(track.time_s[n]) : bands[cuts.filter((cut) => margin < cut).length],
  );
  const named = bands.map((tone, n) => [
    tone,
    n ? `under ${cuts[n - 1]} dB` : `${cuts[0]} dB or more`,
  ]);
  const hasMargins = track.fade_margin_db.some((margin) => margin != null);
  const keys = [...(hasMargins ? named : []), ["lost", "Lost"], ["stale", "No data"]];
  return [tones, keys.filter(([tone]) => tones.includes(tone))];
}

/** `focus.point(time)` is told of the moment under the pointer, and `focus.show(time)` of a click. */
export function trackCard(flight, track, focus) {
  const rows = [...track.time_s.keys()].filter((n) => track.east_m[n] != null);
  const [tones, keys] = tonesOf(track, flight, focus.threatAt);
  const [east, north] = [track.east_m, track.north_m].map((values) => extent([values, [-10, 10]]));
  const canvas = svg("svg", { role: "img", "aria-label": "The track, coloured by fade margin" });
  const caption = h("figcaption");
  const element = h("figure.chart.map", canvas, caption);
  const here = svg("circle.here", { r: 6, "data-tone": 7, visibility: "hidden" });
  let place;

  function redraw() {
    const { width, height } = canvas.getBoundingClientRect();
    const perM = Math.min(
      (width - 2 * EDGE) / (east[1] - east[0]),
      (height - 3 * EDGE) / (north[1] - north[0]),
    );
    if (!(perM > 0)) return;
    const at = (eastM, northM) => [
      width / 2 + perM * (eastM - (east[0] + east[1]) / 2),
      (height - EDGE) / 2 - perM * (northM - (north[0] + north[1]) / 2),
    ];
    place = (n) => at(track.east_m[n], track.north_m[n]);
    // The worst tones are drawn last, so that a later pass never hides them.
    const order = ["unknown", "stale", 0, "stable", "minor", "risky", "losing_lock", "lost"];
    const strokes = new Map(order.map((tone) => [tone, ""]));
    for (const n of rows) {
      const from = track.east_m[n - 1] == null ? n : n - 1;
      strokes.set(tones[n], `${strokes.get(tones[n])}M${place(from)}L${place(n)}`);
    }
    const noisy = flight.findings
      .filter((finding) => finding.radius_m)
      .map(({ latitude_deg, longitude_deg, radius_m }) => {
        const apart = (n) =>
          Math.hypot(track.latitude_deg[n] - latitude_deg, track.longitude_deg[n] - longitude_deg);
        const [cx, cy] = place(least(rows, apart));
        return svg("circle", { cx, cy, r: perM * radius_m, "data-tone": 7, "data-dash": 1 });
      });
    const barM = 10 ** Math.floor(Math.log10(width / 2 / perM));
    const [homeX, homeY] = at(0, 0);
    fill(
      canvas,
      [...strokes].map(([tone, d]) => d && svg("path", { d, "data-tone": tone })),
      noisy,
      svg("path", { d: `M${homeX - 4} ${homeY + 3}l4-7l4 7z`, "data-tone": 7 }),
      svg("path.thin", { d: `M${EDGE} ${height - 8}v5h${perM * barM}v-5`, "data-tone": 7 }),
      svg("text", { x: EDGE + (perM * barM) / 2, y: height - 9 }, number(barM, 0, "m")),
      svg("text.end", { x: width - 4, y: height - 4 }, "North is up"),
      here,
    );
  }

  function timeUnder({ offsetX, offsetY }) {
    const apart = (n) => Math.hypot(place(n)[0] - offsetX, place(n)[1] - offsetY);
    return track.time_s[least(rows, apart)];
  }

  focus.listen((time) => {
    const n = indexAt(track.time_s, time);
    const isKnown = Boolean(place) && track.east_m[n] != null;
    here.setAttribute("visibility", isKnown ? "visible" : "hidden");
    if (isKnown) ["cx", "cy"].forEach((name, axis) => here.setAttribute(name, place(n)[axis]));
    const facts = [
      focus.clock(time),
      track.height_m[n] != null && `${number(track.height_m[n], 0, "m")} up`,
      track.fade_margin_db[n] != null && `margin ${decibels(track.fade_margin_db[n])}`,
    ];
    caption.textContent = facts.filter(Boolean).join(" · ");
  });
  canvas.addEventListener("pointermove", (event) => focus.point(timeUnder(event)));
  canvas.addEventListener("click", (event) => focus.show(timeUnder(event)));
  new ResizeObserver(redraw).observe(element);
  return (
    rows.length > 0 && card(keys.length ? "Track, by fade margin" : "Track", legend(keys), element)
  );
}

const least = (items, cost) =>
  items.reduce((best, item) => (cost(item) < cost(best) ? item : best));

export function distanceCard(track) {
  const { slant_range_m: ranges, signal_dbm: signals, free_space_dbm: free } = track;
  const rows = [...ranges.keys()].filter((n) => ranges[n] >= 1 && signals[n] != null);
  if (!rows.length) return false;
  rows.sort((one, other) => ranges[one] - ranges[other]);
  const column = (values) => rows.map((n) => values[n]);
  const decades = column(ranges).map(Math.log10);
  const steps = (decade) => [1, 3].map((factor) => factor * 10 ** decade);
  const ticks = ([low, high]) =>
    [0, 1, 2, 3, 4, 5]
      .flatMap(steps)
      .map((metres) => [Math.log10(metres), number(metres)])
      .filter(([value]) => value >= low && value <= high);
  const hasLine = free[rows[0]] != null;
  return card(
    "Signal against distance",
    legend([[0, "Measured"], hasLine && [7, "Free space"]]),
    chart({
      name: "Signal against distance",
      height: 230,
      x: { label: "Distance (m)", range: extent([decades, [decades.at(-1) - 1]]), ticks },
      y: { label: "Signal (dBm)", range: extent([column(signals), column(free)]) },
      draw: ({ dot, line }) => [
        rows.map((n, place) => dot(decades[place], signals[n], 0, "faint")),
        line(decades, column(free), 7, 1),
      ],
    }),
  );
}
