"""Simulated link campaigns and single captures. Every label comes from the simulated receiver."""

import csv
import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator

from ml.capture import Samples
from ml.errors import InputError
from ml.family import Progress, no_progress
from ml.link.types import CLEAN, Telemetry
from ml.simulate import waveforms as wave
from ml.simulate.interferers import KINDS, OTHER_KINDS, SimulatedEmitter, draw_emitter
from ml.simulate.packet_radios import PacketRadio
from ml.simulate.receiver import Link, Readings, Reception
from ml.simulate.recorder import Recorder, flawed_recorder

PAPER_LEVELS_DB = (6.0, 3.0, 1.0, 0.0)
BASELINE_SPREAD_DB = 3.0
DRAWS_PER_RUN = 40


@dataclass(frozen=True)
class Plan:
    """The default is the paper's experiment."""

    runs: int = 330  # with interference; the kinds take turns
    clean_runs: int | None = None  # one for every 11 runs, and at least 4
    link: Link | PacketRadio = field(default_factory=Link)
    kinds: Sequence[str] = ("cw", "wgn", "bpsk")
    levels_db: Sequence[float] = PAPER_LEVELS_DB
    continuous: bool = False  # draw each margin between the lowest and the highest level
    capture_samples: int | None = None  # by default what suits the link
    flaws: bool = False  # DC spike, I/Q imbalance, phase noise and clipping in the recorder
    second_interferer: float = 0.0  # the share of runs with another, weaker one
    bursts: float = 0.0  # the share of runs whose interferer comes and goes
    seed: int = 0

    def __post_init__(self) -> None:
        if self.runs == self.clean_runs == 0:
            raise InputError(
                "A campaign needs a run. Ask for runs with interference, or clean ones."
            )
        known = (*KINDS, *OTHER_KINDS)
        if not self.kinds or not set(self.kinds) <= set(known):
            raise InputError(f"Choose interferer kinds from {', '.join(known)}.")
        if not self.levels_db or not all(-10 <= level <= 40 for level in self.levels_db):
            raise InputError("Give at least one margin level, each between -10 and 40 dB.")
        if self.capture_samples is not None and not 256 <= self.capture_samples <= 2**22:
            raise InputError("A simulated capture holds between 256 and 4,194,304 samples.")


@dataclass(frozen=True)
class Row:
    run: int
    interference: str
    samples: Samples  # whole numbers, as a converter gives them
    readings: Readings
    margin_db: float | None = None
    offset_hz: float | None = None
    bandwidth_hz: float | None = None
    jsr_db: float | None = None

    @property
    def telemetry(self) -> Telemetry:
        return Telemetry(*map(self.readings.get, Telemetry._fields))


def clean_samples(count: int = 4096, link: Link | None = None, seed: int = 0) -> Samples:
    """A link with its own noise and nothing else. The wanted signal has unit power."""
    return Reception(link or Link(), count, np.random.default_rng(seed)).samples()


def interferer_samples(
    kind: str,
    count: int = 4096,
    jsr_db: float = 0.0,
    *,
    sample_rate_hz: float = 20e6,
    offset_hz: float | None = None,
    bandwidth_hz: float | None = None,
    seed: int = 0,
) -> Samples:
    """An interferer alone, to add to `clean_samples`. By default it overlaps the default link."""
    rng = np.random.default_rng(seed)
    offset = 0.07 if offset_hz is None else offset_hz / sample_rate_hz
    bandwidth = 0.2 if bandwidth_hz is None else bandwidth_hz / sample_rate_hz
    return draw_emitter(kind, offset, bandwidth, rng).samples(count, rng) * wave.amplitude(jsr_db)


