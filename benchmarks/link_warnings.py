"""Lead time, cause accuracy and false alarms on simulated flights, beside a fixed RSSI threshold.

The threshold gets every advantage: the weaker end's level, the monitor's smoothing and hysteresis,
and for each radio the highest setting that raises no more false alarms on these very hours.

A countdown comes true if the link reaches `losing_lock` within twice its time. With
EMIGAUGE_REFERENCE_DATA set, countdowns are also counted on the real logs.
"""

import argparse
import os
from bisect import bisect
from collections import Counter
from pathlib import Path
from typing import get_args

import numpy as np

from ml.flight.radios import built_in_radios
from ml.flight.review import review
from ml.readers.flights import read_flight
from ml.simulate.flight import SimulatedRadio, simulate_flight

SCENARIOS = ("fade", "ramp", "sudden")
LEVELS = {
    "minor": ("minor", "risky", "losing_lock", "lost"),
    "risky": ("risky", "losing_lock", "lost"),
}
SLACK_DB, RELEASE_S = 2, 5


def level_db(flight, radio):
    """The trailing median of the weaker end's RSSI. A modem's AGC stands in for it."""
    levels = np.array(
        [
            -200
            if s.lost
            else min(s.rssi_dbm, s.remote_rssi_dbm)
            if s.agc is None
            else s.agc * radio.agc_db_per_unit
            for s in flight.samples
        ]
    )
    count = max(3, int(radio.smoothing_s / flight.samples[1].time_s) + 1)
    padded = np.r_[[levels[0]] * (count - 1), levels]
    return np.median(np.lib.stride_tricks.sliding_window_view(padded, count), axis=1)


def threshold_alarm(flight, levels_db, threshold_db):
    index = np.arange(len(levels_db))
    count = round(RELEASE_S / flight.samples[1].time_s) + 1
    clear = np.convolve(levels_db >= threshold_db + SLACK_DB, np.ones(count))[: len(index)] == count
    raised = np.maximum.accumulate(np.where(levels_db < threshold_db, index, -1))
    return raised > np.maximum.accumulate(np.where(clear, index, -1))


def alarms(on):
    return int(np.sum(np.diff(np.r_[0, on]) > 0))


def lead_s(flight, on):
    """For how long the alarm had been on, without a break, when the link was really lost."""
    times_s = [sample.time_s for sample in flight.samples]
    last = bisect(times_s, flight.loss_s) - 1
    off = np.flatnonzero(~np.asarray(on[: last + 1]))
    return flight.loss_s - times_s[off[-1] + 1 if len(off) else 0] if on[last] else 0.0


def countdowns(results):
    true = given = flights = 0
    for result in results:
        reached_s = [v.time_s for v in result.timeline if v.threat in ("losing_lock", "lost")]
        counted = [v for v in result.timeline if v.time_to_loss_s is not None]
        for verdict in counted:
            then_s = [*reached_s, np.inf][bisect(reached_s, verdict.time_s)]
            true += then_s - verdict.time_s <= 2 * verdict.time_to_loss_s
        given, flights = given + len(counted), flights + bool(counted)
    return f"{true} of {given} came true ({true / max(given, 1):.0%}), in {flights} flights"


def measure(name, flights, hours, seed):
    radio = built_in_radios()[name]

    def fly(scenario, number):
        own_seed = seed * 10**6 + (*SCENARIOS, "quiet").index(scenario) * 10**4 + number
        flight = simulate_flight(scenario, name, seed=own_seed)
        return flight, review(flight.samples, radio), level_db(flight, radio)

    quiet = [fly("quiet", number) for number in range(hours)]
    troubled = {s: [fly(s, number) for number in range(flights)] for s in SCENARIOS}
    for level, threats in LEVELS.items():
        false = sum(alarms([v.threat in threats for v in r.timeline]) for _, r, _ in quiet)
        for threshold_db in np.arange(80, -130, -0.5):
            fixed = sum(alarms(threshold_alarm(f, db, threshold_db)) for f, _, db in quiet)
            if fixed <= false and all(np.median(db) > threshold_db for *_, db in quiet):
                break
        pairs_s = [
            [
                (
                    lead_s(flight, [verdict.threat in threats for verdict in result.timeline]),
                    lead_s(flight, threshold_alarm(flight, levels_db, threshold_db)),
                )
                for flight, result, levels_db in runs
                if flight.loss_s is not None
            ]
            for runs in troubled.values()
        ]
        leads = [
            "{:.0f} / {:.0f}".format(*np.median(pairs, axis=0))
            for pairs in (*pairs_s, np.concatenate(pairs_s))
        ]
        rates = f"{false / hours:.2f} / {fixed / hours:.2f}"
        print("|", " | ".join([name, level, rates, *leads]), "|")
    flown = [result for runs in (quiet, *troubled.values()) for _, result, _ in runs]
    print(f"{name} countdowns: {countdowns(flown)} of {len(flown)}")
    return Counter(
        (name, scenario, "right" if cause == flight.cause else cause)
        for scenario, runs in troubled.items()
        for flight, result, _ in runs
        for cause in [next(v.cause for v in reversed(result.timeline) if v.cause)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=100, help="of each kind, for each radio")
    parser.add_argument("--hours", type=int, default=40, help="of quiet flight, for each radio")
    parser.add_argument("--seed", type=int, default=4, help="0 to 3 were used in development")
    args = parser.parse_args()
    print("Monitor / threshold. Lead times are medians, in seconds.")
    print("| Radio | Alarm from | False alarms an hour | Fade | Ramp | Sudden | All |")
    causes = Counter()
    for name in get_args(SimulatedRadio):
        causes += measure(name, args.flights, args.hours, args.seed)
    for (name, scenario, answer), count in sorted(causes.items()):
        print(f"{name} {scenario}: {answer} {count}")
    right = sum(count for (*_, answer), count in causes.items() if answer == "right")
    print(f"Cause at the loss: {right} of {causes.total()} right ({right / causes.total():.1%})")
    if folder := os.environ.get("EMIGAUGE_REFERENCE_DATA"):
        logs = [read_flight(path) for path in sorted(Path(folder, "flights").iterdir())]
        radios = built_in_radios()
        real = [review(log.samples, radios[log.radio]) for log in logs if log.radio in radios]
        print(f"Countdowns on real logs: {countdowns(real)} of {len(real)}")


if __name__ == "__main__":
    main()
