// The options of a flight's review, for a first one and for one again.

import {
  choice,
  field,
  fieldRow,
  folded,
  lines,
  linesField,
  numberField,
  radioChoice,
} from "../fields.js";

export const tagFields = ({ site, airframe }) =>
  fieldRow(
    field("Site", "site", { value: site, maxlength: 64 }),
    field("Airframe", "airframe", { value: airframe, maxlength: 64 }),
  );

export function reviewFields(radios, given = {}) {
  const usual = { placeholder: "The radio's" };
  const columns = linesField("Columns", "column", {
    hint: "Of a table, one a line, such as time_s=Clock (ms)",
  });
  columns.querySelector("textarea").value = given.column?.join("\n") ?? "";
  const ends = [
    ["", "From the log"],
    ["aircraft", "The aircraft"],
    ["ground", "The ground"],
  ];
  return [
    radioChoice(radios, given.radio, "From the log"),
    folded(
      "More options",
      fieldRow(
        numberField("tx_power_dbm", { ...usual, value: given.tx_power_dbm }),
        numberField("frequency_hz", { ...usual, min: 1, value: given.frequency_hz }),
      ),
      fieldRow(
        choice("Logged at", "local_end", ends, { value: given.local_end }),
        numberField("stale_after_s", { value: given.stale_after_s ?? 5 }),
      ),
      columns,
    ),
  ];
}

export const reviewQuery = ({ column, ...others }) => ({ ...others, column: lines(column) });
