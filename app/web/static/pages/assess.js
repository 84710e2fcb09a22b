import { remember } from "../address.js";
import { get, path } from "../api.js";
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
import { form } from "../forms.js";
import { assessmentView } from "../views/assessment.js";
import { bench, card, empty, heading, link, stack } from "../widgets.js";

const READINGS = {
  snr_db: {},
  agc: {},
  ber: { min: 0, max: 1 },
  quality_pct: { min: 0, max: 100 },
  rssi_dbm: {},
  noise_dbm: {},
};

const telemetry = ([name, limits]) =>
  fieldRow(ofFile(numberField(name, limits)), numberField(`baseline_${name}`, limits));

const answerView = async (id) => assessmentView(await get(path`/v1/predictions/${id}`));

export async function assessPage({ query }) {
  const waiting = empty(
    "Drop a capture, then press Assess",
    "You get the type of interference, the margin that is left before the link loses lock, and " +
      "pictures of the signal. Telemetry alone works too.",
    [
      "For a long file, scan it under ",
      link("#/surveys", "Survey"),
      ". Earlier answers are in ",
      link("#/history", "History"),
      ".",
    ],
  );
  const result = stack(waiting);

  async function assess({ files, ...values }, task) {
    const { id } = await task.finish(await task.upload("/v1/link/assessments", values, files));
    if (task.show(await answerView(id))) remember({ answer: id });
  }

  const zone = dropZone(
    "a capture",
    "SigMF (both files), raw I/Q, WAV, .iq.tar, MATLAB, .npy, CSV",
    { multiple: true },
  );
  const controls = form(
    [
      zone,
      sampleFields(),
      choice("Model", "model", await modelChoices("link"), { value: query.model ?? "starter" }),
      lockLossField(),
      folded(
        "Telemetry",
        Object.entries(READINGS).map(telemetry),
        h(
          "small",
          "Quiet is the link without interference. Quality is the share of packets received.",
        ),
      ),
      folded("File options", captureOptions()),
    ],
    { Assess: assess },
    result,
  );
  controls.addEventListener("input", () => remember({ answer: null }));
  const earlier = history.state?.answer; // which may have been deleted since
  if (earlier) fill(result, await answerView(earlier).catch(() => waiting));

  return [
    heading("Assess", {
      about: "Name the interference in a capture, and see how much margin is left.",
    }),
    bench(card(null, controls), result),
  ];
}
