"""Simulated inputs, each made once from the run's seed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import campaign_import, long_recording
from ml.simulate import flight, lidar, link
from tests.support.link import jammed


@dataclass(frozen=True)
class Inputs:
    folder: Path
    seed: int

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        if not (path := self.folder / name).exists():
            write(path)
        return path

    def campaign(self, count: int) -> Path:
        runs = count // len(link.PAPER_LEVELS_DB)
        clean_runs = max(runs // 12, 4)
        plan = link.Plan(runs=runs - clean_runs, clean_runs=clean_runs, seed=self.seed)
        return self.file(f"campaign-{count}.zip", lambda path: link.write_campaign(path, plan))

    def noise_campaign(self, count: int) -> Path:
        """Far quicker to make, and no easier to import."""
        write = campaign_import.write_campaign
        return self.file(f"noise-{count}.zip", lambda path: write(path, count, self.seed))

    def capture(self, count: int) -> Path:
        path = self.file(f"capture-{count}.cf32", lambda p: jammed(count, self.seed).tofile(p))
        return _made_new(path)

    def recording(self, size_mb: int) -> Path:
        def write(path):
            long_recording.write_recording(path, size_mb * 250_000, size_mb // 10, 3, self.seed)

        return _made_new(self.file(f"recording-{size_mb}.cs16", write))

    def lidar_table(self, count: int) -> Path:
        return self.file(f"lidar-{count}.csv", lambda p: lidar.write_campaign(p, count, self.seed))

    def lidar_records(self, count: int) -> list[dict[str, float]]:
        rows = lidar.simulate_records(count, self.seed, between=True)[:, 1:5].tolist()
        return [dict(zip(lidar.HEADER[1:5], row, strict=True)) for row in rows]

    def flight(self, duration_s: int) -> flight.SimulatedFlight:
        return flight.simulate_flight("quiet", seed=self.seed, duration_s=duration_s, rate_hz=1)

    def tlog(self, duration_s: int, chatter: int) -> Path:
        def write(path):
            flight.write_tlog(path, self.flight(duration_s), chatter=chatter)

        return self.file(f"flight-{duration_s}-{chatter}.tlog", write)


def _made_new(path: Path) -> Path:
    """Changes the low bytes of a few samples, since a service need not write a file that it has."""
    np.memmap(path, np.uint8, shape=32)[::4] = np.random.default_rng().integers(256, size=8)
    return path
