"""How often a flight review finds a known disturbance, and how often one that is not there.

Each trial adds 8 to 20 dB to the aircraft's noise: with throttle, with height, or at one place
that is passed three times. It counts as right if the review gives that finding within 3 dB, and
no other about noise. With EMIGAUGE_REFERENCE_DATA set, the flat noise of a real flight is used too.
"""

import argparse
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ml.dsp.runs import runs
from ml.flight.diagnosis import diagnose
from ml.flight.log import FlightLog
from ml.flight.radios import built_in_radios
from ml.flight.track import Track
from ml.readers.flights import read_flight
from ml.simulate.flight import disturbance_shares, simulate_flight

KINDS = {
    "throttle": "noise_with_throttle",
    "height": "noise_with_height",
    "place": "noise_at_place",
}
SIK = built_in_radios()["sik"]


def simulated(seed, duration_s):
    flight = simulate_flight("quiet", seed=seed, duration_s=duration_s)
    return FlightLog("tlog", "sik", flight.samples, flight.aircraft)


def shares_of(track, kind, rng):
    """None where no place is passed three times."""
    if kind != "place":
        return disturbance_shares(track, kind)
    for at_s in rng.permutation(track.times_s[track["height_m"] > 10])[:200]:
        shares = disturbance_shares(track, kind, at_s, rng.uniform(30, 100))
        edges = runs(shares > 0.1)
        if sum(shares[start:stop].max() > 0.5 for start, stop in edges) == 3:
            return shares if rng.random() < 0.5 else 1.0 * (shares > 0.5)  # soft, or sharp
    return None


def trial(log, kind, rng):
    track = Track.at(log.aircraft, np.array([sample.time_s for sample in log.samples]))
    if (shares := shares_of(track, kind, rng)) is None:
        return None
    size_db = rng.choice([8, 8, 12, 20])
    samples = [
        s if s.lost else s._replace(remote_noise_dbm=s.remote_noise_dbm + size_db * share)
        for s, share in zip(log.samples, shares.tolist(), strict=True)
    ]
    findings = diagnose(replace(log, samples=samples), SIK).findings
    found = [finding for finding in findings if finding.kind.startswith("nois")]
    if [finding.kind for finding in found] != [KINDS[kind]]:
        return " and ".join(finding.kind for finding in found) or "nothing"
    return "right" if abs(found[0].size_db - size_db) <= 3 else "wrong size"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="of each kind")
    parser.add_argument("--seed", type=int, default=1, help="0 was used in development")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)

    def fresh():
        return simulated(int(rng.integers(2**32)), rng.uniform(1200, 3000))

    sources = {"simulated": fresh}
    if folder := os.environ.get("EMIGAUGE_REFERENCE_DATA"):
        real = read_flight(Path(folder) / "flights/sik-fade-track.tlog")
        heard = [i for i, sample in enumerate(real.samples) if not sample.lost]

        def reshuffled():
            """The real noise, turned round in time, so that each trial meets other noise."""
            samples = list(real.samples)
            for i, source in zip(heard, np.roll(heard, rng.integers(len(heard))), strict=True):
                noise_dbm = real.samples[source].remote_noise_dbm
                samples[i] = samples[i]._replace(remote_noise_dbm=noise_dbm)
            return replace(real, samples=samples)

        sources |= {"sik-fade-track.tlog": lambda: real, "the same, noise shifted": reshuffled}
    for name, source in sources.items():
        for kind in KINDS:
            results = Counter()
            while results.total() < args.trials:
                results.update(filter(None, [trial(source(), kind, rng)]))
            print(f"{name}, {kind}: {dict(results.most_common())}")
    untouched = [diagnose(fresh(), SIK).findings for _ in range(2 * args.trials)]
    false = Counter(finding.kind for findings in untouched for finding in findings)
    print(
        f"Untouched, with a finding: {sum(map(bool, untouched))} of {len(untouched)} {dict(false)}"
    )


if __name__ == "__main__":
    main()
