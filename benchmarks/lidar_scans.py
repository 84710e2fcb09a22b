"""How well real scans are compared, and how fast a campaign of them is imported.

python -m benchmarks.lidar_scans quiet effects clusters speed

It needs the reference data. The turns are real, and the effects on them are added here.
"""

import argparse
import os
import resource
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations, product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from velodyne_decoder import read_pcap
from velodyne_decoder.util import iter_pcap

from ml.csv_export import csv_bytes
from ml.family import ReadOptions, family, no_progress
from ml.readers.lidar import Frame, Playback, read_frames
from ml.readers.lidar.frames import spherical
from ml.readers.span import on_disk
from ml.records.lidar.dwell import measure
from ml.records.lidar.reference import Reference
from ml.simulate.lidar_scans import disturb
from tests.support.lidar import HEADER, WRITERS, measure_files, pcap, with_cluster

DATA = Path(os.environ["EMIGAUGE_REFERENCE_DATA"], "lidar")
ROOM, PACKETS_A_TURN = DATA / "vlp16-room.pcap", 76
TURNS = [Frame(*spherical(*points.T[:3])) for _, points in read_pcap(ROOM)][:6]
(OUTDOOR,) = read_frames([on_disk(DATA / "outdoor.pcd")], Playback())
PACKETS = [data for _, data in iter_pcap(ROOM)]


def recording(name: str, numbers: list[int], **effects: float) -> bytes:
    """The room's turns in a format. Those of a pcap are its own packets, undisturbed."""
    if name == "pcap":
        turns = (PACKETS[PACKETS_A_TURN * n :][:PACKETS_A_TURN] for n in numbers)
        return pcap([data for turn in turns for data in turn], packet_s=0.001327)
    rng = np.random.default_rng(numbers)
    return WRITERS[name]([disturb(TURNS[n], rng, **effects) for n in numbers])


def quiet(folder: Path) -> None:
    """Every choice of one or three turns as the reference, against each other turn."""
    for name in ("pcap", *WRITERS):
        singles = [recording(name, [n]) for n in range(6)]
        for count in (3, 1):
            steps = []
            for chosen in combinations(range(6), count):
                others = [singles[n] for n in range(6) if n not in chosen]
                steps += measure_files(folder, [recording(name, [*chosen])], others)
            passed = sum(step["effect"] == "negligible" for step in steps)
            keys = "peak_error_m", "lost_pct", "ghost_pct"
            worst = ", ".join(f"{key} {max(step[key] or 0 for step in steps):g}" for key in keys)
            print(f"{name}, {count} quiet: {passed} of {len(steps)} negligible; at worst {worst}")


def effects(folder: Path) -> None:
    """The worst miss of each added effect, and how often it was called negligible."""
    scenes = {
        "room, 3 quiet": [
            (chosen, set(range(6)) - {*chosen}) for chosen in combinations(range(6), 3)
        ],
        "room, 1 quiet": [([n], set(range(6)) - {n}) for n in range(6)],
        "outdoor": [([6], [6] * 5)],
    }
    added = [
        *(("lost", "lost_pct", size, 100) for size in (0.03, 0.1, 0.3, 0.6, 0.9)),
        *(("ghosts", "ghost_pct", size, 100) for size in (0.02, 0.05, 0.2)),
        *(("bias_m", "bias_m", size, 1) for size in (0.02, 0.04, -0.04, 0.1, 0.5)),
    ]
    frames, rng, write = [*TURNS, OUTDOOR], np.random.default_rng(0), WRITERS["pcd"]
    for scene, trials in scenes.items():
        found = []
        for chosen, others in trials:
            exposed = [
                write([disturb(frames[n], rng, **{name: size})])
                for n in others
                for name, _, size, _ in added
            ]
            found += measure_files(folder, [write([frames[n]]) for n in chosen], exposed)
        for place, (name, key, size, scale) in enumerate(added):
            steps = found[place :: len(added)]
            miss = max(abs((step[key] or 0) - size * scale) for step in steps)
            allowed = min(3, size * scale / 3) if scale > 1 else 0.01
            passed = sum(step["effect"] == "negligible" for step in steps)
            print(
                f"{scene}, {name} {size}: missed by {miss:.3g} at worst, of {allowed:.3g} allowed; "
                f"{passed} of {len(steps)} negligible"
            )


