// The parts that pages are laid out from.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { DASH, number, terms, word } from "./format.js";

const ROWS_AT_ONCE = 50;

export const link = (href, ...content) => h("a", { href }, content);

export const download = (href, label, name = true) =>
  h("a.button", { href, download: name }, label);

export const reportLink = (href) =>
  h("a.button", { href, target: "_blank", rel: "noopener" }, "Printable report");

/** `under` is the page above this one, as [href, name]. */
export function heading(title, { about, under, actions = [] } = {}) {
  return h(
    "header.heading",
    h("div", under && h("p.crumb", link(...under)), h("h1", title), about && h("p.muted", about)),
    h("div.actions", actions),
  );
}

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

export const stack = (...content) => h("div.stack", content);

export const pair = (...content) => h("div.pair", content);

/** A form beside what it leads to. */
export const bench = (controls, ...content) => h("div.bench", controls, stack(content));

/** For a bench: what stands beside the result on a wide screen, and under it on a narrow one. */
export const aside = (...content) => h("div.stack.aside", content);

export const empty = (title, ...advice) =>
  h(
    "div.empty",
    h("h2", title),
    advice.map((line) => (line.tagName ? line : h("p", line))),
  );

export const command = (text) => h("pre", h("code", text));

/** `records.0.distance_m` and `sample_rate_hz=2e6` are given by their label and in its unit. */
function marked(text) {
  const [, name, value] = text.match(/^(?:\w+\.)*(\w+)(?:=([\w.+-]+))?$/) ?? [];
  const shown = ["fields", "threats", "interference", "radios"].find((group) =>
    Object.hasOwn(terms[group], name),
  );
  if (!shown || (value && shown !== "fields")) return h("code", text);
  const scaled = terms.scales[name] && value ? value / terms.scales[name] : value;
  return h("em", terms[shown][name], value && ` = ${scaled}`);
}

// The service marks names and options with backticks, though not every one in its notes.
const BARE = Object.keys(terms.fields).filter((name) => name.includes("_"));
const NAMED = new RegExp("(`[^`]+`|(?<![\\w'\"])(?:" + BARE.join("|") + ")\\b)");

/** Advice on a table's columns keeps their names, as those are what the user must type. */
export const prose = (text) =>
  text
    .split(/\bcolumns?\b/.test(text) ? /(`[^`]+`)/ : NAMED)
    .map((part, n) => (n % 2 ? marked(part.replaceAll("`", "")) : part));

export const problem = (error) => h("p.error", { role: "alert" }, prose(error.message));

export const notes = (texts) =>
  texts?.length > 0 &&
  h(
    "ul.notes",
    texts.map((text) => h("li", prose(text))),
  );

export const badge = (tone, text) => h("span.badge", { "data-tone": tone }, text);

export const threatBadge = (threat) => (threat ? badge(threat, word("threats", threat)) : DASH);

export const effectBadge = (effect) => (effect ? badge(effect, word("effects", effect)) : DASH);

export const tags = (names) => names.map((name) => h("span.tag", name));

/** Pairs of name and value. Those without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false && value !== DASH);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** Large figures, each as [name, value, a line under it]. */
export function readouts(...items) {
  const readout = ([name, value, detail]) =>
    h("div", h("dt", name), h("dd", value), detail && h("dd.detail", detail));
  return h("dl.readouts", items.filter(Boolean).map(readout));
}

/** Pairs of name and amount, drawn against `most`. */
export function bars(pairs, format = number, most = Math.max(...pairs.map(([, n]) => n))) {
  const row = ([name, amount]) => {
    const bar = h("span.fill");
    bar.style.width = `${(100 * amount) / (most || 1)}%`;
    return h("div", h("dt", name), h("dd", h("span.track", bar), h("span", format(amount))));
  };
  return h("dl.bars", pairs.map(row));
}

export function picture(src, description) {
  const image = h("img", { src, alt: description });
  const frame = h("a.picture", { href: src, target: "_blank", title: "Open at full size" }, image);
  image.addEventListener("error", () =>
    frame.replaceWith(h("p.muted", `This picture could not be drawn: ${description}.`)),
  );
  return frame;
}

/**
 * A column is [heading, row => cell, its class]: "figure" or "time". One that is false, or has no
 * value in any row, is left out. `first` rows show before "Show more".
 */
export function table(offered, rows, { fetchMore, first = ROWS_AT_ONCE } = {}) {
  const hasValues = ([, cell]) => fetchMore || rows.some((row) => (cell(row) ?? DASH) !== DASH);
  const columns = offered.filter(Boolean).filter(hasValues);
  const waiting = [...rows];
  const body = h("tbody");
  const more = h("div.more");
  const button = Object.assign(h("button", "Show more"), { onclick: () => showMore(ROWS_AT_ONCE) });
  const cells = (row) =>
    columns.map(([name, cell, kind]) =>
      h("td", { class: kind, "data-label": name }, cell(row) ?? DASH),
    );

  async function showMore(count) {
    const hadFocus = button.matches(":focus");
    fill(more);
    if (!waiting.length && fetchMore) {
      try {
        const next = await fetchMore();
        waiting.push(...next.rows);
        fetchMore = next.fetchMore;
      } catch (error) {
        more.append(problem(error));
      }
    }
    body.append(...waiting.splice(0, count).map((row) => h("tr", cells(row))));
    if (waiting.length || fetchMore) more.append(button);
    if (hadFocus) button.focus({ preventScroll: true });
  }

  showMore(Math.min(first, ROWS_AT_ONCE));
  const head = columns.map(([name, , kind]) =>
    name ? h("th", { scope: "col", class: kind }, name) : h("td"),
  );
  return h("div", h("div.scroll", h("table", h("thead", h("tr", head)), body)), more);
}

/** A card with a table of what a route lists, or `whenEmpty`. */
export async function listing(route, query, columns, whenEmpty) {
  async function page(cursor) {
    const { items, next_cursor } = await get(route, { ...query, limit: ROWS_AT_ONCE, cursor });
    return { rows: items, fetchMore: next_cursor && (() => page(next_cursor)) };
  }
  const { rows, fetchMore } = await page();
  return rows.length ? card(null, table(columns, rows, { fetchMore })) : whenEmpty;
}

/** Pairs of tone and name. A tone is a threat, an effect, or the number of a series. */
export const legend = (keys) =>
  h(
    "ul.legend",
    keys.filter(Boolean).map(([tone, name]) => h("li", { "data-tone": tone }, name)),
  );

/** The threats among `items`, from best to worst. */
export function threatLegend(items) {
  const present = new Set(items.map((item) => item.threat));
  const names = { ...terms.threats, unknown: "Threat unknown" };
  return legend(Object.entries(names).filter(([threat]) => present.has(threat)));
}
