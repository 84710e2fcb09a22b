import { get, getAll, isOpen, path, pause, send, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { choice, modelChoices, tick } from "../fields.js";
import { metric, moment, number, word } from "../format.js";
import { form } from "../forms.js";
import { isUntested, marginScore, scoreTable } from "../views/scores.js";
import {
  bench,
  card,
  empty,
  heading,
  link,
  notes,
  pair,
  problem,
  stack,
  table,
  tags,
} from "../widgets.js";
import { datasetChoices, stateBadge, trainingForm } from "./training.js";

const JOBS_POLL_MS = 1500;
const MOVES = {
  first: "First version",
  promoted: "Promoted",
  forced: "Forced",
  rolled_back: "Rolled back",
};

const versionLink = (name, version, text = `Version ${version}`) =>
  version && link(path`#/models/${name}/${version}`, text);

const MODEL_COLUMNS = [
  ["Model", ({ name }) => link(path`#/models/${name}`, name)],
  ["Kind", (model) => word("kinds", model.kind)],
  ["Production", (model) => versionLink(model.name, model.aliases.production)],
  ["Versions", (model) => model.versions.length, "figure"],
  ["Created", (model) => moment(model.created_at), "time"],
];

const JOB_COLUMNS = [
  ["Asked for", (job) => link(path`#/training/${job.id}`, moment(job.created_at)), "time"],
  ["Model", (job) => job.params.model],
  ["State", stateBadge],
  ["Progress", (job) => number(job.progress, 0, "%"), "figure"],
];

const MOVE_COLUMNS = [
  ["Time", (move) => moment(move.created_at), "time"],
  ["Alias", (move) => move.alias],
  ["Move", (move) => MOVES[move.action]],
  [
    "Version",
    (move) => (move.from_version ? `${move.from_version} → ${move.to_version}` : move.to_version),
  ],
  ["By", (move) => move.actor],
];

export async function modelsPage({ query, signal }) {
  const datasets = await getAll("/v1/datasets");
  const [alarm, lists] = [stack(), stack()];
  const paramsOf = new Map(); // a listing leaves them out, and they never change
  let shown;

  /** Returns whether any job is still open. */
  async function refresh() {
    const { items } = await get("/v1/jobs", { kind: "model.train", limit: 8 });
    // After the jobs, so that the version of one that has just ended is there.
    const models = await getAll("/v1/models");
    for (const { id } of items) {
      if (!paramsOf.has(id)) paramsOf.set(id, (await get(path`/v1/jobs/${id}`)).params);
    }
    const jobs = items.map((job) => ({ ...job, params: paramsOf.get(job.id) }));
    const latest = JSON.stringify([models, jobs]);
    if (latest !== shown) {
      fill(
        lists,
        card(null, table(MODEL_COLUMNS, models)),
        jobs.length > 0 && card("Latest training jobs", table(JOB_COLUMNS, jobs)),
      );
    }
    shown = latest;
    return jobs.some(isOpen);
  }

  async function refreshWhileBusy() {
    await pause(JOBS_POLL_MS);
    if (signal.aborted) return;
    try {
      const isBusy = await refresh();
      fill(alarm);
      if (!isBusy) return;
    } catch (error) {
      fill(alarm, problem(error));
    }
    refreshWhileBusy();
  }

  if (await refresh()) refreshWhileBusy();
  const controls = datasets.length
    ? card("Train a version", trainingForm(datasets, query))
    : empty("Nothing to train on yet", [
        link("#/datasets", "Import a dataset"),
        " to train a model of your own link. Until then, starter works on any capture.",
      ]);
  return [
    heading("Models", { about: "Train versions, compare them, and choose the one that serves." }),
    bench(controls, alarm, lists),
  ];
}

function comparison({ scores }) {
  const named = ({ model, version }) => `${model}@${version}`;
  const flattered = scores.filter((score) => score.trained_on_it).map(named);
  const outside = scores
    .filter(({ metrics }) => metrics.outside_tested_range)
    .map(
      (score) =>
        `${metric("outside_tested_range", score.metrics)} of ${metric("row_count", score.metrics)} rows lie outside the range that ${named(score)} was tested in.`,
    );
  const caveats = [
    flattered.length > 0 &&
      `${flattered.join(" and ")} learned from this dataset, which flatters the scores.`,
    ...outside,
    outside.length > 0 &&
      "There a version answers unknown or severe, and never harmless. Unknown counts as wrong, and as not flagged.",
  ];
  return [
    notes(caveats.filter(Boolean)),
    scoreTable(scores.map((score) => [named(score), score.metrics])),
  ];
}

function compareCard({ name, aliases }, versions, datasets, references) {
  if (!datasets.length)
    return card(
      "Compare",
      h("p.muted", link("#/datasets", "Import a dataset"), " to score versions on it."),
    );
  const own = versions.map(({ version }) => `${name}@${version}`);
  const others = references.filter((reference) => reference.split("@")[0] !== name);
  const current = aliases.production && `${name}@${aliases.production}`;
  const candidate = own.find((reference) => reference !== current) ?? current;
  const result = stack();
  const controls = form(
    [
      choice("Version", "first", own, { value: candidate }),
      choice("Against", "second", [["", "None"], ...own, ...others], {
        value: candidate === current ? "" : current,
      }),
      choice("Dataset", "dataset_id", datasetChoices(datasets)),
    ],
    {
      async Compare({ first, second, dataset_id }, task) {
        const job = await send("POST", "/v1/evaluations", {
          dataset_id,
          models: [first, second].filter(Boolean),
        });
        task.show(comparison(await task.finish(job)));
      },
    },
    result,
  );
  controls.classList.add("inline");
  return card("Compare", controls, result);
}

function productionCard({ name, aliases, rollbacks }, versions, datasets) {
  const [production, before] = [aliases.production, rollbacks.production];
  const route = path`/v1/models/${name}`;
  const candidates = versions.filter(({ version }) => version !== production);
  const canRollBack = candidates.some(({ version }) => version === before);
  const standing = production
    ? [versionLink(name, production), ` answers every request for ${name}.`]
    : `No version is in production, so requests must name one, as in ${name}@${versions[0].version}.`;
  if (!candidates.length)
    return card(
      "Production",
      h("p", standing),
      h("p.muted", "With a second version, you can promote and roll back."),
    );

  // Each move names what this page shows, so the service refuses it if the page is out of date.
  async function promote({ version, ...wanted }, task) {
    const move = { version: Number(version), from_version: production ?? 0, ...wanted };
    await task.finish(await send("POST", `${route}/promotions`, move));
    task.go(location.hash);
  }
  async function rollBack(_, task) {
    if (!confirm(`Move production from version ${production} back to version ${before}?`)) return;
    const move = { from_version: production, to_version: before };
    await send("POST", withQuery(`${route}/rollback`, move));
    task.go(location.hash);
  }

  const controls = form(
    [
      h(
        "div.fields",
        choice(
          "Candidate",
          "version",
          candidates.map(({ version }) => [version, `Version ${version}`]),
        ),
        choice("Check it on", "dataset_id", [
          ["", "What both learned from"],
          ...datasetChoices(datasets),
        ]),
      ),
      h(
        "small",
        "Promotion is refused where the candidate misses more lock losses or severe effects, " +
          "or loses to a constant guess.",
      ),
      tick("Force it, without the check", "force"),
    ],
    { Promote: promote, ...(canRollBack && { "Roll back": rollBack }) },
  );
  return card("Production", h("p", standing), controls);
}

export async function modelPage(_, name) {
  const route = path`/v1/models/${name}`;
  const model = await get(route);
  const [versions, moves, datasets, references] = await Promise.all([
    getAll(`${route}/versions`),
    getAll(`${route}/promotions`),
    getAll("/v1/datasets", { kind: model.kind }),
    modelChoices(model.kind),
  ]);
  const datasetLink = (id) =>
    id && link(path`#/datasets/${id}`, datasets.find((dataset) => dataset.id === id)?.name ?? id);
  const missed = ({ critical_missed: count, critical_count: of }) =>
    of ? `${number(count)} of ${number(of)}` : null;
  const columns = [
    ["Version", ({ version, aliases }) => [versionLink(name, version), " ", tags(aliases)], "time"],
    ["Architecture", (version) => version.architecture, "time"],
    ["Dataset", (version) => datasetLink(version.dataset_id)],
    [
      "Accuracy",
      (one) => (isUntested(one) ? "Not tested" : metric("accuracy", one.metrics)),
      "figure",
    ],
    model.kind === "link" && ["Margin RMSE", ({ metrics }) => marginScore(metrics), "figure"],
    ["Critical missed", ({ metrics }) => missed(metrics), "figure"],
    ["Made", (version) => moment(version.created_at), "time"],
  ];
  const { dataset_id: dataset, architecture } = versions[0] ?? {};
  const again = withQuery("#/models", { name, dataset, architecture });
  return [
    heading(name, {
      under: ["#/models", "Models"],
      about: `${word("kinds", model.kind)} model. Each version's scores are from its own test rows.`,
      actions: name !== "starter" && h("a.button", { href: again }, "Train a new version"),
    }),
    versions.length
      ? [
          card(null, table(columns, versions)),
          compareCard(model, versions, datasets, references),
          pair(
            productionCard(model, versions, datasets),
            moves.length > 0 && card("Promotion history", table(MOVE_COLUMNS, moves)),
          ),
        ]
      : empty("This model has no versions", [link(again, "Train one"), "."]),
  ];
}