def clusters() -> None:
    """How often 2% of ghosts in one place are negligible, by their distance from any surface."""
    rng, edges_m = np.random.default_rng(0), [0, 0.1, 0.15, 0.2, 0.3, np.inf]
    scenes = {
        "room, 3 quiet": (Reference(TURNS[:3]), TURNS[3:] * 25),
        "room, 1 quiet": (Reference(TURNS[:1]), TURNS[1:] * 15),
        "outdoor": (Reference([OUTDOOR]), [OUTDOOR] * 75),
    }
    print(f"Negligible, of the clusters whose median distance starts at {edges_m[:-1]} m")
    for scene, (reference, turns) in scenes.items():
        apart_m, passed = [], []
        for turn, spread_m in product(turns, (None, 0.02, 0.05, 0.1)):
            frame = with_cluster(turn, rng, rng.uniform(0.1, 0.7), spread_m)
            apart_m.append(np.median(reference.surface.query(frame[len(turn) :].xyz)[0]))
            passed.append(int(measure(reference, [frame]).measured.effect() == "negligible"))
        counts = (np.histogram(apart_m, edges_m, weights=w)[0] for w in (passed, None))
        print(f"{scene}:", ", ".join(f"{a} of {b}" for a, b in zip(*counts, strict=True)))


def _import(upload: Path, into: Path) -> tuple[float, float, dict[str, int]]:
    started_s = time.process_time()
    report = family("lidar").read(upload, ReadOptions(), into, no_progress)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return time.process_time() - started_s, peak_mb, report.class_counts


def speed(folder: Path, names: list[str], counts: list[int]) -> None:
    """Steps of ten turns, each import in a new process. Half of them are disturbed, if not pcap."""
    ten = [n % 6 for n in range(10)]
    for name in names:
        kinds = {}, {"lost": 0.3, "ghosts": 0.05}, {}, {"bias_m": 0.05}
        steps = [recording(name, ten, **effects) for effects in kinds]
        for count in counts:
            rows = [(f"{n}.{name}", 1 + n // 10 / 100, 1 + n % 10) for n in range(count)]
            with zipfile.ZipFile(upload := folder / "campaign.zip", "w") as zipped:
                zipped.writestr("log.csv", csv_bytes(HEADER, [("quiet", "", 0), *rows]))
                zipped.writestr("quiet", recording(name, [0, 1, 2]))
                for n, row in enumerate(rows):
                    zipped.writestr(row[0], steps[n % len(steps)])
            with TemporaryDirectory() as into, ProcessPoolExecutor(1, get_context("spawn")) as pool:
                cpu_s, peak_mb, classes = pool.submit(_import, upload, Path(into)).result()
            rate = count * sum(len(TURNS[n]) for n in ten) / cpu_s / 1e6
            print(
                f"{name}, {count} steps: {cpu_s:.1f} s, {rate:.1f} M points/s, {peak_mb:.0f} MB",
                classes,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["quiet", "effects", "clusters", "speed"])
    parser.add_argument("--formats", nargs="+", default=["pcap", "pcd", "las", "mcap", "xyz.csv"])
    parser.add_argument("--steps", nargs="+", type=int, default=[20, 200])
    asked = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for part in asked.parts:
            if part == "speed":
                speed(Path(scratch), asked.formats, asked.steps)
            elif part == "clusters":
                clusters()
            else:
                {"quiet": quiet, "effects": effects}[part](Path(scratch))
