import { get, path, send, withQuery } from "../api.js";
import { chart, extent } from "../chart.js";
import { h } from "../dom.js";
import {
  choice,
  dropZone,
  field,
  folded,
  lines,
  linesField,
  sampleFields,
  ofFile,
  tick,
  trustDatatype,
} from "../fields.js";
import { className, moment, number, prefixFor, terms, word } from "../format.js";
import { deleteButton, form } from "../forms.js";
import { immunityCards } from "../views/immunity.js";
import {
  bars,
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
  pair,
  prose,
  readouts,
  reportLink,
  stack,
  table,
} from "../widgets.js";

const LEVELS = { jsr_db: "JSR at lock loss (dB)", power_dbm: "Injected power at lock loss (dBm)" };
const TONES = 8;
const ROWS_LISTED = 1000; // beyond it, a note has the count

const COLUMNS = [
  ["Name", (dataset) => link(path`#/datasets/${dataset.id}`, dataset.name)],
  ["Kind", (dataset) => word("kinds", dataset.kind)],
  ["Rows", (dataset) => number(dataset.row_count), "figure"],
  ["Classes", (dataset) => number(Object.keys(dataset.findings.class_counts).length), "figure"],
  ["Imported", (dataset) => moment(dataset.created_at), "time"],
];

const HEADER_COLUMNS = [
  ["Column in the file", ([header]) => header],
  ["Read as", ([, meaning]) => h("code", meaning)],
];

const counted = (rows) => number(rows.length) + (rows.length < ROWS_LISTED ? "" : " or more");

function summary(findings, isStored = false) {
  return [
    readouts(
      ["Rows", number(findings.row_count)],
      ["Classes", number(Object.keys(findings.class_counts).length)],
      ["Duplicate rows", counted(findings.duplicate_rows)],
      !isStored && ["Bad rows", counted(findings.bad_rows)],
    ),
    findings.training_refusal &&
      h("p.error", prose(`No model can be trained on it. ${findings.training_refusal}`)),
    findings.split_basis && h("p.muted", `Split for training: ${findings.split_basis}`),
    notes(findings.notes),
  ];
}

function balance(findings, kind) {
  const classes = Object.entries(findings.class_counts).map(([name, count]) => [
    className(kind, name),
    count,
  ]);
  const levels = Object.entries(findings.level_counts);
  return pair(
    classes.length > 0 && card("Class balance", bars(classes)),
    levels.length > 0 && card("Rows at each margin", bars(levels)),
  );
}

const columnsCard = (findings) =>
  card(
    "How the columns were read",
    h("div.narrow", table(HEADER_COLUMNS, Object.entries(findings.columns))),
  );

function dryRunView({ id, files, result: { findings } }, kind) {
  const bad = findings.bad_rows;
  const everyBadRow = files.map((name) => download(path`/v1/jobs/${id}/files/${name}`, name));
  const use = findings.training_refusal ? ", but not to train on" : "";
  const verdict = bad.length
    ? h("p.error", "Nothing can be imported until the bad rows are put right.")
    : h("p.notice", `The file can be imported${use}. Nothing has been stored yet.`);
  return [
    card("Dry run", verdict, summary(findings)),
    bad.length > 0 &&
      card(
        null,
        h("header", h("h2", "Bad rows"), everyBadRow),
        table(
          [
            ["Row", (row) => row.row, "figure"],
            ["Cause", (row) => prose(row.cause)],
          ],
          bad,
        ),
      ),
    balance(findings, kind),
    columnsCard(findings),
  ];
}

