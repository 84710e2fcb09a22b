import { get, getAll, path, send, withQuery } from "../api.js";
import { h } from "../dom.js";
import { choice, field } from "../fields.js";
import { label, margin, moment, number, plain, terms, word } from "../format.js";
import { confirmDelete, dangerButton, deleteButton, filters } from "../forms.js";
import { assessmentView } from "../views/assessment.js";
import { finding, recordsView, routeView } from "../views/records.js";
import {
  bars,
  card,
  download,
  empty,
  facts,
  heading,
  link,
  listing,
  notes,
  pair,
  threatBadge,
} from "../widgets.js";

const THREATS = ["stable", "minor", "risky", "losing_lock", "unknown"];
const ANY = ["", "Any"];
const FINDINGS = [terms.interference, terms.effects].flatMap(Object.entries);

const COLUMNS = [
  ["Time", (row) => link(path`#/history/${row.id}`, moment(row.created_at)), "time"],
  ["Threat", (row) => threatBadge(row.threat)],
  ["Margin", (row) => margin(row.margin_db, row.margin_is_lower_bound), "figure"],
  ["Finding", (row) => (row.kind === "link" && !row.label ? "A whole batch" : finding(row))],
  ["File", (row) => row.filename],
  ["Kind", (row) => word("kinds", row.kind)],
  ["Model", (row) => `${row.model}@${row.version}`],
];

/** The list shows `cw` as "CW tone", so that must find it. A table's labels are the user's own. */
function labelOf({ label, kind }) {
  const named = ([, shown]) => shown.toLowerCase() === label?.toLowerCase();
  return (kind !== "table" && FINDINGS.find(named)?.[0]) || label;
}

function wantedBy(values) {
  const inUtc = (local) => local && new Date(local).toJSON();
  return {
    ...values,
    label: labelOf(values),
    since: inUtc(values.since),
    until: inUtc(values.until),
  };
}

const remove = (id) => send("DELETE", path`/v1/predictions/${id}`);

export async function historyPage({ query }) {
  const models = await getAll("/v1/models");
  const exportLink = download("", "Export CSV");
  let wanted;

  const deleteAll = dangerButton("Delete these", async (_, task) => {
    const found = await getAll("/v1/predictions", wanted);
    const what = found.length === 1 ? "1 prediction" : `${number(found.length)} predictions`;
    if (!found.length || !confirmDelete(`${what}, and any capture that came with one`)) return;
    for (const [done, { id }] of found.entries()) {
      task.report("Deleting", done / found.length);
      await remove(id);
    }
    task.go(location.hash);
  });

  function list(values) {
    const isFiltered = Object.keys(values).length > 0;
    wanted = wantedBy(values);
    exportLink.href = withQuery("/v1/predictions.csv", wanted);
    deleteAll.hidden = !isFiltered;
    const nothing = isFiltered
      ? empty("No prediction matches", [
          link("#/history", "Clear the filters"),
          " to see them all.",
        ])
      : empty("No predictions yet", [
          "Every answer is kept here. Start by ",
          link("#/assess", "assessing a capture"),
          ".",
        ]);
    return listing("/v1/predictions", wanted, COLUMNS, nothing);
  }

  const [controls, rows] = await filters(
    [
      choice("Kind", "kind", [ANY, ...Object.entries(terms.kinds)], { value: query.kind }),
      choice("Model", "model", [ANY, ...models.map((model) => model.name)], { value: query.model }),
      field("Finding", "label", { value: query.label, placeholder: "Any", list: "labels" }),
      h(
        "datalist",
        { id: "labels" },
        FINDINGS.map(([, value]) => h("option", { value })),
      ),
      choice("Threat", "threat", [ANY, ...THREATS.map((name) => [name, word("threats", name)])], {
        value: query.threat,
      }),
      field("From", "since", { type: "datetime-local", value: query.since }),
      field("Until", "until", { type: "datetime-local", value: query.until }),
    ],
    list,
  );
  return [
    heading("History", {
      about: "Every prediction, with its inputs and the version that made it.",
      actions: [exportLink, deleteAll],
    }),
    card(null, controls),
    rows,
  ];
}

/** A batch or a route: counts, with the rows in its files. */
function summaryView(prediction) {
  const counted = (title, counts, group) =>
    counts &&
    card(
      title,
      bars(Object.entries(counts).map(([name, n]) => [group ? word(group, name) : name, n])),
    );
  const given = Object.entries(prediction.inputs).filter(([, value]) => typeof value !== "object");
  const summary = facts([
    [prediction.kind === "table" ? "Most common label" : "Worst effect", finding(prediction)],
    ["Rows", number(prediction.row_count)],
    ["Rows that could not be read", number(prediction.error_count)],
    ["Outside the tested range", number(prediction.outside_count)],
    ...given.map(([name, value]) => [label(name), plain(value)]),
  ]);
  return pair(
    card("Summary", summary, notes(prediction.notes)),
    counted("Interference", prediction.interference_counts, "interference"),
    counted("Threats", prediction.threat_counts, "threats"),
    counted("Classes", prediction.class_counts, prediction.kind === "lidar" && "effects"),
  );
}

async function predictionView(prediction) {
  if (prediction.probabilities) return assessmentView(prediction);
  if (prediction.predictions && prediction.inputs.records) return recordsView(prediction);
  return [summaryView(prediction), prediction.features?.length > 0 && routeView(prediction)];
}

export async function predictionPage(_, id) {
  const prediction = await get(path`/v1/predictions/${id}`);
  const { model, version, capture_id, files } = prediction;
  return [
    heading(`${word("kinds", prediction.kind)} prediction`, {
      under: ["#/history", "History"],
      about: `${moment(prediction.created_at)}, by ${model}@${version}`,
      actions: [
        files.map((name) => download(path`/v1/predictions/${id}/files/${name}`, name)),
        capture_id && download(path`/v1/captures/${capture_id}/content`, "Capture"),
        download(path`/v1/predictions/${id}`, "JSON", `${id}.json`),
        deleteButton("this prediction", () => remove(id), "#/history"),
      ],
    }),
    await predictionView(prediction),
  ];
}
