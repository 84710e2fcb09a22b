// Starting a training job, and watching it.

import { ApiError, get, getAll, isOpen, path, send } from "../api.js";
import { chart, extent } from "../chart.js";
import { fill, h } from "../dom.js";
import { choice, field, folded, linesField, numberField } from "../fields.js";
import { capital, duration, figures, moment } from "../format.js";
import { form, watch } from "../forms.js";
import { headline, shortfall } from "../views/scores.js";
import {
  aside,
  badge,
  bench,
  card,
  facts,
  heading,
  legend,
  link,
  problem,
  stack,
} from "../widgets.js";

const ARCHITECTURES = {
  link: [["", "Whichever suits the link (default)"], "fusion", "packet", "mimt-cnn"],
  lidar: [["", "Whichever validates better"], "smooth", "stacking"],
  table: ["stacking"],
};

export const stateBadge = (job) => badge(job.state, capital(job.state));

export const datasetChoices = (datasets) =>
  datasets.map(({ id, name, row_count }) => [
    id,
    `${name} (${figures(row_count, 12)} ${row_count === 1 ? "row" : "rows"})`,
  ]);

function parseSettings(text = "{}") {
  try {
    return JSON.parse(text);
  } catch {
    throw new ApiError('The settings must be JSON, such as {"epochs": 20}.');
  }
}

export function trainingForm(datasets, query) {
  const architecture = h("div");
  function offerArchitectures(id) {
    const { kind } = datasets.find((dataset) => dataset.id === id) ?? datasets[0];
    fill(architecture, choice("Architecture", "architecture", ARCHITECTURES[kind]));
  }
  offerArchitectures(query.dataset);
  return form(
    [
      choice("Dataset", "dataset_id", datasetChoices(datasets), {
        value: query.dataset,
        onchange: ({ target }) => offerArchitectures(target.value),
      }),
      field("Model name", "name", {
        value: query.name,
        required: true,
        pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}",
        hint: "Letters, digits, dots, _ and -. A name in use gets a new version.",
      }),
      architecture,
      folded(
        "Seed and settings",
        numberField("Seed", "seed", { value: 0, min: 0, step: 1 }),
        linesField("Settings", "settings", {
          placeholder: '{"epochs": 20}',
          hint: "The architecture's own, as JSON.",
        }),
      ),
    ],
    {
      async "Start training"({ name, settings, ...wanted }, task) {
        const job = await send("POST", path`/v1/models/${name}/versions`, {
          ...wanted,
          settings: parseSettings(settings),
        });
        task.go(path`#/training/${job.id}`);
      },
    },
  );
}

function lossCard(curves) {
  const losses = Object.entries(curves).filter(([name]) => name.endsWith("loss"));
  if (!losses.length) return null;
  const epochs = (values) => values.map((_, n) => n + 1);
  const count = Math.max(2, ...losses.map(([, values]) => values.length));
  return card(
    null,
    h("header", h("h2", "Loss"), legend(losses.map(([name], tone) => [tone, capital(name)]))),
    chart({
      name: "Loss in each epoch",
      height: 300,
      x: { label: "Epoch", range: [1, count], leastStep: 1 },
      y: { label: "Loss", range: extent([[0], ...losses.map(([, values]) => values)], 0.03) },
      draw: ({ line }) => losses.map(([, values], tone) => line(epochs(values), values, tone)),
    }),
  );
}

function outcome(job) {
  if (job.state !== "succeeded") {
    return job.error
      ? problem({ message: job.error })
      : h("p.muted", "Nothing of its work was kept.");
  }
  const { model, version, aliases, metrics } = job.result;
  const standing = aliases.includes("production")
    ? " is ready, and is the production version."
    : [
        " is ready. It is not in production: ",
        link(path`#/models/${model}`, "compare and promote it"),
        ".",
      ];
  return [
    h("p", link(path`#/models/${model}/${version}`, `${model}@${version}`), standing),
    headline(metrics),
    shortfall(job.result),
  ];
}

export async function trainingPage({ signal }, id) {
  const job = await get(path`/v1/jobs/${id}`);
  const { model, dataset_id, architecture, seed } = job.params;
  // The dataset of a job that made no version may have been deleted since.
  const dataset = (await getAll("/v1/datasets")).find((stored) => stored.id === dataset_id);
  const [state, body, loss, details] = [h("div"), stack(), stack(), stack()];
  let drawn;

  function show(now) {
    fill(state, stateBadge(now));
    if (!isOpen(now)) fill(body, outcome(now));
    const curves = JSON.stringify(now.curves);
    if (curves !== drawn) fill(loss, lossCard(now.curves));
    drawn = curves;
    const tookS = (new Date(now.finished_at) - new Date(now.started_at)) / 1000;
    fill(
      details,
      facts([
        ["Dataset", dataset && link(path`#/datasets/${dataset_id}`, dataset.name)],
        ["Architecture", now.result?.architecture ?? architecture ?? "Default"],
        ["Seed", seed],
        ["Asked for", moment(now.created_at)],
        ["Took", now.finished_at && now.started_at && duration(tookS)],
      ]),
    );
    return !signal.aborted;
  }

  watch(job, body, show, "Cancel training").catch((error) => fill(body, problem(error)));

  return [
    heading(`Training ${model}`, { under: ["#/models", "Models"] }),
    bench(
      aside(card("Job", details)),
      card(null, h("header", h("h2", "Progress"), state), body),
      loss,
    ),
  ];
}