export async function datasetsPage() {
  const nothing = empty(
    "No datasets yet",
    "Drop a zip of captures with its label table, a zip of LiDAR scans with their log, or a table. Check it first to see how it will be read. With none at hand, simulate one:",
    command("emigauge simulate link campaign.zip"),
  );
  const result = stack(await listing("/v1/datasets", {}, COLUMNS, nothing));

  async function submit({ files, column, ...values }, task, dry_run) {
    const label_column = values.kind === "table" ? values.label_column : null;
    const query = { ...values, label_column, column: lines(column), dry_run };
    return task.succeeded(await task.upload("/v1/datasets", query, files));
  }

  const labelColumn = Object.assign(field("Column to predict", "label_column"), { hidden: true });
  const onchange = ({ target }) => (labelColumn.hidden = target.value !== "table");
  const controls = form(
    [
      dropZone("a dataset", "A zip of recordings and their table, or CSV, TSV or XLSX", {
        required: true,
      }),
      choice("Kind", "kind", Object.entries(terms.kinds), { onchange }),
      labelColumn,
      field("Name", "name", { maxlength: 255, placeholder: "The file's name" }),
      folded(
        "File options",
        linesField("Columns", "column", {
          placeholder: "snr_db=Rx quality",
          hint: "One meaning=Header a line, for those not recognised.",
        }),
        sampleFields(),
        ofFile(tick("The captures hold Q before I", "swap_iq")),
        trustDatatype(),
      ),
    ],
    {
      async Check(values, task) {
        task.show(dryRunView(await submit(values, task, true), values.kind));
      },
      async Import(values, task) {
        const job = await submit(values, task, false);
        task.go(path`#/datasets/${job.result.dataset_id}`);
      },
    },
    result,
  );
  return [
    heading("Datasets", { about: "Labelled campaigns to train and test models on." }),
    bench(card(null, controls), result),
  ];
}

async function susceptibilityCard(route) {
  const found = await get(route);
  if (!found.sweeps.length)
    return card("Susceptibility", h("p.muted", prose(found.notes.join(" "))));
  const kinds = [...new Set(found.sweeps.map((sweep) => sweep.interference))].sort();
  const tone = ({ interference }) => kinds.indexOf(interference) % TONES;
  const y = {
    label: LEVELS[found.quantity],
    range: extent([found.sweeps.map((sweep) => sweep.lock_loss_level)]),
  };

  function panel(name, key, curves) {
    const sweeps = found.sweeps.filter((sweep) =>
      key === "offset_hz" ? sweep[key] != null : sweep[key] > 0,
    );
    if (!sweeps.length) return null;
    const rangeHz = extent([sweeps.map((sweep) => sweep[key])]);
    const [unitHz, prefix] = prefixFor(Math.max(...rangeHz.map(Math.abs)));
    const dash = (curve) =>
      curves.filter((other) => other.interference === curve.interference).indexOf(curve);
    return chart({
      name: `${y.label} against ${name}`,
      height: 320,
      x: { label: `Interferer ${name} (${prefix}Hz)`, range: rangeHz.map((hz) => hz / unitHz) },
      y,
      draw: ({ dot, line }) => [
        sweeps.map((sweep) =>
          dot(
            sweep[key] / unitHz,
            sweep.lock_loss_level,
            tone(sweep),
            sweep.is_lower_bound ? "hollow" : "faint",
          ),
        ),
        curves.map((curve) =>
          line(
            curve.frequency_hz.map((hz) => hz / unitHz),
            curve.lock_loss_level,
            tone(curve),
            dash(curve),
          ),
        ),
      ],
    });
  }

  const keys = legend(
    kinds.map((interference) => [tone({ interference }), word("interference", interference)]),
  );
  return card(
    null,
    h("header", h("h2", "Susceptibility"), keys, download(`${route}.png`, "Figure")),
    pair(
      panel("frequency offset", "offset_hz", found.against_offset),
      panel("bandwidth", "bandwidth_hz", found.against_bandwidth),
    ),
    h(
      "small",
      "Lower is more susceptible. Dots are sweeps, rings never lost lock, and lines are medians. Against bandwidth, solid, dashed and dotted lines go from near offsets to far.",
    ),
    notes(found.notes),
  );
}

export async function datasetPage({ query }, id) {
  const route = path`/v1/datasets/${id}`;
  const { name, kind, findings, created_at } = await get(route);
  return [
    heading(name, {
      under: ["#/datasets", "Datasets"],
      about: `${word("kinds", kind)} dataset, imported on ${moment(created_at)}`,
      actions: [
        !findings.training_refusal &&
          h("a.button", { href: withQuery("#/models", { dataset: id }) }, "Train a model"),
        reportLink(withQuery(`${route}/report`, query)),
        deleteButton("this dataset", () => send("DELETE", route), "#/datasets"),
      ],
    }),
    kind === "lidar" && (await immunityCards(route, query, path`#/datasets/${id}`)),
    card(null, summary(findings, true)),
    balance(findings, kind),
    kind === "link" && (await susceptibilityCard(`${route}/susceptibility`)),
    columnsCard(findings),
  ];
}
