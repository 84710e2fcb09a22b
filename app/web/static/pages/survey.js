// Surveys and recordings. One page shows a recording with its latest survey and scan.

import { ApiError, get, isOpen, path, send, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import {
  captureOptions,
  choice,
  dropZone,
  fieldRow,
  folded,
  lockLossField,
  modelChoices,
  numberField,
  ofFile,
  sampleFields,
} from "../fields.js";
import { decibels, duration, moment, number, si } from "../format.js";
import { deleteButton, form, watch } from "../forms.js";
import { spectrogramCard } from "../views/spectrogram.js";
import {
  channelsCard,
  emittersCard,
  frequency,
  spectrumCard,
  verdictCard,
} from "../views/survey.js";
import {
  aside,
  bench,
  card,
  download,
  empty,
  facts,
  heading,
  link,
  listing,
  notes,
  problem,
  reportLink,
  stack,
} from "../widgets.js";

const nameOf = (capture) => capture.filename ?? capture.id;

const SURVEY_COLUMNS = [
  ["Survey", (survey) => link(path`#/surveys/${survey.id}`, survey.name)],
  ["Band", ({ low_hz, high_hz }) => `${frequency(low_hz)} to ${frequency(high_hz)}`],
  ["Best channel", (survey) => frequency(survey.best_channel_hz), "figure"],
  ["Emitters", (survey) => number(survey.emitter_count), "figure"],
  ["Made", (survey) => moment(survey.created_at), "time"],
];
const RECORDING_COLUMNS = [
  ["Recording", (capture) => link(path`#/recordings/${capture.id}`, nameOf(capture))],
  ["Format", (capture) => capture.format],
  ["Duration", (capture) => duration(capture.duration_s), "figure"],
  ["Sample rate", (capture) => si(capture.sample_rate_hz, "S/s"), "figure"],
  ["Size", (capture) => si(capture.size_bytes, "B", 3), "figure"],
  ["Stored", (capture) => moment(capture.created_at), "time"],
];

const scanFields = (models, { model = "starter", lock_loss_snr_db } = {}) => [
  choice("Model", "model", models, { value: model }),
  lockLossField(lock_loss_snr_db),
];

const startScan = (id, query) => send("POST", withQuery(path`/v1/captures/${id}/scans`, query));

/** They begin as an earlier survey was made. */
async function surveyFields(given = {}) {
  const [plans, earlier] = await Promise.all([get("/v1/channel-plans"), get("/v1/surveys")]);
  const references = earlier.items.map((s) => [s.id, `${s.name}, ${moment(s.created_at)}`]);
  const stated = (name, attributes) => numberField(name, { value: given[name], ...attributes });
  const calibration = folded("Calibration", fieldRow(stated("dbm_offset_db"), stated("gain_db")));
  calibration.open = (given.dbm_offset_db ?? given.gain_db) != null;
  return [
    fieldRow(
      ofFile(stated("centre_frequency_hz", { min: 0, placeholder: "From the file" })),
      stated("channel_width_hz", { min: 0, placeholder: "Or a plan" }),
    ),
    choice("Channel plan", "plan", [["", "None"], ...plans.items.map((p) => [p.name, p.title])], {
      value: given.plan,
    }),
    choice("Compare with", "reference_id", [["", "Nothing"], ...references], {
      value: given.reference_id,
      hint: "Such as a survey with the payload off.",
    }),
    calibration,
  ];
}

const showSurvey = async (task, job) =>
  task.go(path`#/surveys/${(await task.finish(job)).survey_id}`);

export async function surveysPage() {
  let stored; // so that trying again after a refused scan uploads no second copy

  async function store(reading, files, task) {
    const key = JSON.stringify([reading, files.map((f) => [f.name, f.size, f.lastModified])]);
    if (stored?.key !== key)
      stored = { key, ...(await task.upload("/v1/captures", reading, files)) };
    return stored.id;
  }

  const controls = form(
    [
      dropZone("a recording", "I/Q of any length and format, or a hackrf_sweep or rtl_power CSV", {
        multiple: true,
        required: true,
      }),
      sampleFields(),
      await surveyFields(),
      folded("Your link, for a scan", scanFields(await modelChoices("link"))),
      folded("File options", captureOptions()),
    ],
    {
      async Survey({ files, model, lock_loss_snr_db, ...values }, task) {
        await showSurvey(task, await task.upload("/v1/surveys", values, files));
      },
      async "Store and scan"({ files, model, lock_loss_snr_db, ...values }, task) {
        const {
          centre_frequency_hz,
          channel_width_hz,
          plan,
          reference_id,
          dbm_offset_db,
          gain_db,
          ...reading
        } = values;
        const id = await store(reading, files, task);
        await startScan(id, { model, lock_loss_snr_db }).catch((error) => {
          throw new ApiError(
            `${error.message} The recording is stored, and a retry will use it.`,
            error,
          );
        });
        task.go(path`#/recordings/${id}`);
      },
    },
  );
  const nothing = empty(
    "No surveys yet",
    "A survey lists the emitters in a band and ranks its channels. Against an earlier one, it shows what a payload adds.",
    "A scan finds each burst of interference on your own link, with its time, band, type and margin.",
  );
  const surveys = await listing("/v1/surveys", {}, SURVEY_COLUMNS, null);
  const recordings = await listing("/v1/captures", {}, RECORDING_COLUMNS, null);
  return [
    heading("Survey", { about: "The free channel, the noisy payload, and what hit your link." }),
    bench(card(null, controls), surveys || recordings ? [surveys, recordings] : nothing),
  ];
}

function scanCard(capture, job, eventsView) {
  const { events, model, version } = job.result;
  const file = (name) => path`/v1/jobs/${job.id}/files/${name}`;
  const exports = h(
    "div.actions",
    download(file("overview.png"), "Picture"),
    download(file("events.csv"), "Events as CSV"),
    download(file("events.sigmf-meta"), "Events as SigMF"),
  );
  return card(
    null,
    h("header", h("h2", `Interference on your link (${number(events.length)})`), exports),
    events.length ? eventsView : h("p.notice", "The scan found no interference."),
    notes(job.result.notes.filter((note) => !capture.notes.includes(note))),
    h("small", `Scanned by ${model}@${version}.`),
  );
}

function results(capture, survey, spectrum, job) {
  const { element, zoomTo, eventsView } = spectrogramCard(capture, survey, job?.result?.events);
  // One sweep is its spectrum, and no more.
  const pictures = [survey?.sweep_count !== 1 && element, survey && spectrumCard(survey, spectrum)];
  return [
    survey && verdictCard(survey, capture?.notes ?? []),
    survey?.change ? pictures.toReversed() : pictures,
    job && scanCard(capture, job, eventsView),
    survey && [channelsCard(survey), emittersCard(survey, zoomTo)],
  ];
}

async function recordingCards(capture, survey, job) {
  const surveying = form(await surveyFields(survey?.options), {
    async [survey ? "Survey again" : "Survey"](values, task) {
      const query = { ...values, capture_id: capture.id };
      await showSurvey(task, await send("POST", withQuery("/v1/surveys", query)));
    },
  });
  const scanning = form(scanFields(await modelChoices("link"), job?.params.query), {
    async [job ? "Scan again" : "Scan"](query, task) {
      await startScan(capture.id, query);
      task.go(location.hash);
    },
  });
  const about = facts([
    ["Format", `${capture.format}, ${capture.datatype}`],
    ["Duration", duration(capture.duration_s)],
    ["Samples", number(capture.sample_count)],
    ["Sample rate", si(capture.sample_rate_hz, "S/s", 7)],
    ["Centre frequency", si(capture.centre_frequency_hz, "Hz", 9)],
    ["Mean level", number(capture.level_dbfs, 1, "dBFS")],
    ["Peak", number(capture.peak_dbfs, 1, "dBFS")],
    ["DC share", decibels(capture.dc_dbc)],
    ["Clipped", number(capture.clipped_fraction, 2, "%")],
  ]);
  return aside(
    card("Recording", about, notes(capture.notes)),
    card("Survey the band", surveying),
    card("Scan your link", scanning),
  );
}

/** Either id may be missing: sweeps have no capture, and a recording may have no survey. */
async function detail(signal, captureId, survey, actions) {
  const route = captureId && path`/v1/captures/${captureId}`;
  const capture = route && (await get(route));
  const spectrum = survey && (await get(path`/v1/surveys/${survey.id}/spectrum`));
  const scans = route ? (await get(`${route}/scans`)).items : [];
  const read = (scan) => scan && get(path`/v1/jobs/${scan.id}`);
  // A scan that fails must not hide the last good one.
  const good = await read(scans.find((scan) => scan.state === "succeeded"));
  const job = scans[0]?.id === good?.id ? good : await read(scans[0]);
  const result = stack();
  function show(scan) {
    const failure = scan?.error && problem({ message: `The latest scan failed. ${scan.error}` });
    fill(result, failure, results(capture, survey, spectrum, scan?.result ? scan : good));
  }
  show(job);
  if (job && isOpen(job)) {
    const progress = stack();
    result.prepend(card("Scanning", progress));
    watch(job, progress, () => !signal.aborted)
      .then(show)
      .catch((error) => fill(progress, problem(error)));
  }
  return [
    heading(survey?.name ?? nameOf(capture), {
      under: ["#/surveys", "Survey"],
      about: `${survey ? "Surveyed" : "Stored"} on ${moment((survey ?? capture).created_at)}`,
      actions: [
        survey && reportLink(path`/v1/surveys/${survey.id}/report`),
        route && download(`${route}/content`, "Download"),
        actions,
      ],
    }),
    capture ? bench(await recordingCards(capture, survey, job), result) : result,
  ];
}

export async function surveyPage({ signal }, id) {
  const route = path`/v1/surveys/${id}`;
  const survey = await get(route);
  const remove = deleteButton("this survey", () => send("DELETE", route), "#/surveys");
  return detail(signal, survey.capture_id, survey, remove);
}

export async function recordingPage({ signal }, id) {
  const [latest] = (await get("/v1/surveys", { capture_id: id, limit: 1 })).items;
  const survey = latest && (await get(path`/v1/surveys/${latest.id}`));
  const remove = () => send("DELETE", path`/v1/captures/${id}`);
  return detail(signal, id, survey, deleteButton("this recording", remove, "#/surveys"));
}
