// The space that the service has left, in the bar of every page.

import { getInBackground } from "../api.js";
import { si } from "../format.js";

const EVERY_MS = 60_000;
const [HOUR_S, DAY_S] = [3600, 86_400];

function lasting(seconds) {
  if (seconds == null) return "";
  if (seconds < 2 * DAY_S) return `, full in ${(seconds / HOUR_S).toFixed(1)} h`;
  return `, full in ${Math.round(seconds / DAY_S)} days`;
}

export async function watchSpace(label) {
  setTimeout(watchSpace, EVERY_MS, label);
  const storage = await getInBackground("/v1/storage").catch(() => null);
  delete label.dataset.tone;
  if (!storage) return label.replaceChildren();
  const { left_bytes: left, lasts_s: lasts } = storage;
  label.textContent = left ? `Disk: ${si(left, "B", 3)} free${lasting(lasts)}` : "Disk full";
  if (!left) label.dataset.tone = "failed";
  else if (lasts != null && lasts < DAY_S) label.dataset.tone = "risky";
}
