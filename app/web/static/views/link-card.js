// One live link: its threat, its readings, and a chart of its last two minutes.

import { ApiError, getInBackground, path } from "../api.js";
import { chart, cutLines, extent } from "../chart.js";
import { fill, h } from "../dom.js";
import { DASH, capital, decibels, moment, number, percent, word } from "../format.js";
import { badge, readouts } from "../widgets.js";

const WINDOW_S = 120;
const SLACK_S = 5;
const MOST_SAMPLES = 10000;
const SAMPLES_TIMEOUT_MS = 15000;
const NO_RADIO = "No radio reports on this link, so it is never shown as stable.";
const NO_LIMIT = " For margins and warnings, give it a model or a lock-loss SNR in its settings.";

// The first of these that a link reports is charted.
const READINGS = [
  ["Fade margin (dB)", (row) => row.fade_margin_db],
  ["SNR (dB)", (row) => row.sample.snr_db],
  ["Link quality (%)", (row) => row.sample.quality_pct],
  ["RSSI (dBm)", (row) => row.sample.rssi_dbm],
];

export function whyUnknown({ threat, receiver, fade_margin_db }) {
  if (threat !== "unknown") return false;
  if (receiver && fade_margin_db == null)
    return "A receiver cannot vouch for a link, and no radio gave a margin.";
  return "No reading gives a margin. The link may lack a radio profile or a lock-loss SNR, or its samples are late.";
}

const reason = (state) => whyUnknown(state) && h("p.muted", whyUnknown(state));

function receiverReadouts(state) {
  const heard = state.receiver === "stale" ? "No samples" : `${percent(state.judged_pct)} judged`;
  return [
    state.interference && ["Interference", word("interference", state.interference)],
    state.margin_db != null && ["Interference margin", decibels(state.margin_db)],
    state.receiver && ["Receiver", heard],
  ];
}

function stateReadouts(state) {
  const trend = ["falling", "rising"].includes(state.trend)
    ? `${capital(state.trend)} ${number(Math.abs(state.trend_db_per_s), 2, "dB/s")}`
    : capital(state.trend);
  return readouts(
    ["Fade margin", decibels(state.fade_margin_db)],
    ["Cause", word("causes", state.cause) ?? DASH],
    ["Trend", trend ?? DASH],
    state.quality_pct != null && ["Quality", percent(state.quality_pct)],
    ...receiverReadouts(state),
    state.time_to_loss_s >= 1 && [
      "At this rate, losing lock in",
      number(state.time_to_loss_s, 0, "s"),
    ],
  );
}

export class LinkCard {
  #samples = [];
  #sampleCount = 0;
  #clockSetS = 0;
  #plotting = null;
  #x = { label: "Time before the latest sample (s)", range: [-WINDOW_S, 0] };
  #y = { label: READINGS[0][0], range: [0, 40] };
  #draw = () => [];
  #threat = h("div", { role: "status" });
  #state = h("div");
  #heard = h("small");

  constructor({ name }, title, height) {
    const draw = (marks) => this.#draw(marks);
    this.name = name;
    this.chart = chart({
      name: `The last two minutes of ${name}`,
      height,
      x: this.#x,
      y: this.#y,
      draw,
    });
    const header = h("header", h("h2", title), this.#threat);
    this.element = h(
      "section.card.link-card",
      { "aria-label": name },
      header,
      this.#state,
      this.chart,
      this.#heard,
    );
  }

  #setThreat(threat, text) {
    this.element.dataset.tone = threat;
    // A screen reader announces each change of this element, so it changes only with the threat.
    if (this.#threat.textContent !== text) fill(this.#threat, badge(threat, text));
  }

  show({ state, sample_count, settings, last_received_s: heardS }) {
    this.#heard.textContent = heardS ? `Last heard ${moment(1000 * heardS)}` : "";
    this.#setThreat(state.threat, word("threats", state.threat));
    const heard = state.receiver && readouts(...receiverReadouts(state));
    const onlyListens = Boolean(heard) && !sample_count;
    this.chart.hidden = !sample_count;
    const lacksLimit = !settings.model && settings.lock_loss_snr_db == null;
    if (state.threat !== "stale")
      return fill(
        this.#state,
        onlyListens
          ? [heard, h("p.muted", NO_RADIO, lacksLimit && NO_LIMIT)]
          : [stateReadouts(state), reason(state)],
      );
    const silence =
      sample_count || heard
        ? `No current data${heard && sample_count ? " from the radio" : ""} for over ${settings.stale_after_s} s. The link's state is not known.`
        : "No sample has arrived yet.";
    fill(this.#state, h("p.silence", silence), heard);
  }

  showNoContact() {
    this.#setThreat("stale", "No contact");
    fill(
      this.#state,
      h("p.silence", "The service has not reported on it. The link's state is not known."),
    );
  }

  get isInSight() {
    const { top, bottom } = this.element.getBoundingClientRect();
    return bottom > -innerHeight && top < 2 * innerHeight;
  }

  async #fetchSamples({ sample_count, settings, state, clock_set_s }) {
    // Times from before the sender's clock went back do not belong on the same axis.
    if (clock_set_s !== this.#clockSetS) [this.#samples, this.#clockSetS] = [[], clock_set_s];
    // A stale state may be dated at the end of the silence that made it so.
    const nowS = state.time_s - (state.threat === "stale" ? settings.stale_after_s : 0);
    const isRecent = (row) => row.time_s > nowS - WINDOW_S - SLACK_S;
    const kept = this.#samples.filter(isRecent);
    const query = {
      after_s: kept.at(-1)?.time_s ?? nowS - WINDOW_S - SLACK_S,
      current_clock: true,
      limit: MOST_SAMPLES,
    };
    const route = path`/v1/links/${this.name}/samples`;
    const news = await getInBackground(route, query, SAMPLES_TIMEOUT_MS);
    if (news.length < MOST_SAMPLES) this.#sampleCount = sample_count;
    return (this.#samples = [...kept, ...news]);
  }

  /** A slow chart must not hold up the next state, so nothing waits for it. */
  plot(found, radios) {
    this.#plotting ??= this.#plot(found, radios[found.radio])
      .catch((error) => error instanceof ApiError || reportError(error)) // the next state retries
      .finally(() => (this.#plotting = null));
  }

  async #plot(found, radio) {
    if (found.sample_count === this.#sampleCount) return;
    const { settings } = found;
    const rows = await this.#fetchSamples(found);
    const latestS = rows.at(-1)?.time_s;
    const [label, read] =
      READINGS.find(([, of]) => rows.some((row) => of(row) != null)) ?? READINGS[0];
    const isMargin = label === READINGS[0][0];

    const [xs, ys, spans] = [[], [], []];
    rows.forEach((row, n) => {
      const [start, end] = [row.time_s - latestS, (rows[n + 1] ?? row).time_s - latestS];
      const isSilence = end - start > settings.stale_after_s;
      xs.push(start, ...(isSilence ? [start] : []));
      ys.push(read(row), ...(isSilence ? [null] : []));
      const threat = isSilence ? "stale" : (row.threat ?? spans.at(-1)?.threat);
      if (spans.length && spans.at(-1).threat === threat) spans.at(-1).end = end;
      else spans.push({ start, end, threat });
    });
    Object.assign(this.#y, { label, range: extent([ys, isMargin ? [0, 20] : []]) });
    this.#draw = ({ level, line, span }) => [
      spans.map(
        ({ start, end, threat }) => threat && threat !== "stable" && span(start, end, threat),
      ),
      isMargin && cutLines(level, radio),
      line(xs, ys),
    ];
    this.chart.redraw();
  }
}
