// The public API, called with the session cookie.

const SAME_SITE = { "X-Requested-With": "dashboard" };
const UNREACHABLE = "The service does not answer. Check that it is running and reachable.";
const [LEAST_POLL_MS, MOST_POLL_MS] = [20, 400];

export class ApiError extends Error {
  constructor(message, { status = 0, code = "", field = null } = {}) {
    super(message);
    Object.assign(this, { status, code, field });
  }
}

/** A template tag that keeps each value within one segment of the path. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Blank values are left out, and a list repeats its name. */
export function withQuery(route, query = {}) {
  const pairs = Object.entries(query)
    .flatMap(([name, value]) => [value].flat().map((item) => [name, item]))
    .filter(([, value]) => value != null && value !== "");
  return pairs.length ? `${route}?${new URLSearchParams(pairs)}` : route;
}

function request(method, route, { body = null, type, timeoutMs = 0, onProgress, stays } = {}) {
  // Unlike fetch, this tells how far an upload is.
  const call = Object.assign(new XMLHttpRequest(), { responseType: "json", timeout: timeoutMs });
  call.open(method, route);
  const headers = { ...SAME_SITE, ...(type && { "Content-Type": type }) };
  for (const header of Object.entries(headers)) call.setRequestHeader(...header);
  if (onProgress) call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  return new Promise((resolve, reject) => {
    call.onloadend = () => {
      const { status, response } = call;
      if (status >= 200 && status < 300) return resolve(response);
      if (status === 401 && route !== "/sign-in" && !stays)
        location.replace(`/sign-in${location.hash}`);
      if (!status) return reject(new ApiError(UNREACHABLE, { code: "unreachable" }));
      reject(
        new ApiError(response?.detail ?? `The service answered ${status}.`, {
          ...response,
          status,
        }),
      );
    };
    call.send(body);
  });
}

export const get = (route, query) => request("GET", withQuery(route, query));

/** For a page that is watched: leaving it for the sign-in page would end its alarm in silence. */
export const getInBackground = (route, query, timeoutMs) =>
  request("GET", withQuery(route, query), { timeoutMs, stays: true });

export const send = (method, route, json) =>
  request(method, route, json && { body: JSON.stringify(json), type: "application/json" });

/** A browser refuses to read a file that has changed since it was chosen. */
const requireReadable = (file) =>
  file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      const why = `${file.name} has changed or moved since it was chosen. Choose it again.`;
      throw new ApiError(why, { code: "file_changed", field: "files" });
    });

/** Two files are a SigMF pair. */
export async function upload(route, query, files, onProgress) {
  await Promise.all(files.map(requireReadable));
  if (files.length === 1) {
    const options = { body: files[0], type: "application/octet-stream", onProgress };
    return request("POST", withQuery(route, { ...query, filename: files[0].name }), options);
  }
  const body = new FormData();
  for (const file of files) body.append("file", file);
  return request("POST", withQuery(route, query), files.length ? { body, onProgress } : {});
}

/** Every item of a listing. */
export async function getAll(route, query) {
  const items = [];
  let cursor;
  do {
    const page = await get(route, { ...query, limit: 1000, cursor });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const isOpen = (job) => job.state === "queued" || job.state === "running";

export const cancelJob = (job) => send("POST", path`/v1/jobs/${job.id}/cancel`);

/** Polls for as long as the job is open and `onPoll` returns true. A job outlives a restart. */
export async function follow(job, onPoll) {
  const startMs = performance.now();
  let fault;
  while (onPoll(job, fault) && isOpen(job)) {
    // The end of a job is seen at most a tenth late.
    const tenthMs = (performance.now() - startMs) / 10;
    await pause(Math.min(Math.max(tenthMs, LEAST_POLL_MS), MOST_POLL_MS));
    try {
      [job, fault] = [await get(path`/v1/jobs/${job.id}`), null];
    } catch (error) {
      if (error.status >= 400 && error.status < 500) throw error;
      fault = error;
    }
  }
  return job;
}
