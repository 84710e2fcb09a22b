"""Surveys of simulated bands against their truth, and the speed of one through a real server.

    python -m benchmarks.survey [--bands 200] [--seed 0] [--size-mb 2000]

With `--size-mb 0` it leaves the server out. Needs twice that size in free temporary space.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.long_recording import RATE_HZ, write_recording
from benchmarks.usage import watched
from ml.capture import IqCapture
from ml.family import no_progress
from ml.spectrum import as_recording
from ml.survey import plans, recordings
from ml.survey.change import compare
from ml.survey.channels import rank_channels
from ml.survey.site import Site
from tests.support.bands import draw_band, with_payload
from tests.support.processes import Service

COUNT = 1 << 18
PLAN = plans.tiling(-0.4 * RATE_HZ, 0.4 * RATE_HZ, 0.8 * RATE_HZ / 6)


def surveyed(samples: np.ndarray) -> Site:
    return recordings.measure(as_recording(IqCapture(samples, RATE_HZ)), 0, False, no_progress)


def emitters(rng: np.random.Generator, bands: int) -> None:
    total, extra, slips, powers_db, busy_points = 0, 0, Counter[str](), [], []
    for _ in range(bands):
        samples, truths = draw_band(rng, COUNT, rng.integers(1, 7))
        site = surveyed(samples)
        channels, matched = rank_channels(site, PLAN), 0
        true_busy = np.zeros(len(channels))
        for truth in truths:
            true_busy[int((truth.centre + 0.4) / 0.8 * 6)] = truth.is_on.mean()
            near = [
                emitter
                for emitter in site.emitters
                if np.abs(np.array(emitter.channels_hz) / RATE_HZ - truth.centre).min()
                < truth.width / 2
            ]
            total += 1
            if not near:
                slips[f"{truth.kind} missed"] += 1
                continue
            matched += 1
            powers_db.append(10 * np.log10(near[0].power / truth.power))
            if abs(powers_db[-1]) > 1:
                slips[f"{truth.kind} with a wrong power"] += 1
            if near[0].kind != truth.kind:
                slips[f"{truth.kind} as {near[0].kind}"] += 1
        extra += max(len(site.emitters) - matched, 0)
        busy_points += [
            100 * (c.busy_share - share) for c, share in zip(channels, true_busy, strict=True)
        ]
    named = len(powers_db) - sum(count for slip, count in slips.items() if " as " in slip)
    print(f"{total} emitters in {bands} bands, at 6 to 30 dB in their own width")
    print(
        f"  found {len(powers_db) / total:.1%}, named {named / total:.1%}, and {extra} more listed"
    )
    print(f"  power within 1 dB: {np.mean(np.abs(powers_db) <= 1):.1%}")
    print(f"  busy share within 5 points: {np.mean(np.abs(busy_points) <= 5):.1%} of the channels")
    print(f"  slips: {dict(slips.most_common())}")


def noise_alone(rng: np.random.Generator, bands: int) -> None:
    sites = [surveyed(draw_band(rng, 1 << rng.integers(14, 20), 0)[0]) for _ in range(bands)]
    floors_db = [10 * np.log10(site.noise_density * RATE_HZ) for site in sites]
    print(f"Nothing in {np.mean([not s.emitters for s in sites]):.1%} of {bands} noise-only bands")
    print(f"  the floor is off by {np.abs(floors_db).max():.2f} dB at most")


def payloads(rng: np.random.Generator, pairs: int) -> None:
    errors_db, spacings = [], 0
    centres_hz = np.array(PLAN.centres_hz)
    for _ in range(pairs):
        rise_db, step, beacons = rng.uniform(0, 15), rng.uniform(0.004, 0.1), [(0.2, 20)]
        places = np.arange(-0.38 + rng.uniform(0, step), 0.38, step)
        spurs = [(place, 10 ** (rise_db / 10 + rng.uniform(-2.5, -1))) for place in places]
        off, on = (
            with_payload(rng, COUNT, 0, (), beacons),
            with_payload(rng, COUNT, rise_db, spurs, beacons),
        )
        change = compare(surveyed(on).trace, surveyed(off).trace, centres_hz, PLAN.width_hz, None)
        errors_db.append(np.abs(np.r_[change.noise_rise_db, change.channel_rises_db] - rise_db))
        spacings += abs((change.spur_spacing_hz or 0) / RATE_HZ / step - 1) < 0.01
    whole_db, channels_db = np.array(errors_db)[:, 0], np.array(errors_db)[:, 1:]
    print(f"{pairs} payloads, which raise the floor by 0 to 15 dB and add a comb of spurs")
    print(f"  the rise is off by {whole_db.max():.2f} dB at most")
    print(f"  within 0.5 dB in {np.mean(channels_db <= 0.5):.1%} of the channels")
    print(f"  the spacing is within 1% for {spacings}")


def speed(size_mb: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        surveys, path = service.client.surveys, Path(folder, "recording.cs16")
        surveys.create(draw_band(np.random.default_rng(0), COUNT, 3)[0], sample_rate_hz=RATE_HZ)
        write_recording(path, count := size_mb * 250_000, 70, 3)
        with watched() as uploaded:
            capture_id = surveys.create(path, sample_rate_hz=RATE_HZ).capture_id
        with watched() as stored:
            surveys.create(capture_id=capture_id)
    for name, cost in (f"{size_mb:,} MB, with its upload", uploaded), ("Once it is stored", stored):
        print(
            f"{name}: {cost.wall_s:.1f} s, {count / cost.wall_s / 1e6:.0f} MS/s, "
            f"{cost.cpu_s:.1f} CPU s, at most {cost.peak_mb:.0f} MB in a process"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bands", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size-mb", type=int, default=2000)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    if arguments.bands:
        emitters(rng, arguments.bands)
        noise_alone(rng, 2 * arguments.bands)
        payloads(rng, arguments.bands // 4)
    if arguments.size_mb:
        speed(arguments.size_mb)


if __name__ == "__main__":
    main()
