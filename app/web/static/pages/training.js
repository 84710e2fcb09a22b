// Starting a training job, and watching it.

import { ApiError, get, getAll, isOpen, path, send } from "../api.js";
import { chart, extent } from "../chart.js";
import { fill, h } from "../dom.js";
import { choice, field, folded, linesField, numberField } from "../fields.js";
import { capital, duration, figures, moment } from "../format.js";
import { form, watch } from "../forms.js";
import { headline, scoredOn, shortfall } from "../views/scores.js";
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

// Settings that each architecture takes, or else each kind.
const EXAMPLES = {
  "mimt-cnn": '{"epochs": 20}',
  link: '{"threat_cuts_db": [6, 3, 1]}',
  lidar: '{"score_unseen_exposures": false}',
  table: '{"folds": 5}',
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
    throw new ApiError("The settings must be JSON, like the example in the empty field.", {
      field: "settings",
    });
  }
}

export function trainingForm(datasets, query) {
  const architecture = h("div");
  const settings = linesField("Settings", "settings", { hint: "The architecture's own, as JSON." });
  function offerArchitectures(id, value) {
    const { kind } = datasets.find((dataset) => dataset.id === id) ?? datasets[0];
    const suggest = (name) =>
      (settings.querySelector("textarea").placeholder = EXAMPLES[name] ?? EXAMPLES[kind]);
    const onchange = ({ target }) => suggest(target.value);
    fill(
      architecture,
      choice("Architecture", "architecture", ARCHITECTURES[kind], { value, onchange }),
    );
    suggest(value);
  }
  offerArchitectures(query.dataset, query.architecture);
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
      folded("Seed and settings", numberField("seed", { value: 0, min: 0, step: 1 }), settings),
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

/** How the version stands today, which the job's result cannot know. */
async function standing({ model, version, metrics }) {
  const reference = `${model}@${version}`;
  const now = await get(path`/v1/models/${model}/versions/${version}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  // A model that was deleted whole may have been begun again, with the same numbers.
  if (JSON.stringify(now?.metrics) !== JSON.stringify(metrics))
    return h("p", `${reference} was trained, and has been deleted since.`);
  const promote = link(path`#/models/${model}`, "compare and promote it");
  const use = now.aliases.includes("production")
    ? " is ready, and is the production version."
    : [" is ready. It is not in production: ", promote, "."];
  return [
    h("p", link(path`#/models/${model}/${version}`, reference), use),
    h("h2", scoredOn(now)),
    headline(metrics),
    shortfall(now),
  ];
}

function outcome(job) {
  if (job.state === "succeeded") return standing(job.result);
  return job.error
    ? problem({ message: job.error })
    : h("p.muted", "Nothing of its work was kept.");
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

  watch(job, body, show, "Cancel training")
    .then(async (last) => isOpen(last) || fill(body, await outcome(last)))
    .catch((error) => fill(body, problem(error)));

  return [
    heading(`Training ${model}`, { under: ["#/models", "Models"] }),
    bench(
      aside(card("Job", details)),
      card(null, h("header", h("h2", "Progress"), state), body),
      loss,
    ),
  ];
}