def simulate_rows(plan: Plan, progress: Progress = no_progress) -> Iterator[Row]:
    """Each run has a generator of its own, so a longer campaign begins with a shorter one."""
    clean_runs = max(plan.runs // 11, 4) if plan.clean_runs is None else plan.clean_runs
    for run in range(plan.runs + clean_runs):
        progress(run / (plan.runs + clean_runs), "simulating")
        kind = plan.kinds[run % len(plan.kinds)] if run < plan.runs else CLEAN
        yield from _run(plan, run, kind, np.random.default_rng([plan.seed, run]))


def write_campaign(path: Path, plan: Plan, progress: Progress = no_progress) -> int:
    """Write a zip of SigMF captures and `labels.csv`. Returns the number of rows."""
    meta = {
        "global": {
            "core:datatype": "ci16_le",
            "core:sample_rate": plan.link.sample_rate_hz,
            "core:version": "1.2.0",
            "core:description": "Simulated by emigauge",
        },
        "captures": [{"core:sample_start": 0}],
        "annotations": [],
    }
    labels = ("interference", "margin_db", "offset_hz", "bandwidth_hz", "jsr_db")
    lines: list[dict[str, object]] = []
    # A ZipInfo carries a fixed date, so that one seed always gives the same bytes.
    with _replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for row in simulate_rows(plan, progress):
            name = f"captures/{len(lines) + 1:05d}.sigmf"
            data = row.samples.view(np.float32).astype("<i2").tobytes()
            archive.writestr(zipfile.ZipInfo(f"{name}-data"), data)
            archive.writestr(zipfile.ZipInfo(f"{name}-meta"), json.dumps(meta))
            values = {label: getattr(row, label) for label in labels} | row.readings
            lines.append({"file": f"{name}-meta", "run": f"run-{row.run:03d}"} | values)
        table = io.StringIO()
        csv.writer(table, lineterminator="\n").writerows([lines[0], *map(dict.values, lines)])
        archive.writestr(zipfile.ZipInfo("labels.csv"), table.getvalue())
    return len(lines)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """So that a failure leaves no half of a campaign, and spoils no earlier one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        yield (draft := Path(folder) / path.name)
        draft.replace(path)


def _run(plan: Plan, run: int, kind: str, rng: Generator) -> Iterator[Row]:
    link = replace(plan.link, snr_db=plan.link.snr_db + rng.uniform(-1, 1) * BASELINE_SPREAD_DB)
    capture_samples = plan.capture_samples or link.capture_samples
    count = link.record_samples(capture_samples)
    recorder = flawed_recorder(rng) if plan.flaws else Recorder()
    observer = link.observer(count, rng)
    known: Readings = {}  # what every row of the run repeats

    def observe(jammer: Samples | None, jsr_db: float = -np.inf) -> tuple[Samples, Readings]:
        samples, readings = observer(jammer, jsr_db)
        return recorder.record(samples[:capture_samples], rng), readings | known

    known |= {f"baseline_{name}": value for name, value in observe(None)[1].items()}
    if isinstance(link, PacketRadio):
        known["lock_loss_snr_db"] = link.lock_loss_snr_db
    if kind == CLEAN:
        yield from (Row(run, CLEAN, *observe(None)) for _ in plan.levels_db)
        return
    threat, threshold_db = _find_threat(plan, link, kind, count, rng)
    for level_db in plan.levels_db:
        if plan.continuous:
            level_db = round(rng.uniform(min(plan.levels_db), max(plan.levels_db)), 2)
        yield Row(
            run,
            kind,
            *observe(threat.samples(count, rng), threshold_db - level_db),
            margin_db=level_db,
            offset_hz=round(threat.main.offset * link.sample_rate_hz),
            bandwidth_hz=round(threat.main.bandwidth * link.sample_rate_hz),
            jsr_db=round(threshold_db - level_db, 2),
        )


@dataclass(frozen=True)
class _Threat:
    main: SimulatedEmitter
    second: SimulatedEmitter | None
    second_db: float
    on_fraction: float

    def samples(self, count: int, rng: Generator) -> Samples:
        total = self.main.samples(count, rng)
        if self.second is not None:
            total = total + wave.amplitude(self.second_db) * self.second.samples(count, rng)
        if self.on_fraction < 1:
            total = total * ((np.arange(count) / 4096 + rng.random()) % 1 < self.on_fraction)
        return wave.unit_power(total)


def _find_threat(
    plan: Plan, link: Link | PacketRadio, kind: str, count: int, rng: Generator
) -> tuple[_Threat, float]:
    """Draw interferers until one can break the link. Returns it and the JSR in dB that does."""
    for _ in range(DRAWS_PER_RUN):
        paired = rng.random() < plan.second_interferer
        second = link.draw_interferer(rng.choice(plan.kinds), rng) if paired else None
        on_fraction = rng.uniform(0.4, 0.9) if rng.random() < plan.bursts else 1.0
        threat = _Threat(link.draw_interferer(kind, rng), second, rng.uniform(-12, -5), on_fraction)
        threshold_db = link.lock_loss_jsr_db(threat.samples(count, rng), rng)
        if threshold_db is not None:
            return threat, threshold_db
    raise InputError(
        f"No {kind} interferer takes this link from lock to its loss. "
        "Raise the link's SNR, or change the point at which it loses lock."
    )
