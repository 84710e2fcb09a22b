// LiDAR records or table rows, each beside what was predicted for it.

import { className, figures, label, number } from "../format.js";
import { card, effectBadge, table } from "../widgets.js";

export function finding({ kind, label }) {
  if (kind === "lidar") return effectBadge(label);
  return className(kind, label);
}

/** A table's headers are the user's own. */
const headerOf = (kind, name) => (kind === "lidar" ? label(name) : name);

export const outsideIn = (kind, names) => names.map((name) => headerOf(kind, name)).join(", ");

const rangeOf = (kind, { in_tested_range, outside_tested_range }) =>
  in_tested_range ? "Inside" : `Outside in ${outsideIn(kind, outside_tested_range)}`;

export function recordsView({ kind, inputs: { records }, predictions }) {
  const given = Object.keys(records[0]).map((name) => [
    headerOf(kind, name),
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
    ["Tested range", (n) => rangeOf(kind, predictions[n])],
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
