// What a LiDAR campaign measured, and its verdict against a required field.

import { get, withQuery } from "../api.js";
import { chart, extent } from "../chart.js";
import { h } from "../dom.js";
import { numberField } from "../fields.js";
import { DASH, figures, number, terms, word } from "../format.js";
import { form } from "../forms.js";
import {
  badge,
  card,
  download,
  effectBadge,
  facts,
  legend,
  pair,
  picture,
  readouts,
  stack,
  table,
} from "../widgets.js";

const LIMITS = ["max_error_m", "max_lost_pct", "max_ghost_pct"];
const TONES = { pass: "negligible", fail: "severe", incomplete: "unknown" };
const HARM = ["negligible", "unknown", "slight", "moderate", "severe"];
const LINE_TONES = [0, 3, 5, 7];

const verdictBadge = (verdict) => verdict && badge(TONES[verdict], word("verdicts", verdict));
const setup = (item) => [item.polarisation, item.modulation].filter(Boolean).join(", ");
const share = (value) => (value == null ? DASH : number(value / 100, 1, "%"));
const harm = (step) => HARM.indexOf(step.effect);

function thresholdChart({ steps, thresholds, required_v_per_m: required }) {
  const x = { label: "Frequency (GHz)", range: extent([steps.map((s) => s.frequency_ghz)], 0.03) };
  const fields = steps.map((step) => step.field_v_per_m);
  const y = { label: "Field strength (V/m)", range: extent([[0, required ?? 0], fields], 0.04) };
  const setups = [...new Set(thresholds.map(setup))];
  const tone = (name) => LINE_TONES[setups.indexOf(name) % LINE_TONES.length];
  // Where no field had an effect, the line follows the strongest that was tested.
  const curve = (name) => {
    const points = thresholds.filter((point) => setup(point) === name);
    const field = (point) => point.threshold_v_per_m ?? point.immune_v_per_m;
    return [points.map((point) => point.frequency_ghz), points.map(field)];
  };
  return [
    legend([
      ...Object.entries(terms.effects).filter(([key]) => steps.some((s) => s.effect === key)),
      ...setups.map((name) => [tone(name), name ? `Threshold: ${name}` : "Threshold"]),
      required && [6, "Required"],
    ]),
    chart({
      name: "Each step's effect and the threshold, by frequency and field strength",
      height: 340,
      x,
      y,
      draw: ({ dot, level, line }) => [
        required && level(required, 6),
        setups.map((name) => line(...curve(name), tone(name))),
        steps
          .toSorted((one, other) => harm(one) - harm(other))
          .map((step) => dot(step.frequency_ghz, step.field_v_per_m, step.effect)),
      ],
    }),
  ];
}

/** `page` is the address that the limits are kept in. */
export async function immunityCards(route, query, page) {
  const controls = form(
    ["required_v_per_m", ...LIMITS].map((name) =>
      numberField(name, { value: query[name], min: 0 }),
    ),
    {
      async Judge(values, task) {
        await get(`${route}/susceptibility`, values); // a refusal then shows beside the form
        task.go(withQuery(page, values));
      },
    },
  );
  controls.classList.add("inline", "filters");
  const found = await get(`${route}/susceptibility`, query);
  for (const name of LIMITS) controls.elements[name].placeholder = found.limits[name];

  const { steps, thresholds } = found;
  const affected = steps.filter((step) => harm(step) > 1);
  const weakest = affected.toSorted((one, other) => one.field_v_per_m - other.field_v_per_m)[0];
  const where = [
    ["GHz", (item) => figures(item.frequency_ghz), "figure"],
    ["Setup", (item) => setup(item) || null],
  ];
  const stepColumns = [
    ["Row", (step) => step.row, "figure"],
    ...where,
    ["V/m", (step) => figures(step.field_v_per_m), "figure"],
    ["Effect", (step) => effectBadge(step.effect)],
    ["Median error", (step) => number(step.error_m, 3, "m"), "figure"],
    ["Peak error", (step) => number(step.peak_error_m, 3, "m"), "figure"],
    ["Peak lost", (step) => share(step.peak_lost_pct ?? step.lost_pct), "figure"],
    ["Peak ghosts", (step) => share(step.peak_ghost_pct ?? step.ghost_pct), "figure"],
    ["Remark", (step) => step.note || (step.blind_deg ? `Blind over ${step.blind_deg}°` : null)],
  ];
  const thresholdColumns = [
    ...where,
    ["No effect up to", (point) => figures(point.immune_v_per_m, 4, "V/m"), "figure"],
    ["First effect at", (point) => figures(point.threshold_v_per_m, 4, "V/m"), "figure"],
    ["Verdict", (point) => verdictBadge(point.verdict)],
  ];
  const file = (name, label) => download(withQuery(`${route}/${name}`, query), label, name);
  const judged = stack(
    card(
      null,
      h("header", h("h2", "Measured"), file("susceptibility.png", "Figure")),
      readouts(
        [
          "Verdict",
          verdictBadge(found.verdict) ?? DASH,
          found.verdict
            ? `at ${figures(found.required_v_per_m, 4, "V/m")}`
            : "Give a required field",
        ],
        ["Steps with an effect", `${number(affected.length)} of ${number(steps.length)}`],
        weakest && [
          "Weakest such field",
          figures(weakest.field_v_per_m, 4, "V/m"),
          `at ${figures(weakest.frequency_ghz, 6, "GHz")}`,
        ],
      ),
      steps.length > 0 && thresholdChart(found),
    ),
    pair(
      card("Thresholds", table(thresholdColumns, thresholds, { first: 20 })),
      found.pictured_row &&
        card(
          "The worst step over the quiet scene",
          picture(`${route}/scene.png`, "The worst step's returns over the quiet ones"),
          facts(Object.entries(found.conditions)),
        ),
    ),
    card(
      null,
      h("header", h("h2", "Steps, worst first"), file("steps.csv", "CSV")),
      table(
        stepColumns,
        steps.toSorted((one, other) => harm(other) - harm(one)),
        { first: Math.max(affected.length, 10) },
      ),
    ),
  );
  controls.addEventListener("input", () => judged.remove());
  return [card("Radiated immunity", controls), judged];
}
