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
  sampleFields,
  sampleQuery,
} from "../fields.js";
import { form } from "../forms.js";
import { assessmentView } from "../views/assessment.js";
import { bench, card, empty, heading, link, stack } from "../widgets.js";

const STATES_ITS_RATE = /\.(sigmf(-meta)?|wav|tar|zip)$/i;

const READINGS = ["snr_db", "agc", "ber", "quality_pct", "rssi_dbm", "noise_dbm"];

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

export async function assessPage({ query }) {
  const waiting = empty(
    "Drop a capture to assess it",
    "You get the type of interference, the margin that is left before the link loses lock, and " +
      "pictures of the signal. Telemetry alone works too.",
    [
      "For a long file, scan it under ",
      link("#/recordings", "Recordings"),
      ". Earlier answers are in ",
      link("#/history", "History"),
      ".",
    ],
  );
  const result = stack(waiting);
  const readings = () =>
    READINGS.map((name) => controls.elements[name].value)
      .join(" ")
      .trim();
  let readingsUsed = "";

  async function assess({ files, ...values }, task) {
    fill(result, waiting);
    const sent = readings();
    const { id } = await task.finish(
      await task.upload("/v1/link/assessments", sampleQuery(values), files),
    );
    readingsUsed = sent;
    fill(result, await assessmentView(await get(path`/v1/predictions/${id}`)));
    result.firstChild.scrollIntoView({ block: "nearest" });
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
        telemetry("now", ""),
        telemetry("quiet", "baseline_"),
        h("small", "Quiet is the link without interference. Quality is the share of packets received."),
      ),
      folded("File options", captureOptions()),
    ],
    { Assess: assess },
  );

  /** The field to look at before these files are assessed, and why. Nothing where all is ready. */
  function doubt(files) {
    const { rate, datatype, snr_db } = controls.elements;
    const statesItsRate = files.some((file) => STATES_ITS_RATE.test(file.name));
    if (!statesItsRate && !rate.value) {
      return [rate, "Give the sample rate", "A raw file does not state its own."];
    }
    if (statesItsRate && (rate.value || datatype.value)) {
      return [
        rate,
        "Check the sample rate and datatype",
        "What the form holds overrides the file.",
      ];
    }
    if (readingsUsed && readingsUsed === readings()) {
      return [snr_db, "Check the telemetry", "It is still that of the assessment before."];
    }
    return [];
  }

  zone.addEventListener("change", ({ target: { files } }) => {
    fill(result, waiting);
    if (!files.length) return;
    const [input, title, why] = doubt([...files]);
    if (!input) return controls.requestSubmit();
    fill(result, empty(title, why, "Then press Assess."));
    input.closest("details")?.setAttribute("open", "");
    input.focus();
  });

  return [
    heading("Assess", {
      about: "Name the interference in a capture, and see how much margin is left.",
    }),
    bench(card(null, controls), result),
  ];
}
