// What Back and a reload bring back: the filters in the address, and the rest beside it.

import { withQuery } from "./api.js";

history.scrollRestoration = "manual"; // a page is not there yet when the browser would scroll

export const remember = (values) => history.replaceState({ ...history.state, ...values }, "");

export const setQuery = (query) =>
  history.replaceState(history.state, "", withQuery(location.hash.split("?")[0], query));

const controlsOf = (main) => [...main.querySelectorAll("form:not(.filters) [name]")];
const propertyOf = ({ type }) => ({ file: "files", checkbox: "checked" })[type] ?? "value";

// The browser's history cannot hold a file, so it holds a key to one, which a reload spoils.
const files = new Map();

function keyOf(file) {
  const key = `${file.name} ${file.size} ${file.lastModified}`;
  files.set(key, file);
  return key;
}

export function rememberForms(main) {
  const read = (control) =>
    control.files ? [...control.files].map(keyOf) : control[propertyOf(control)];
  remember({ forms: controlsOf(main).map((control) => [control.name, read(control)]) });
}

function fileList(keys) {
  const transfer = new DataTransfer();
  for (const key of keys) if (files.has(key)) transfer.items.add(files.get(key));
  return transfer.files;
}

export async function restore(main, { forms = [], top = 0 }) {
  forms.forEach(([name, value], place) => {
    // Looked up each time, as one choice may decide what the next offers.
    const control = controlsOf(main)[place];
    const isOffered = [...(control?.options ?? [{ value }])].some((one) => one.value === value);
    // Without its file, what was said of it would pass to the next one.
    if (!files.size && control?.closest(".of-file")) return;
    if (control?.name !== name || !isOffered || control[propertyOf(control)] === value) return;
    control[propertyOf(control)] = control.files ? fileList(value) : value;
    control.closest("details")?.setAttribute("open", "");
    control.dispatchEvent(new Event("change"));
  });
  let height;
  while (
    height !== (height = document.documentElement.scrollHeight) &&
    height < top + innerHeight
  ) {
    await main.querySelector(".more button")?.onclick();
  }
  scrollTo(0, top);
}
