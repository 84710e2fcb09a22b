// Shows and sounds what is wrong with any live link, or with the service that watches them.

import { fill, h } from "../dom.js";
import { word } from "../format.js";
import { Speaker } from "../speaker.js";

const REPEAT_MS = 10000;
const GATHER_MS = 100; // a backlog's events come in a burst
const MOST_SPOKEN = 3;
// How many beeps each threat gets, which also ranks them. From two on, the alarm repeats.
const BEEPS = { stable: 0, unknown: 1, minor: 1, stale: 2, risky: 3, losing_lock: 4, lost: 5 };
const REPEATS_FROM = 2;
const OUTAGE = {
  tone: "failed",
  beeps: 5,
  text: "No contact with the service. No link is watched",
};

function phrase(name, { threat, cause, receiver, interference }) {
  const said = threat === "stale" ? "no current data" : word("threats", threat).toLowerCase();
  const why = cause && cause !== "unknown" ? `, ${cause}` : "";
  const isHeard = receiver === "listening" && interference !== "none";
  const heard = isHeard ? `, hearing ${word("interference", interference)}` : "";
  return { tone: threat, beeps: BEEPS[threat], text: `${name}: ${said}${why}${heard}` };
}

const worstFirst = (items) => items.toSorted((a, b) => b.beeps - a.beeps);

export class Alarm {
  #links = new Map(); // by name: its phrase, and whether that was acknowledged
  #outage = null;
  #news = new Map(); // by name: the worst that is yet to be said
  #gathering;
  #repeating;
  #signal;
  #speaker;
  #message = h("div", { role: "alert" });
  #acknowledge = h("button", { onclick: () => this.#silence() }, "Acknowledge");
  #banner = h("div", this.#message, this.#acknowledge);
  #soundText = h("span");
  #test = h("button", { onclick: () => this.#tell(Symbol(), { text: "Sound is on", beeps: 1 }) });
  #sound = h("div", this.#soundText, this.#test);
  element = h("section.alarm", { "aria-label": "Alarm" }, this.#banner, this.#sound);

  constructor(signal) {
    this.#signal = signal;
    this.#speaker = new Speaker(signal, () => {
      this.#draw();
      this.#announce();
    });
    this.#draw();
  }

  /** A link that has been silent since before the page opened is not flying, so is left out. */
  hear(name, state) {
    const [before, now] = [this.#links.get(name), phrase(name, state)];
    if (before ? before.text === now.text : state.threat === "stale") return;
    this.#links.set(name, now);
    if (before || now.beeps) this.#tell(name, now);
  }

  show(links) {
    if (this.#outage) this.#tell(OUTAGE, { text: "The service is back", beeps: 0 });
    this.#outage = null;
    const states = new Map(links.map(({ name, state }) => [name, state]));
    for (const [name, { isAcknowledged }] of this.#links) {
      if (states.has(name)) continue;
      // To the pilot, a link that was deleted in flight has fallen silent.
      if (isAcknowledged) this.#links.delete(name);
      else states.set(name, { threat: "stale" });
    }
    states.forEach((state, name) => this.hear(name, state));
    this.#draw();
  }

  showOutage(error) {
    if (!this.#outage) this.#tell(OUTAGE, OUTAGE);
    this.#outage = Object.assign(this.#outage ?? { ...OUTAGE }, { error });
    this.#draw();
  }

  /** Silence that was acknowledged is a flight that has ended. */
  get #troubles() {
    if (this.#outage) return [this.#outage];
    const isOver = ({ tone, isAcknowledged }) => tone === "stale" && isAcknowledged;
    return worstFirst([...this.#links.values()].filter((one) => one.beeps && !isOver(one)));
  }

  get #ringing() {
    return this.#troubles.filter((one) => one.beeps >= REPEATS_FROM && !one.isAcknowledged);
  }

  #silence() {
    for (const trouble of this.#troubles) trouble.isAcknowledged = true;
    this.#test.focus(); // the button that had the focus is about to go
    this.#draw();
  }

  #tell(about, item) {
    if (!(this.#news.get(about)?.beeps > item.beeps)) this.#news.set(about, item);
    this.#gathering ??= setTimeout(() => this.#announce(), GATHER_MS);
  }

  /** What still rings is said with the news, so that good news never cuts a warning short. */
  #announce() {
    clearTimeout(this.#gathering);
    clearTimeout(this.#repeating);
    if (this.#signal.aborted) return;
    const news = [...this.#news.values()];
    const ringing = this.#ringing.filter(({ text }) => !news.some((one) => one.text === text));
    const items = worstFirst([...news, ...ringing]);
    [this.#news, this.#gathering] = [new Map(), null];
    this.#draw();
    if (!items.length) return;
    const texts = items.slice(0, MOST_SPOKEN).map(({ text }) => text);
    if (items.length > MOST_SPOKEN) texts.push(`And ${items.length - MOST_SPOKEN} more`);
    this.#speaker.say(texts.join(". "), items[0].beeps);
    this.#repeating = setTimeout(() => this.#announce(), REPEAT_MS);
  }

  #draw() {
    const [troubles, error] = [this.#troubles, this.#outage?.error];
    const lines = troubles.map(({ text }) => h("p", text));
    const signIn = () => h("a", { href: `/sign-in${location.hash}` }, "Sign in again.");
    if (error) lines.push(h("small", error.status === 401 ? signIn() : error.message));
    // A screen reader announces each change of this element.
    if (lines.map((line) => line.textContent).join("") !== this.#message.textContent)
      fill(this.#message, lines);
    this.#banner.hidden = !troubles.length;
    this.#banner.dataset.tone = troubles[0]?.tone;
    this.#acknowledge.hidden = !this.#ringing.length;

    const { canSound, canSpeak } = this.#speaker;
    if (canSound) delete this.#sound.dataset.tone;
    else this.#sound.dataset.tone = "minor";
    const on = canSpeak ? "Sound and speech are on." : "Sound is on. This browser has no voice.";
    this.#soundText.textContent = canSound ? on : "Sound is off, so you will not hear a warning.";
    const action = canSound ? "Test sound" : "Turn sound on";
    if (this.#test.textContent !== action) this.#test.textContent = action;
  }
}
