// Shows the page that the address names.

import { remember, rememberForms, restore } from "./address.js";
import { ApiError, get, send } from "./api.js";
import { fill, h } from "./dom.js";
import { assessPage } from "./pages/assess.js";
import { datasetPage, datasetsPage } from "./pages/datasets.js";
import { flightPage } from "./pages/flight.js";
import { flightsPage } from "./pages/flights.js";
import { historyPage, predictionPage } from "./pages/history.js";
import { lidarPage } from "./pages/lidar.js";
import { linkPage, livePage } from "./pages/live.js";
import { modelPage, modelsPage } from "./pages/models.js";
import { recordingPage, surveyPage, surveysPage } from "./pages/survey.js";
import { trainingPage } from "./pages/training.js";
import { versionPage } from "./pages/version.js";
import { watchSpace } from "./views/space.js";
import { empty, heading, link, problem } from "./widgets.js";

// By the first part of the path, then by how many parts follow it. A page is called with
// `{ query, signal }` and those parts. The signal aborts when the user leaves.
const PAGES = new Map([
  ["assess", [assessPage]],
  ["live", [livePage, linkPage]],
  ["flights", [flightsPage, flightPage]],
  ["surveys", [surveysPage, surveyPage]],
  ["recordings", [surveysPage, recordingPage]],
  ["datasets", [datasetsPage, datasetPage]],
  ["models", [modelsPage, modelPage, versionPage]],
  ["training", [modelsPage, trainingPage]],
  ["lidar", [lidarPage]],
  ["history", [historyPage, predictionPage]],
]);

const RETRY_MS = 2000;

const main = document.querySelector("main");
let visit;

const missingPage = () => [
  heading("No such page"),
  empty("This address leads nowhere", ["Start from ", link("#/assess", "Assess"), "."]),
];

async function show(event) {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [route, search] = location.hash.slice(2).split("?");
  const [name = "assess", ...parts] = route.split("/").filter(Boolean);
  const section = { training: "models", recordings: "surveys" }[name] ?? name;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
  }
  main.ariaBusy = true;
  const kept = history.state ?? {};
  let content;
  try {
    const page = PAGES.get(name)?.[parts.length] ?? missingPage;
    const query = Object.fromEntries(new URLSearchParams(search));
    content = await page({ query, signal }, ...parts.map(decodeURIComponent));
  } catch (error) {
    content = [heading("This page cannot be shown"), problem(error)];
    if (!(error instanceof ApiError)) console.error(error);
    else if (error.code === "unreachable" || error.status > 500) {
      content.push(h("p.muted", "It opens by itself when the service is back."));
      setTimeout(() => signal.aborted || show(), RETRY_MS);
    }
  }
  if (signal.aborted) return;
  fill(main, content);
  main.ariaBusy = false;
  document.title = `${main.querySelector("h1").textContent} · emigauge`;
  if (event) main.focus({ preventScroll: true });
  await restore(main, kept);
}

const signOut = document.querySelector("#sign-out");
signOut.addEventListener("click", () =>
  send("DELETE", "/session").then(
    () => location.replace("/sign-in"),
    (error) => main.prepend(problem(error)),
  ),
);
document.querySelector("#skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", show);
for (const type of ["input", "change"]) main.addEventListener(type, () => rememberForms(main));
for (const type of ["click", "scrollend"]) {
  addEventListener(type, () => main.ariaBusy === "true" || remember({ top: scrollY }));
}

// A file that misses its zone would otherwise be opened in place of the dashboard.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.target.type !== "file" && event.dataTransfer.types.includes("Files")) {
      event.preventDefault();
      event.dataTransfer.dropEffect = "none";
    }
  });
}

show();
watchSpace(document.querySelector("#space"));
get("/session").then(
  ({ name }) => (signOut.title = `Signed in as ${name}`),
  () => {}, // the page itself tells of an outage
);
