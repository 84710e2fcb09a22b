// A model's metrics, alone and side by side.

import { h } from "../dom.js";
import { className, metric, number, terms } from "../format.js";
import { readouts, table } from "../widgets.js";

/** The margin's error, which flatters a version unless it says how many margins were withheld. */
export function marginScore(metrics) {
  const answered = metrics.margin_answered_share;
  if (!answered) return answered === 0 ? "No margin given" : "No margin tested";
  const onSome = answered < 1 ? ` on ${metric("margin_answered_share", metrics)} of rows` : "";
  return metric("rmse_db", metrics) + onSome;
}

export const shortfall = ({ shortfall: why }) =>
  why && h("p.error", `This version is not fit for production. ${why}`);

export const isUntested = (version) => version.split.basis === "none";

/** What a version's scores were measured on. */
export function scoredOn(version) {
  if (version.model === "starter") return "On simulated scenes kept out of training";
  return isUntested(version)
    ? "On the clean captures that it was taught"
    : "On rows kept out of training";
}

export function headline(metrics) {
  const {
    accuracy_interval: interval,
    critical_count: critical,
    unseen_exposures: unseen,
  } = metrics;
  return readouts(
    [
      "Accuracy",
      metric("accuracy", metrics),
      interval && `95% interval ${metric("accuracy_interval", metrics)}`,
    ],
    unseen && ["On unseen exposures", metric("accuracy", unseen)],
    "rmse_db" in metrics && [
      "Margin RMSE",
      marginScore(metrics),
      metrics.rmse_db != null && `A constant guess: ${metric("constant_rmse_db", metrics)}`,
    ],
    critical > 0 && [
      "Critical rows missed",
      `${number(metrics.critical_missed)} of ${number(critical)}`,
      "rmse_db" in metrics ? "Lock losses not flagged" : "Severe effects not flagged",
    ],
  );
}

/** `scores` are pairs of a heading and metrics. */
export function scoreTable(scores) {
  // Where no row is critical, as in a table, "none missed" would promise too much.
  const isShown = (name, metrics) =>
    (metrics[name] != null || (name === "rmse_db" && name in metrics)) &&
    (metrics.critical_count || !name.startsWith("critical_"));
  const names = Object.keys(terms.metrics).filter((name) =>
    scores.some(([, metrics]) => isShown(name, metrics)),
  );
  const columns = scores.map(([title, metrics]) => [
    title,
    (name) => (name === "rmse_db" ? marginScore(metrics) : metric(name, metrics)),
    "figure",
  ]);
  return h(
    "div.narrow",
    table([["Metric", (name) => terms.metrics[name].label], ...columns], names),
  );
}

export function confusionMatrix({ classes: labels, counts }, kind) {
  const classes = labels.map((label) => className(kind, label));
  function row(name, n) {
    const total = counts[n].reduce((sum, count) => sum + count, 0);
    const cells = counts[n].map((count) => {
      const share = count / (total || 1);
      const cell = h(
        "td",
        { title: number(share, 1, "%"), class: share > 0.6 ? "strong" : !count && "none" },
        number(count),
      );
      cell.style.setProperty("--share", `${100 * share}%`);
      return cell;
    });
    return h("tr", h("th", { scope: "row" }, name), cells);
  }
  const head = h(
    "tr",
    h("th", "Predicted →", h("br"), "True ↓"),
    classes.map((name) => h("th", { scope: "col" }, name)),
  );
  return h("div.scroll", h("table.confusion", h("thead", head), h("tbody", classes.map(row))));
}
