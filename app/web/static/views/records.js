// LiDAR records or table rows, each beside what was predicted for it.

import { className, figures, number } from "../format.js";
import { card, effectBadge, table } from "../widgets.js";

const HEADINGS = new Map([
  ["distance_m", "Distance (m)"],
  ["angle_deg", "Angle (°)"],
  ["frequency_ghz", "Frequency (GHz)"],
  ["field_v_per_m", "Field (V/m)"],
]);

export function finding({ kind, label }) {
  if (kind === "lidar") return effectBadge(label);
  return className(kind, label);
}

const rangeOf = ({ in_tested_range, outside_tested_range }) =>
  in_tested_range ? "Inside" : `Outside in ${outside_tested_range.join(", ")}`;

export function recordsView({ kind, inputs: { records }, predictions }) {
  const given = Object.keys(records[0]).map((name) => [
    HEADINGS.get(name) ?? name,
    (n) => figures(records[n][name]),
    "figure",
  ]);
  const found = (n) => predictions[n].effect ?? predictions[n].label;
  const probability = (n) => number(predictions[n].probabilities[found(n)], 0, "%");
  const hasBasis = (n) => kind !== "lidar" || predictions[n].in_tested_range;
  const columns = [
    ...given,
    [kind === "lidar" ? "Effect" : "Label", (n) => finding({ kind, label: found(n) })],
    ["Probability", (n) => (hasBasis(n) ? probability(n) : null), "figure"],
    kind === "lidar" && ["Range error", (n) => number(predictions[n].error_m, 3, "m"), "figure"],
    ["Tested range", (n) => rangeOf(predictions[n])],
  ];
  return card("Records", table(columns, [...predictions.keys()]));
}

/** A route's points are records too, each at the distance and angle that it was assessed at. */
export function routeView({ features }) {
  const predictions = features.map((point) => point.properties);
  const records = predictions.map(({ assessed_at, frequency_ghz, field_v_per_m }) => ({
    ...assessed_at,
    frequency_ghz,
    field_v_per_m,
  }));
  return recordsView({ kind: "lidar", inputs: { records }, predictions });
}
