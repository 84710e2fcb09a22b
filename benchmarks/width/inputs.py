"""Simulated inputs, each made once from the run's seed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from benchmarks import campaign_import, long_recording
from ml.csv_export import csv_bytes
from ml.simulate import flight, lidar, lidar_scans, link
from ml.simulate.packet_radios import RADIOS
from tests.support.bands import sweep_csv
from tests.support.link import jammed
from tests.support.receiver import cu8

HOPPER = RADIOS["sik"]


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

    def clean_packets(self, count: int) -> Path:
        plan = link.Plan(0, count, HOPPER, levels_db=[0], seed=self.seed)
        return self.file(f"packets-{count}.zip", lambda path: link.write_campaign(path, plan))

    def packets(self, count: int) -> np.ndarray:
        """A hopping link, with a tone on one of its channels."""
        tone = link.interferer_samples("cw", count, -10, seed=self.seed)
        return HOPPER.samples(count, np.random.default_rng(self.seed)) + tone

    def packet_capture(self, count: int) -> Path:
        def write(path):
            self.packets(count).astype("<c8").tofile(path)

        return _made_new(self.file(f"packets-{count}.cf32", write))

    def receiver_output(self, duration_s: int) -> Path:
        def write(path):
            path.write_bytes(cu8(self.packets(round(HOPPER.sample_rate_hz))) * duration_s)

        return self.file(f"receiver-{duration_s}.cu8", write)

    def sweeps(self, count: int) -> Path:
        """Of 2.4 to 2.5 GHz in bins of 100 kHz, with one Wi-Fi channel that is often busy."""

        def write(path):
            rng = np.random.default_rng(self.seed)
            power = rng.gamma(20, 1e-9, (count, 1000))
            power[rng.random(count) < 0.3, 280:460] *= 100
            path.write_bytes(sweep_csv(power, 2.4e9, 1e5, row_bins=50))

        return self.file(f"sweeps-{count}.csv", write)

    def scans(self, count: int) -> Path:
        """Steps of ten turns of a room. The stronger fields cost returns."""

        def write(path):
            rng = np.random.default_rng(self.seed)
            turns = [lidar_scans.room_turn(rng) for _ in range(14)]
            rows = [(f"{n}.pcd", 1 + n // 10 / 10, 2 + n % 10 * 2) for n in range(count)]
            with ZipFile(path, "w") as zipped:
                header = "file", "frequency_ghz", "field_v_per_m"
                zipped.writestr("log.csv", csv_bytes(header, [("quiet.pcd", "", 0), *rows]))
                zipped.writestr("quiet.pcd", lidar_scans.pcd_bytes(turns[10:]))
                for name, _, field in rows:
                    lost = 0.2 * (field > 12)
                    exposed = [lidar_scans.disturb(turn, rng, lost=lost) for turn in turns[:10]]
                    zipped.writestr(name, lidar_scans.pcd_bytes(exposed))

        return self.file(f"scans-{count}.zip", write)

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

    def tlogs(self, count: int) -> Path:
        def write(path):
            with ZipFile(path, "w") as zipped:
                for number in range(count):
                    flown = flight.simulate_flight("quiet", seed=self.seed + number, duration_s=600)
                    flight.write_tlog(log := self.folder / "one.tlog", flown)
                    zipped.write(log, f"{number}.tlog")

        return self.file(f"flights-{count}.zip", write)


def _made_new(path: Path) -> Path:
    """Changes the low bytes of a few samples, since a service need not write a file that it has."""
    np.memmap(path, np.uint8, shape=32)[::4] = np.random.default_rng().integers(256, size=8)
    return path
