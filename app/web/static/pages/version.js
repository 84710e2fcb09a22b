import { get, path, send, withQuery } from "../api.js";
import { h } from "../dom.js";
import { numberField } from "../fields.js";
import { capital, className, decibels, label, moment, number, plain, si, word } from "../format.js";
import { deleteButton, form } from "../forms.js";
import { recordsView } from "../views/records.js";
import { confusionMatrix, headline, scoredOn, scoreTable, shortfall } from "../views/scores.js";
import {
  card,
  download,
  facts,
  heading,
  link,
  pair,
  picture,
  reportLink,
  stack,
  table,
  tags,
} from "../widgets.js";

const CLASS_COLUMNS = [
  ["Class", ([name]) => name],
  ["Rows", ([, scores]) => number(scores.count), "figure"],
  ["Precision", ([, scores]) => number(scores.precision, 1, "%"), "figure"],
  ["Recall", ([, scores]) => number(scores.recall, 1, "%"), "figure"],
];

function splitPart([name, value]) {
  if (value?.row_count == null) return [label(name), plain(value)];
  const runs = value.run_count ? ` in ${number(value.run_count)} runs` : "";
  return [`${capital(name)} rows`, number(value.row_count) + runs];
}

function learnedLink({ link: learned, lock_loss_snr_db: lockDb }) {
  const { channels_hz: channels, packet_s: packetS, duty_cycle: duty } = learned;
  const span = [...new Set([channels[0], channels.at(-1)])].map((hz) => si(hz, "Hz")).join(" to ");
  return card(
    "The link that it learned",
    facts([
      [
        "Waveform",
        `${word("interference", learned.waveform)}, ${si(learned.bandwidth_hz, "Hz", 3)} wide`,
      ],
      ["Channels", `${channels.length}, at ${span} from the centre`],
      ["Packets", `${si(packetS, "s", 3)} long, on ${number(duty, 0, "%")} of the time`],
      ["Symbol", learned.symbol_s && si(learned.symbol_s, "s", 3)],
      ["SNR when quiet", number(learned.quiet_snr_db, 0, "dB")],
      ["Lock-loss SNR", decibels(lockDb)],
    ]),
  );
}

/** Fields are named by place, since a header can be any text. */
function rowForm(model, { columns }) {
  const headers = Object.keys(columns).filter((header) => columns[header] === "feature");
  const fields = headers.map((header, n) =>
    numberField(`column-${n}`, { title: header, required: true }),
  );
  const result = stack();
  const controls = form(
    fields,
    {
      async Predict(values, task) {
        const row = Object.fromEntries(headers.map((header, n) => [header, values[`column-${n}`]]));
        const inputs = { records: [row] };
        const answer = await send("POST", withQuery("/v1/table/predictions", { model }), inputs);
        task.show(recordsView({ ...answer, kind: "table", inputs }));
      },
    },
    result,
  );
  controls.classList.add("inline");
  return stack(card("Predict for one row", controls), result);
}

export async function versionPage(_, name, which) {
  const version = await get(path`/v1/models/${name}/versions/${which}`);
  const route = path`/v1/models/${name}/versions/${version.version}`;
  const { metrics, kind } = version;
  const reference = `${name}@${version.version}`;
  const dataset = version.dataset_id && (await get(path`/v1/datasets/${version.dataset_id}`));
  const figures = version.files.filter((file) => file.endsWith(".png") && file !== "confusion.png");
  const classes = Object.entries(metrics.per_class ?? {}).map(([of, scores]) => [
    className(kind, of),
    scores,
  ]);
  const recalls = Object.entries(metrics.recall ?? {}).map(([of, recall]) => [
    className(kind, of),
    number(recall, 1, "%"),
  ]);
  const use = { link: ["#/assess", "Assess with it"], lidar: ["#/lidar", "Susceptibility map"] }[
    kind
  ];
  const origin = facts([
    ["Dataset", dataset ? link(path`#/datasets/${dataset.id}`, dataset.name) : "Trained elsewhere"],
    ["Seed", version.seed],
    ...Object.entries(version.split)
      .filter(([, part]) => !Array.isArray(part))
      .map(splitPart),
  ]);
  return [
    heading(reference, {
      under: [path`#/models/${name}`, name],
      about: [
        tags(version.aliases),
        ` ${word("kinds", kind)} model, ${version.architecture}, made on ${moment(version.created_at)}`,
      ],
      actions: [
        use && h("a.button", { href: withQuery(use[0], { model: reference }) }, use[1]),
        h("a.button", { href: withQuery("#/history", { model: reference }) }, "Its predictions"),
        reportLink(`${route}/report`),
        download(`${route}/export`, "Export"),
        name !== "starter" && deleteButton(reference, () => send("DELETE", route), "#/models"),
      ],
    }),
    card(scoredOn(version), headline(metrics), shortfall(version)),
    version.architecture === "packet" && learnedLink(version.preprocessing),
    kind === "table" && dataset && rowForm(reference, dataset.findings),
    pair(
      stack(
        metrics.confusion && card("Confusion matrix", confusionMatrix(metrics.confusion, kind)),
        classes.length > 0 && card("By class", table(CLASS_COLUMNS, classes)),
        recalls.length > 0 && card("Recall by class", facts(recalls)),
      ),
      card("Scores", scoreTable([["Value", metrics]])),
    ),
    figures.length > 0 &&
      pair(
        figures.map((file) =>
          card(
            null,
            picture(route + path`/files/${file}`, capital(file.slice(0, -4).replaceAll("-", " "))),
          ),
        ),
      ),
    pair(
      card("Data", origin),
      card(
        "Settings",
        facts(Object.entries(version.settings).map(([key, value]) => [label(key), plain(value)])),
      ),
    ),
  ];
}
