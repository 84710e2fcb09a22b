// What forms are filled with.

import { getAll } from "./api.js";
import { h } from "./dom.js";
import { label as labelOf, si, terms, word } from "./format.js";

const MOST_MS_PER_S = 1e5; // a fast oscilloscope's. More is a rate typed in samples per second.
const DATATYPES = [
  ...["cf32_le", "ci16_le", "ci8", "cu8", "cf64_le", "ci32_le", "cu16_le"],
  ...["ci16_be", "cu16_be", "ci32_be", "cf32_be", "cf64_be"],
  ...["ri8", "ru8", "ri16_le", "rf32_le"],
];

let lastId = 0;

function labelled(label, control, hint) {
  const id = hint && `hint-${++lastId}`;
  if (hint) control.setAttribute("aria-describedby", id);
  control.id = `field-${++lastId}`;
  const name = h("label", { for: control.id }, label);
  return h("div.field", name, control, hint && h("small", { id }, hint));
}

export const field = (label, name, { hint, ...attributes } = {}) =>
  labelled(label, h("input", { name, autocomplete: "off", ...attributes }), hint);

/** Labelled as errors name it. A value is in the API's unit, and shown in that of `terms.scales`. */
export function numberField(name, { value, title = labelOf(name), ...attributes } = {}) {
  const scale = terms.scales[name];
  const shown = { value: scale && value ? value / scale : value, "data-scale": scale };
  return field(title, name, { type: "number", step: "any", ...shown, ...attributes });
}

export const linesField = (label, name, { hint, ...attributes }) =>
  labelled(label, h("textarea", { name, rows: 2, spellcheck: "false", ...attributes }), hint);

/** An option is a value, or [value, label]. */
export function choice(label, name, options, { value: chosen, hint, ...attributes } = {}) {
  const option = ([value, text = value]) =>
    h("option", { value, selected: value === chosen }, text);
  const offered = options.map((item) => [item].flat());
  // What an address asks for is never silently replaced by the first option.
  if (chosen && !offered.some(([value]) => value === chosen)) offered.push([chosen]);
  const select = h("select", { name, ...attributes }, offered.map(option));
  return labelled(label, select, hint);
}

export const tick = (label, name, attributes) =>
  h("label.tick", h("input", { type: "checkbox", name, ...attributes }), label);

export const fieldRow = (...fields) => h("div.fields", fields);

/** Fields that describe the chosen file. Their form empties them when another is chosen. */
export const ofFile = (...fields) => h("div.of-file", fields);

export const folded = (title, ...fields) =>
  h("details", h("summary", title), h("div.stack", fields));

/** The references of a kind's models: each by its name where it has a production version. */
export async function modelChoices(kind) {
  const models = await getAll("/v1/models", { kind });
  const numbered = ({ name, versions }) => versions.toReversed().map((n) => `${name}@${n}`);
  const inProduction = models.filter((model) => model.aliases.production);
  const several = models.filter((model) => model.versions.length > 1 || !model.aliases.production);
  return [...inProduction.map((model) => model.name), ...several.flatMap(numbered)];
}

export const radioChoice = (radios, value, whenBlank) =>
  choice(
    "Radio",
    "radio",
    [["", whenBlank], ...Object.keys(radios).map((name) => [name, word("radios", name)])],
    { value },
  );

export const lockLossField = (value) =>
  numberField("lock_loss_snr_db", {
    value,
    hint: "Where your link gives out. The starter model needs it for a margin.",
  });

/** The fields that say how to read samples. */
export function sampleFields() {
  const rate = { min: 0.001, max: MOST_MS_PER_S, placeholder: "From the file" };
  return ofFile(
    fieldRow(
      numberField("sample_rate_hz", rate),
      choice("Datatype", "datatype", [["", "From the file"], ...DATATYPES]),
    ),
  );
}

export const trustDatatype = () =>
  ofFile(tick("Trust the datatype, even if the samples look like another", "trust_datatype"));

export const captureOptions = () =>
  ofFile(
    fieldRow(
      field("Variable", "variable", { hint: "Of a MATLAB file" }),
      numberField("channel", { min: 0, step: 1, hint: "Counted from 0" }),
    ),
    tick("The file holds Q before I", "swap_iq"),
    trustDatatype(),
  );

/** The file input covers the zone, so dropping, clicking and the keyboard are the browser's own. */
export function dropZone(what, formats, attributes = {}) {
  const title = h("strong", `Drop ${what} here`);
  const detail = h("small", formats);
  const input = h("input", {
    type: "file",
    name: "files",
    "aria-label": `Choose ${what}`,
    ...attributes,
  });
  function onclick() {
    input.value = "";
    for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
    input.focus();
  }
  const remove = h("button.small", { type: "button", onclick }, "Remove");
  const zone = h("div.drop", input, title, h("span", "or click to choose"), detail, remove);
  input.addEventListener("dragenter", () => zone.classList.add("over"));
  for (const end of ["dragleave", "drop"]) {
    input.addEventListener(end, () => zone.classList.remove("over"));
  }
  input.addEventListener("change", () => {
    const files = [...input.files];
    zone.classList.toggle("chosen", files.length > 0);
    title.textContent = files.map((file) => file.name).join(", ") || `Drop ${what} here`;
    const sizeBytes = files.reduce((sum, file) => sum + file.size, 0);
    detail.textContent = files.length ? si(sizeBytes, "B", 3) : formats;
  });
  return zone;
}

export const lines = (text = "") =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
