import { get, send, withQuery } from "../api.js";
import { chart, extent, indexAt } from "../chart.js";
import { h } from "../dom.js";
import { choice, modelChoices, numberField } from "../fields.js";
import { figures, number, terms, word } from "../format.js";
import { filters, form, outdate } from "../forms.js";
import { outsideIn } from "../views/records.js";
import {
  card,
  command,
  download,
  effectBadge,
  empty,
  heading,
  legend,
  link,
  notes,
  pair,
  readouts,
  stack,
} from "../widgets.js";

const ABOUT = "How badly a field disturbs the LiDAR, and how strong it may safely be.";
const { frequency_ghz: FREQUENCY, field_v_per_m: FIELD } = terms.fields;

const toneOf = (effect) => (effect === "unknown" ? "untested" : effect);

/** The edges of the cells around `centres`. */
function borders(centres) {
  if (centres.length === 1) return extent([centres]);
  return [
    centres[0],
    ...centres.slice(1).map((centre, n) => (centre + centres[n]) / 2),
    centres.at(-1),
  ];
}

function exports(route, query, name) {
  const file = (format) =>
    download(withQuery(route, { ...query, format }), format.toUpperCase(), `${name}.${format}`);
  return h("div.actions", file("csv"), file("png"));
}

function mapCard(map, files) {
  const fields = map.fields_v_per_m;
  const rows = fields.length;
  const xs = borders(map.frequencies_ghz);
  // A cell reaches down from its field, since it says nothing of a stronger one.
  const ys = [fields[0] - (fields.at(-1) - fields[0] || 1) / 50, ...fields];
  const cellAt = (column, row) => map.cells[column * rows + row];
  const keys = Object.entries(terms.effects).map(([effect, name]) => [toneOf(effect), name]);
  const picture = chart({
    name: "The effect by frequency and field strength",
    height: 360,
    x: { label: FREQUENCY, range: [xs[0], xs.at(-1)] },
    y: { label: FIELD, range: [ys[0], ys.at(-1)] },
    draw: ({ box }) =>
      map.cells.map((cell, n) => {
        const [column, row] = [Math.floor(n / rows), n % rows];
        return box(xs[column], xs[column + 1], ys[row], ys[row + 1], toneOf(cell.effect), "cell");
      }),
    describe(x, y) {
      const cell = cellAt(indexAt(xs.slice(0, -1), x), indexAt(ys.slice(0, -1), y));
      const error = cell.error_m == null ? [] : [`range error ${number(cell.error_m, 3, "m")}`];
      return [
        figures(cell.frequency_ghz, 4, "GHz"),
        figures(cell.field_v_per_m, 4, "V/m"),
        word("effects", cell.effect),
        ...error,
      ].join(" · ");
    },
  });
  return card(null, h("header", h("h2", "Susceptibility map"), files), legend(keys), picture);
}

function safeFieldCard({ points, below, confidence }, map, files) {
  const frequencies = points.map((point) => point.frequency_ghz);
  const edges = borders(frequencies);
  const y = { label: FIELD, range: extent([[0], map.fields_v_per_m], 0.025) };
  const isUnsafe = (point) => point.field_v_per_m == null && point.limited_by === "effect";
  const picture = chart({
    name: "The highest safe field at each frequency",
    height: 360,
    x: { label: FREQUENCY, range: extent([frequencies], 0.015) },
    y,
    draw: ({ dot, line, span }) => [
      points.map(
        (point, n) =>
          point.field_v_per_m == null &&
          span(edges[n], edges[n + 1], isUnsafe(point) ? "severe" : "unknown"),
      ),
      line(
        frequencies,
        points.map((point) => point.field_v_per_m),
      ),
      points.map(
        (point) =>
          point.field_v_per_m != null &&
          dot(point.frequency_ghz, point.field_v_per_m, point.limited_by === "effect" ? 0 : 2),
      ),
    ],
    describe(x) {
      const point = points[indexAt(edges.slice(0, -1), x)];
      const none = isUnsafe(point) ? "no tested field is safe" : "not tested";
      const safe =
        point.field_v_per_m == null ? none : `safe up to ${figures(point.field_v_per_m, 4, "V/m")}`;
      return `${figures(point.frequency_ghz, 4, "GHz")} · ${safe}`;
    },
  });
  const keys = legend([
    [0, "Highest safe field"],
    points.some((point) => point.limited_by === "tested_range") && [2, "Safe as far as tested"],
    points.some(isUnsafe) && ["severe", "No tested field is safe"],
    points.some((point) => point.field_v_per_m == null && !isUnsafe(point)) && [
      "untested",
      "Unknown",
    ],
  ]);
  const title = `Safe field: under ${below}, with ${number(confidence, 0, "%")} confidence`;
  return card(null, h("header", h("h2", title), files), keys, picture);
}

