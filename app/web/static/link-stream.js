// Follows every link on one stream, as a browser keeps only six connections to a host.

import { ApiError, getInBackground } from "./api.js";

const PATIENCE_MS = 4000; // the service sends the links every second
const RETRY_MS = 1000;

/** `onOutage` is called when the stream fails or falls silent, and again with the reason. */
export function watchLinks(signal, { onLinks, onEvent, onOutage }) {
  let source, timer, fault;
  let heardMs = Date.now();

  function next(step, delayMs) {
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(step, delayMs);
  }

  function open() {
    source = new EventSource("/v1/links/-/stream");
    source.onerror = fail;
    source.addEventListener("threat", ({ data }) => onEvent(JSON.parse(data)));
    source.addEventListener("links", ({ data }) => {
      [heardMs, fault] = [Date.now(), null];
      next(fail, PATIENCE_MS);
      onLinks(JSON.parse(data));
    });
    next(fail, PATIENCE_MS);
  }

  function fail() {
    source.close();
    next(open, RETRY_MS);
    onOutage((fault ??= new ApiError("The service's stream has stopped.")));
    // A stream does not tell why it was refused.
    getInBackground("/session", {}, PATIENCE_MS).catch(
      (error) => fault && onOutage((fault = error)),
    );
  }

  if (signal.aborted) return;
  open();
  // Timers stand still while a tablet sleeps.
  const onReturn = () => Date.now() - heardMs > PATIENCE_MS && fail();
  document.addEventListener("visibilitychange", onReturn, { signal });
  signal.addEventListener("abort", () => {
    source.close();
    clearTimeout(timer);
  });
}
