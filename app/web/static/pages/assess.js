import { remember } from "../address.js";
import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import {
  captureOptions,
  choice,
  dropZone,
  fieldRow,
  folded,
  modelChoices,
  numberField,
  ofFile,
  sampleFields,
} from "../fields.js";
import { form } from "../forms.js";
import { assessmentView } from "../views/assessment.js";
import { bench, card, empty, heading, link, stack } from "../widgets.js";

const telemetry = (when, prefix) => [
  fieldRow(
    numberField(`SNR ${when} (dB)`, `${prefix}snr_db`),
    numberField(`AGC ${when}`, `${prefix}agc`),
    numberField(`BER ${when}`, `${prefix}ber`, { min: 0, max: 1 }),
  ),
  fieldRow(
    numberField(`Quality ${when} (%)`, `${prefix}quality_pct`, { min: 0, max: 100 }),
    numberField(`RSSI ${when} (dBm)`, `${prefix}rssi_dbm`),
    numberField(`Noise ${when} (dBm)`, `${prefix}noise_dbm`),
  ),
];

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
      numberField("Lock-loss SNR (dB)", "lock_loss_snr_db", {
        hint: "Where your link gives out. The starter model needs it for a margin.",
      }),
      folded(
        "Telemetry",
        ofFile(telemetry("now", "")),
        telemetry("quiet", "baseline_"),
        h("small", "Quiet is the link without interference. Quality is the share of packets received."),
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