async function charts({ model, distance_m, below, confidence }) {
  const [mapQuery, curveQuery] = [
    { model, distance_m },
    { model, distance_m, below, confidence },
  ];
  const map = await get("/v1/lidar/susceptibility", mapQuery);
  const curve = await get("/v1/lidar/safe-fields", curveQuery);
  const distances = map.distances_m.map((distance) => figures(distance, 3));
  const arcs = map.angle_arcs_deg.map((arc) => arc.map((end) => figures(end, 4)).join(" to "));
  return [
    pair(
      mapCard(map, exports("/v1/lidar/susceptibility", mapQuery, "susceptibility")),
      safeFieldCard(curve, map, exports("/v1/lidar/safe-fields", curveQuery, "safe-fields")),
    ),
    h(
      "small",
      `From ${map.model}@${map.version}: the worst case from ${arcs.join(" and ")}°, at ${new Intl.ListFormat("en-GB").format(distances)} m.`,
    ),
  ];
}

/** `chosen` is the form that names the model. */
function recordCard(chosen) {
  const result = stack();
  const required = { required: true, min: 0 };
  const controls = form(
    [
      numberField("frequency_ghz", required),
      numberField("field_v_per_m", required),
      numberField("distance_m", required),
      numberField("angle_deg", { required: true }),
    ],
    {
      async Predict(record, task) {
        const model = chosen.elements.model.value;
        const answer = await send("POST", withQuery("/v1/lidar/predictions", { model }), {
          records: [record],
        });
        const [
          { effect, probabilities, error_m, error_interval_m, outside_tested_range: outside },
        ] = answer.predictions;
        task.show(
          readouts(
            ["Effect", effectBadge(effect)],
            probabilities && ["Probability", number(probabilities[effect], 0, "%")],
            error_m != null && [
              "Range error",
              number(error_m, 3, "m"),
              `90% interval ${number(error_interval_m, 3, "m")}`,
            ],
            ["Model", `${answer.model}@${answer.version}`],
          ),
          outside.length > 0 &&
            notes([
              `Outside the tested range in ${outsideIn("lidar", outside)}. ` +
                (effect === "severe" ? "A weaker field was already severe." : "It may be severe."),
            ]),
        );
      },
    },
    result,
  );
  chosen.elements.model.addEventListener("input", () => outdate(controls));
  controls.classList.add("inline");
  return card("One exposure", controls, result);
}

export async function lidarPage({ query }) {
  const models = await modelChoices("lidar");
  if (!models.length) {
    const steps = [
      link("#/datasets", "Import a campaign of scans or records"),
      " for its measured verdict, then ",
      link("#/models", "train a model"),
      " on it. With none at hand, simulate one:",
    ];
    return [
      heading("LiDAR", { about: ABOUT }),
      empty("No LiDAR model yet", steps, command("emigauge simulate lidar --scans chamber.zip")),
    ];
  }
  const wanted = { model: models[0], below: "slight", confidence: "0.95", ...query };
  const [controls, maps] = await filters(
    [
      choice("Model", "model", models, { value: wanted.model }),
      numberField("distance_m", { value: wanted.distance_m, min: 0, placeholder: "Worst tested" }),
      choice("Stay under", "below", Object.entries(terms.effects).slice(1, -1), {
        value: wanted.below,
      }),
      choice(
        "Confidence",
        "confidence",
        ["0.5", "0.8", "0.9", "0.95", "0.99"].map((share) => [
          share,
          number(Number(share), 0, "%"),
        ]),
        { value: wanted.confidence },
      ),
    ],
    charts,
  );
  return [heading("LiDAR", { about: ABOUT }), card(null, controls), maps, recordCard(controls)];
}
