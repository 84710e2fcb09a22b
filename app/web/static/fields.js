// What forms are filled with.

import { getAll } from "./api.js";
import { h } from "./dom.js";
import { si } from "./format.js";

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

export const numberField = (label, name, attributes) =>
  field(label, name, { type: "number", step: "any", ...attributes });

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

export const tick = (label, name) => h("label.tick", h("input", { type: "checkbox", name }), label);

export const fieldRow = (...fields) => h("div.fields", fields);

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

/** The fields that say how to read samples. `sampleQuery` turns their values into a query. */
export function sampleFields() {
  const datatypes = [
    "cf32_le",
    "ci16_le",
    "ci8",
    "cu8",
    "cf64_le",
    "ci32_le",
    "cu16_le",
    ...["ci16_be", "cu16_be", "ci32_be", "cf32_be", "cf64_be"],
    ...["ri8", "ru8", "ri16_le", "rf32_le"],
  ];
  return fieldRow(
    numberField("Sample rate (MS/s)", "rate", { min: 0, placeholder: "From the file" }),
    choice("Datatype", "datatype", [["", "From the file"], ...datatypes]),
  );
}

export const sampleQuery = ({ rate, ...others }) => ({
  ...others,
  sample_rate_hz: rate && Number((rate * 1e6).toPrecision(12)),
});

export const trustDatatype = () =>
  tick("Trust the datatype, even if the samples look like another", "trust_datatype");

export const captureOptions = () => [
  fieldRow(
    field("Variable", "variable", { hint: "Of a MATLAB file" }),
    numberField("Channel", "channel", { min: 0, step: 1, hint: "Counted from 0" }),
  ),
  tick("The file holds Q before I", "swap_iq"),
  trustDatatype(),
];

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
    input.dispatchEvent(new Event("change", { bubbles: true }));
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
