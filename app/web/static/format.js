// How values read. The words are shared with the printable reports.

export const terms = await (await fetch("/static/terms.json")).json();

export const DASH = "–";

/** A user's own label has no entry, and stands as it is. */
export const word = (group, name) =>
  Object.hasOwn(terms[group], name) ? terms[group][name] : name;

export const capital = (text) => text && text[0].toUpperCase() + text.slice(1).replaceAll("_", " ");

/** The label of one of the API's names. */
export const label = (name) =>
  Object.hasOwn(terms.fields, name) ? terms.fields[name] : capital(name);

const formats = new Map();

function localised(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) {
    // A tie rounds as it does in the reports and on the command line.
    const always = { signDisplay: "negative", roundingMode: "halfEven" };
    formats.set(key, new Intl.NumberFormat("en", { ...always, ...options }));
  }
  // All of its digits, since 0.95 is a little less, and so is no tie.
  return formats.get(key).format(value.toPrecision(30)).replace("-", "−");
}

const withUnit = (text, unit) => (unit ? `${text}\u00a0${unit}` : text);

/** A pair is an interval. The unit `%` takes a share from 0 to 1. */
export function number(value, digits = 0, unit = "") {
  if (Array.isArray(value))
    return `${number(value[0], digits, unit)} to ${number(value[1], digits, unit)}`;
  if (!Number.isFinite(value)) return DASH;
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  if (unit === "%") return localised(value, { ...options, style: "percent" });
  return withUnit(localised(value, options), unit);
}

export function figures(value, count = 6, unit = "") {
  if (!Number.isFinite(value)) return DASH;
  return withUnit(localised(value, { maximumSignificantDigits: count }), unit);
}

const PREFIXES = [
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
  [1, ""],
  [1e-3, "m"],
  [1e-6, "µ"],
];

/** The factor and SI prefix that suit a value. */
export const prefixFor = (value) => PREFIXES.find(([size]) => Math.abs(value) >= size) ?? [1, ""];

export function si(value, unit, count = 4) {
  if (value == null) return DASH;
  const [size, prefix] = prefixFor(value);
  return figures(value / size, count, prefix + unit);
}

export const decibels = (value) => number(value, 1, "dB");

export const percent = (value) => (value == null ? DASH : number(value / 100, 0, "%"));

export const margin = (valueDb, isLowerBound) =>
  (isLowerBound && valueDb != null ? "≥\u00a0" : "") + decibels(valueDb);

export function duration(seconds) {
  if (seconds < 60) return si(seconds, "s", 3);
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

/** In the browser's time zone, as 2030-01-31 14:05:09. */
export const moment = (time) => new Date(time).toLocaleString("sv-SE");

export const metric = (name, metrics) =>
  number(metrics[name], terms.metrics[name].digits, terms.metrics[name].unit);

export function plain(value) {
  if (Array.isArray(value)) return value.map(plain).join(", ");
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (!value || typeof value !== "object") return String(value ?? DASH);
  return plain(Object.entries(value).map(([name, part]) => `${label(name)}: ${plain(part)}`));
}

export const className = (kind, name) =>
  kind === "table" ? name : word(kind === "link" ? "interference" : "effects", name);
