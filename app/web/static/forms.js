// Forms that show how their upload and job are getting on.

import { ApiError, cancelJob, follow, isOpen, upload } from "./api.js";
import { fill, h } from "./dom.js";
import { capital } from "./format.js";
import { problem } from "./widgets.js";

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
function newTask(status) {
  const progress = progressBar();
  progress.show("Working");
  fill(status, progress.element);
  return {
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
      throw new ApiError(why, { code: ended.error_code });
    },

    /** Someone who has left the page in the meantime is not pulled back. */
    go(hash) {
      if (!status.isConnected) return;
      if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
      else location.hash = hash;
    },
  };
}

function valuesOf(element) {
  const read = {
    number: (input) => input.valueAsNumber,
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

/** `actions` maps each button's label to `(values, task) => …`. The first is the main one. */
export function form(fields, actions) {
  const status = h("div.status", { "aria-live": "polite" });
  const buttons = Object.keys(actions).map((label, place) =>
    h(place ? "button" : "button.primary", label),
  );
  const element = h("form", fields, h("div.actions", buttons), status);
  let isBusy = false;

  function setBusy(busy) {
    isBusy = busy;
    // An answer must not arrive beside the name of another file.
    element.querySelector(".drop")?.toggleAttribute("inert", busy);
    // A disabled button would drop the keyboard's focus.
    for (const button of buttons) button.setAttribute("aria-disabled", busy);
  }

  element.addEventListener(
    "invalid",
    (event) => event.target.closest("details")?.setAttribute("open", ""),
    true,
  );
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    try {
      await actions[(event.submitter ?? buttons[0]).textContent](
        valuesOf(element),
        newTask(status),
      );
      fill(status);
    } catch (error) {
      fill(status, problem(error));
      status.scrollIntoView({ block: "nearest" });
      if (!(error instanceof ApiError)) throw error;
    } finally {
      setBusy(false);
    }
  });
  return element;
}

export function deleteButton(what, remove, listHash) {
  const element = form([], {
    async Delete(_, task) {
      if (!confirm(`Delete ${what}? This cannot be undone.`)) return;
      await remove();
      task.go(listHash);
    },
  });
  element.querySelector("button").className = "danger";
  return element;
}
