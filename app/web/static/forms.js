// Forms. What one shows belongs to the values that it holds, and goes when they change.

import { setQuery } from "./address.js";
import { ApiError, cancelJob, follow, isOpen, upload } from "./api.js";
import { fill, h } from "./dom.js";
import { capital } from "./format.js";
import { problem, stack } from "./widgets.js";

function progressBar() {
  const [bar, label] = [h("progress", { "aria-label": "Progress" }), h("span")];
  const element = h("div.progress", bar, label);
  function show(text, fraction = 0) {
    label.textContent = fraction ? `${text}, ${Math.floor(100 * fraction)}%` : text;
    if (fraction) bar.value = fraction;
    else bar.removeAttribute("value");
  }
  return { element, show };
}

/** Fills `place` with a job's progress and a way to cancel it, while `onPoll` returns true. */
export function watch(job, place, onPoll, cancelLabel = "Cancel") {
  const progress = progressBar();
  const onclick = () => cancelJob(job).catch((error) => place.append(problem(error)));
  progress.element.append(h("button", { type: "button", onclick }, cancelLabel));
  fill(place, progress.element);
  return follow(job, (now, fault) => {
    const doing = now.state === "queued" ? "Waiting for a worker" : capital(now.stage) || "Working";
    progress.show(fault?.message ?? doing, now.progress);
    return onPoll(now);
  });
}

/** What an action can do while its form shows the progress. */
function newTask(status, show) {
  const progress = progressBar();
  progress.show("Working");
  fill(status, progress.element);
  return {
    show,
    report: progress.show,
    upload: (route, query, files) =>
      upload(route, query, files, (sent) =>
        sent < 1 ? progress.show("Uploading", sent) : progress.show("Working"),
      ),

    /** The job's result. An answer that is no job is its own result. */
    async finish(job) {
      return job.state ? (await this.succeeded(job)).result : job;
    },

    /** The job once it has succeeded. Any other end throws. */
    async succeeded(job) {
      const ended = await watch(job, status, () => status.isConnected);
      fill(status, progress.element);
      if (ended.state === "succeeded") return ended;
      const why = ended.error ?? (isOpen(ended) ? "The job goes on." : "The job was cancelled.");
      throw new ApiError(why, { code: ended.error_code, field: ended.error_field });
    },

    /** Someone who has left the page in the meantime is not pulled back. */
    go(hash) {
      if (!status.isConnected) return;
      if (location.hash !== hash) return void (location.hash = hash);
      history.replaceState(null, "");
      dispatchEvent(new HashChangeEvent("hashchange"));
    },
  };
}

function valuesOf(element) {
  const read = {
    number: (input) => Number((input.valueAsNumber * (input.dataset.scale ?? 1)).toPrecision(15)),
    checkbox: (input) => input.checked || undefined,
  };
  const values = {};
  for (const input of element.querySelectorAll("[name]")) {
    if (input.type === "file") values.files = [...input.files];
    else if (input.value.trim())
      values[input.name] = read[input.type] ? read[input.type](input) : input.value.trim();
  }
  return values;
}

/** Leads to the control that an error is about: its `field`, or the first that it names. */
function pointAt(element, { field, message }) {
  const names = [field, ...(message.match(/(?<=`)\w+(?=[`=])/g) ?? [])];
  const controls = [...element.querySelectorAll("[name]")];
  const control = names
    .map((name) => controls.find((one) => one.name === name?.split(".").at(-1)))
    .find(Boolean);
  control?.closest("details")?.setAttribute("open", "");
  control?.setAttribute("aria-invalid", true);
  control?.focus();
}

/** What was said of one file is not true of the next, unless that is the same file, mended. */
function forgetWithFile(element) {
  let before = "";
  function onchange({ target }) {
    const names = target.files && String([...target.files].map((file) => file.name));
    if (!names) return;
    if (before && names !== before) {
      for (const control of element.querySelectorAll(".of-file [name]")) {
        if (control.type === "checkbox") control.checked = false;
        else control.value = "";
      }
    }
    before = names;
  }
  element.addEventListener("change", onchange, true);
}

/** Takes away what a form shows, as a change of its values does. */
export const outdate = (element) => element.dispatchEvent(new Event("input"));

/**
 * `actions` maps each button's label to `(values, task) => …`. The first is the main one.
 * `task.show` puts an answer in `result`, which holds what it began with at all other times.
 */
export function form(fields, actions, result = stack()) {
  const status = h("div.status", { "aria-live": "polite" });
  const buttons = Object.keys(actions).map((label, place) =>
    h(place ? "button" : "button.primary", label),
  );
  const element = h("form", fields, h("div.actions", buttons), status);
  const idle = [...result.children];
  let edition = 0;
  let isBusy = false;

  function setBusy(busy) {
    isBusy = busy;
    // An answer must not arrive beside the name of another file.
    element.querySelector(".drop")?.toggleAttribute("inert", busy);
    // A disabled button would drop the keyboard's focus.
    for (const button of buttons) button.setAttribute("aria-disabled", busy);
  }

  function clear() {
    edition++;
    if (result.firstChild !== idle[0]) fill(result, idle);
    if (!isBusy) fill(status);
    for (const control of element.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  }

  forgetWithFile(element);
  element.addEventListener("input", clear);
  element.addEventListener(
    "invalid",
    (event) => event.target.closest("details")?.setAttribute("open", ""),
    true,
  );
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isBusy) return;
    clear();
    setBusy(true);
    const asked = edition;
    function show(...answer) {
      if (asked !== edition || !element.isConnected) return false;
      fill(result, answer);
      result.firstChild.scrollIntoView({ block: "nearest" });
      return true;
    }
    try {
      await actions[(event.submitter ?? buttons[0]).textContent](
        valuesOf(element),
        newTask(status, show),
      );
      fill(status);
    } catch (error) {
      setBusy(false);
      // Or choosing the same file again would count as no change.
      if (error.code === "file_changed") element.querySelector(".drop button").click();
      fill(status, problem(error));
      pointAt(element, error);
      status.scrollIntoView({ block: "nearest" });
      if (!(error instanceof ApiError)) throw error;
    } finally {
      setBusy(false);
    }
  });
  return element;
}

/** A form with no button, and what `draw` makes of its values. Both follow each change at once. */
export async function filters(fields, draw) {
  const result = stack();
  const element = h("form.inline.filters", { onsubmit: (event) => event.preventDefault() }, fields);
  let latest;
  async function show() {
    result.ariaBusy = true;
    const mine = (latest = draw(valuesOf(element)).catch(problem));
    const content = await mine;
    if (mine !== latest) return;
    fill(result, content);
    result.ariaBusy = false;
  }
  element.addEventListener("input", () => {
    setQuery(valuesOf(element));
    show();
  });
  await show();
  return [element, result];
}

export function dangerButton(label, action) {
  const element = form([], { [label]: action });
  element.querySelector("button").className = "danger";
  return element;
}

export const confirmDelete = (what) => confirm(`Delete ${what}? This cannot be undone.`);

export const deleteButton = (what, remove, listHash) =>
  dangerButton("Delete", async (_, task) => {
    if (!confirmDelete(what)) return;
    await remove();
    task.go(listHash);
  });
