import { get, getInBackground, path } from "../api.js";
import { fill, h } from "../dom.js";
import { capital, decibels, moment, number, terms, word } from "../format.js";
import { watchLinks } from "../link-stream.js";
import { Alarm } from "../views/alarm.js";
import { LinkCard } from "../views/link-card.js";
import {
  bench,
  card,
  command,
  empty,
  facts,
  heading,
  link,
  stack,
  table,
  threatBadge,
} from "../widgets.js";

const EVENTS_TIMEOUT_MS = 3000;

/** Calls `refresh` with every link, each second. The alarm is for all of them, on either page. */
function watch(signal, refresh, loseContact) {
  const alarm = new Alarm(signal);
  watchLinks(signal, {
    onEvent: (event) => alarm.hear(event.link, event),
    onLinks(links) {
      alarm.show(links);
      refresh(links);
    },
    onOutage(error) {
      alarm.showOutage(error);
      loseContact();
    },
  });
  return alarm.element;
}

/** Cards keep their places, so these lead to trouble that is off the screen. */
function tallyButtons(links, grid) {
  return Object.entries(terms.threats).flatMap(([threat, name]) => {
    const count = links.filter(({ state }) => state.threat === threat).length;
    const onclick = () => grid.querySelector(`.link-card[data-tone=${threat}] a`)?.focus();
    return count ? [h("button.badge", { "data-tone": threat, onclick }, `${name}: ${count}`)] : [];
  });
}

export async function livePage({ signal }) {
  const radios = await get("/v1/radios");
  const cards = new Map();
  const [grid, tally] = [h("div.links"), h("div.actions")];
  const nothing = empty(
    "No live links yet",
    "A link appears here as soon as a ground station posts its telemetry. To try it, replay a simulated flight:",
    command(
      "emigauge simulate flight flight.tlog\nemigauge bridge flight.tlog --link demo --speed 5",
    ),
  );

  nothing.hidden = true;

  function refresh(links) {
    links.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const ids = links.map(({ id }) => id);
    if (String(ids) !== String([...cards.keys()])) {
      const title = ({ name }) => link(path`#/live/${name}`, name);
      const kept = links.map(
        (found) => cards.get(found.id) ?? new LinkCard(found, title(found), 190),
      );
      cards.clear();
      kept.forEach((linkCard, n) => cards.set(ids[n], linkCard));
      fill(
        grid,
        kept.map((linkCard) => linkCard.element),
      );
    }
    [nothing.hidden, grid.hidden] = [links.length > 0, !links.length];
    links.forEach((found) => cards.get(found.id).show(found));
    const counts = tallyButtons(links, grid);
    if (counts.map((button) => button.textContent).join("") !== tally.textContent)
      fill(tally, counts);
    const shown = links.filter(({ id }, n) => (grid.isConnected ? cards.get(id).isInSight : n < 8));
    shown.forEach((found) => cards.get(found.id).plot(found, radios));
  }

  const alarm = watch(signal, refresh, () => {
    cards.forEach((linkCard) => linkCard.showNoContact());
    fill(tally);
  });
  return [
    heading("Live", {
      about: "Every link that reports to this service, updated each second. Keep this page open for its alarm.",
      actions: tally,
    }),
    alarm,
    grid,
    nothing,
  ];
}

const EVENT_COLUMNS = [
  // A sender may count from its own start, and not from 1970.
  ["Time", ({ time_s }) => (time_s > 1e9 ? moment(1000 * time_s) : number(time_s, 1, "s")), "time"],
  ["Threat", (event) => threatBadge(event.threat)],
  ["Before", (event) => word("threats", event.previous_threat)],
  ["Cause", (event) => capital(event.cause)],
  ["Fade margin", (event) => decibels(event.fade_margin_db), "figure"],
  [
    "Capture",
    ({ prediction_id: id, interference }) =>
      id && link(path`#/history/${id}`, word("interference", interference) ?? "Open"),
  ],
];

export async function linkPage({ signal }, name) {
  const [radios] = await Promise.all([get("/v1/radios"), get(path`/v1/links/${name}`)]);
  const linkCard = new LinkCard({ name }, "Now", 300);
  const [events, details] = [stack(), stack()];
  let eventCount;

  function loseContact() {
    linkCard.showNoContact();
    fill(details);
  }

  function refresh(links) {
    const found = links.find((one) => one.name === name);
    if (!found) return loseContact();
    const { state, settings } = found;
    linkCard.show(found);
    linkCard.plot(found, radios);
    fill(
      details,
      facts([
        ["Radio profile", found.radio ?? "Not known yet"],
        ["Model", settings.model],
        ["Stale after", `${settings.stale_after_s} s`],
        ["Samples", number(found.sample_count)],
        ["Margin, this end", decibels(state.local_fade_margin_db)],
        ["Margin, far end", decibels(state.remote_fade_margin_db)],
        ["Noise over quiet", decibels(state.noise_rise_db)],
      ]),
    );
    if (found.event_count === eventCount) return;
    eventCount = found.event_count;
    getInBackground(path`/v1/links/${name}/events`, { limit: 50 }, EVENTS_TIMEOUT_MS).then(
      (latest) =>
        fill(
          events,
          latest.length
            ? table(EVENT_COLUMNS, latest.reverse())
            : h("p.muted", "Changes of threat and cause will be listed here."),
        ),
      () => (eventCount = null), // so that the next state tries again
    );
  }

  const alarm = watch(signal, refresh, loseContact);
  return [
    heading(name, { under: ["#/live", "Live"] }),
    alarm,
    linkCard.element,
    bench(card("Link", details), card("Latest events", events)),
  ];
}
