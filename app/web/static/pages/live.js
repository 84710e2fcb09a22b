import { setQuery } from "../address.js";
import { get, getInBackground, path, send } from "../api.js";
import { fill, h } from "../dom.js";
import { choice, lockLossField, modelChoices, numberField, radioChoice, tick } from "../fields.js";
import { decibels, moment, number, terms, word } from "../format.js";
import { deleteButton, form } from "../forms.js";
import { watchLinks } from "../link-stream.js";
import { Alarm } from "../views/alarm.js";
import { LinkCard, whyUnknown } from "../views/link-card.js";
import {
  aside,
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

const RECENT_S = 600;
// A link that has just fallen silent is in trouble. One that has long been silent is not flying.
const WORST_FIRST = ["lost", "losing_lock", "risky", "stale", "minor", "unknown", "stable", "idle"];

function rank({ state: { threat }, last_received_s: heardS }) {
  const isIdle = threat === "stale" && Date.now() / 1000 - heardS > RECENT_S;
  return WORST_FIRST.indexOf(isIdle ? "idle" : threat);
}

/** Calls `refresh` with every link, each second. The alarm is for all of them, on either page. */
function watch(signal, refresh, loseContact) {
  const alarm = new Alarm(signal);
  let radios;
  watchLinks(signal, {
    onEvent: (event) => alarm.hear(event.link, event),
    onLinks(links) {
      alarm.show(links);
      // Asked for only now, so that the page opens and warns while the service is down.
      radios ??= getInBackground("/v1/radios", {}, EVENTS_TIMEOUT_MS).catch(() => (radios = null));
      const plot = async (linkCard, found) => (await radios) && linkCard.plot(found, await radios);
      refresh(links, plot);
    },
    onOutage(error) {
      alarm.showOutage(error);
      loseContact();
    },
  });
  return alarm.element;
}

/** Each leads to the first link with its threat. */
function tallyButtons(links, grid) {
  return Object.entries(terms.threats).flatMap(([threat, name]) => {
    const count = links.filter(({ state }) => state.threat === threat).length;
    const onclick = () => grid.querySelector(`.link-card[data-tone=${threat}] a`)?.focus();
    return count ? [h("button.badge", { "data-tone": threat, onclick }, `${name}: ${count}`)] : [];
  });
}

export async function livePage({ query, signal }) {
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

  const onchange = ({ target }) => setQuery({ hide: target.checked ? "stale" : null });
  const hideStale = tick("Hide stale links", "hide", { checked: query.hide === "stale", onchange });

  function refresh(all, plot) {
    const isShown = ({ state }) => state.threat !== "stale" || !hideStale.control.checked;
    const links = all
      .filter(isShown)
      .sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, "en", { numeric: true }));
    const ids = links.map(({ id }) => id);
    if (String(ids) !== String([...cards.keys()])) {
      const title = ({ name }) => link(path`#/live/${name}`, name);
      const kept = links.map(
        (found) => cards.get(found.id) ?? new LinkCard(found, title(found), 190),
      );
      const focused = document.activeElement;
      cards.clear();
      kept.forEach((linkCard, n) => cards.set(ids[n], linkCard));
      fill(
        grid,
        kept.map((linkCard) => linkCard.element),
      );
      focused.focus({ preventScroll: true });
    }
    [nothing.hidden, grid.hidden] = [all.length > 0, !links.length];
    links.forEach((found) => cards.get(found.id).show(found));
    const counts = tallyButtons(all, grid);
    if (counts.map((button) => button.textContent).join("") !== tally.textContent)
      fill(tally, counts);
    const shown = links.filter(({ id }, n) => (grid.isConnected ? cards.get(id).isInSight : n < 8));
    shown.forEach((found) => plot(cards.get(found.id), found));
  }

  const alarm = watch(signal, refresh, () => {
    cards.forEach((linkCard) => linkCard.showNoContact());
    fill(tally);
  });
  return [
    heading("Live", {
      about:
        "Every link that reports to this service, updated each second. Keep this page open for its alarm.",
      actions: [tally, hideStale],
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
  [
    "Cause",
    (event) =>
      whyUnknown(event) || (event.threat === "stale" ? "No data" : word("causes", event.cause)),
  ],
  ["Fade margin", (event) => decibels(event.fade_margin_db), "figure"],
  [
    "Capture",
    ({ prediction_id: id, interference }) =>
      id && link(path`#/history/${id}`, word("interference", interference) ?? "Open"),
  ],
];

async function settingsForm(route, { radio, model, lock_loss_snr_db, stale_after_s, ...others }) {
  const [radios, models] = await Promise.all([get("/v1/radios"), modelChoices("link")]);
  return form(
    [
      radioChoice(radios, radio, "From its reports"),
      choice("Model", "model", [["", "None"], ...models], { value: model }),
      lockLossField(lock_loss_snr_db),
      numberField("stale_after_s", { value: stale_after_s, required: true }),
    ],
    {
      async Save(values, task) {
        await send("PUT", route, { ...others, ...values });
        task.go(location.hash);
      },
    },
  );
}

export async function linkPage({ signal }, name) {
  const route = path`/v1/links/${name}`;
  const controls = await settingsForm(route, (await get(route)).settings);
  const linkCard = new LinkCard({ name }, "Now", 300);
  const [events, details] = [stack(), stack()];
  let eventCount;

  function loseContact() {
    linkCard.showNoContact();
    fill(details);
  }

  function refresh(links, plot) {
    const found = links.find((one) => one.name === name);
    if (!found) return loseContact();
    const { state } = found;
    linkCard.show(found);
    plot(linkCard, found);
    fill(
      details,
      facts([
        ["Radio", word("radios", found.radio) ?? "Not known yet"],
        ["Its samples", number(found.sample_count)],
        ["Margin, this end", decibels(state.local_fade_margin_db)],
        ["Margin, far end", decibels(state.remote_fade_margin_db)],
        ["Noise over quiet", decibels(state.noise_rise_db)],
      ]),
    );
    if (found.event_count === eventCount) return;
    eventCount = found.event_count;
    getInBackground(`${route}/events`, { limit: 50 }, EVENTS_TIMEOUT_MS).then(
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
    heading(name, {
      under: ["#/live", "Live"],
      actions: deleteButton(
        `${name} with its samples and events`,
        () => send("DELETE", route),
        "#/live",
      ),
    }),
    alarm,
    linkCard.element,
    bench(aside(card("Link", details), card("Settings", controls)), card("Latest events", events)),
  ];
}
