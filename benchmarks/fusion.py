"""The figures of `fusion` and `starter` in docs/results.md.

    EMIGAUGE_REFERENCE_DATA=DIR python benchmarks/fusion.py reference|sizes|links|starter|speed

Times are CPU seconds. `links` and `speed` need no reference data.
"""

import argparse
import os
import tempfile
import time
import timeit
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from ml.capture import CaptureOptions
from ml.family import Json, ReadOptions, files_in, no_progress
from ml.link import STARTER_FOLDER
from ml.link.architecture import LinkTrainingSettings
from ml.link.assess import assess_many, assess_windows
from ml.link.campaign import Campaign, load_campaign
from ml.link.evaluation import evaluate, score
from ml.link.family import LINK
from ml.link.fusion.fit import fit
from ml.link.split import Rows, split_campaign
from ml.link.types import CLEAN, THREAT_CUTS_DB, UNKNOWN, LinkModel, Telemetry
from ml.readers.iq import open_recording
from ml.simulate.interferers import KINDS
from ml.simulate.link import Plan, clean_samples, interferer_samples, write_campaign
from ml.simulate.receiver import Link
from ml.simulate.waveforms import amplitude, log_uniform, noise, unit_power

DATA = Path(os.getenv("EMIGAUGE_REFERENCE_DATA", "."))
SCRATCH = tempfile.TemporaryDirectory()
UNSEEN = ("sweep", "pulse", "fsk", "ofdm")
PLANS = {
    "BPSK, 5 MBd at 20 MS/s": Plan(),
    "BPSK, 3 MBd at 10 MS/s, roll-off 0.25, BER 0.02, flawed recorder": Plan(
        link=Link(10e6, "bpsk", 3e6, 0.25, 18, 0.02, carrier_offset_hz=4e3), flaws=True
    ),
    "BPSK, 250 kBd at 2 MS/s, AGC falls with power": Plan(
        link=Link(2e6, "bpsk", 250e3, 0.5, 24, 0.05, agc_volts_per_db=-0.1)
    ),
    "QPSK, 4 MBd at 20 MS/s, BER 0.04": Plan(link=Link(20e6, "qpsk", 4e6, 0.35, 24, 0.04)),
    "GFSK, 1 MBd at 4 MS/s": Plan(link=Link(4e6, "fsk", 1e6)),
}
RECORDINGS = (
    ("swept-jammer.bin", "ci8", 10e6),
    ("tone.bin", "ci16_le", 10e6),
    ("wifi.dat", "ci16_le", 20e6),
    ("light.complex16s", None, 2e6),
    ("picsat_9k6.wav", None, None),
)


def folder() -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH.name))


def read(upload: Path) -> Campaign:
    LINK.read(upload, ReadOptions(), into := folder(), no_progress)
    return load_campaign(files_in(into))


def simulate(plan: Plan) -> Campaign:
    write_campaign(path := folder() / "campaign.zip", plan)
    return read(path)


def train(campaign: Campaign, rows: Rows) -> LinkModel:
    fit(campaign, rows, rows[:0], LinkTrainingSettings(), 0, into := folder(), no_progress)
    return LINK.load(files_in(into))


def held_out(campaign: Campaign, seed: int = 0) -> tuple[Rows, Rows]:
    split = split_campaign(campaign.labels, seed)
    return np.r_[split.train, split.validation], split.test


def show(title: str, report: Json) -> None:
    print(
        f"{title:<26} accuracy {report['accuracy']:.1%}  RMSE {report['rmse_db'] or np.nan:.2f} dB"
        f"  with a margin {report['margin_answered_share']:.0%}"
        f"  coverage {report['interval_coverage'] or np.nan:.1%}"
        f"  width {report['interval_width_db'] or np.nan:.2f} dB"
        f"  clean alarms {report['clean_threat_share'] or 0:.1%} of {report['clean_count']}"
        f"  unwarned at 0 dB {report['critical_missed']} of {report['critical_count']}",
        flush=True,
    )


def show_unseen(model: LinkModel, plan: Plan) -> None:
    campaign = simulate(replace(plan, runs=160, clean_runs=0, kinds=UNSEEN, seed=103))
    rows, kinds = range(len(campaign)), campaign.labels.interference
    answers = assess_many(model, map(campaign.capture, rows), map(campaign.telemetry, rows))
    named = np.array([answer.interference for answer in answers])
    fair = (named == UNKNOWN) | (named == kinds)
    each = "  ".join(f"{kind} {fair[kinds == kind].mean():.0%}" for kind in UNSEEN)
    print(f"{'unseen kinds, simulated':<26} unknown or right {fair.mean():.1%}: {each}")


def reference() -> None:
    campaign = read(DATA / "bench/link-campaign.zip")
    between = read(DATA / "bench/link-between.zip")
    for seed in range(5):
        taught, test = held_out(campaign, seed)
        started = time.process_time()
        model = train(campaign, taught)
        print(f"split {seed}: trained in {time.process_time() - started:.0f} s")
        show("held-out runs", evaluate(model, campaign, test))
        show("between the levels", evaluate(model, between))
        if seed:
            continue
        rows = np.arange(len(between))
        captures, telemetry = [*map(between.capture, rows)], [*map(between.telemetry, rows)]
        for title, inputs in {
            "  no baselines": (captures, [Telemetry(*t[:3]) for t in telemetry]),
            "  I/Q alone": (captures, [Telemetry()] * len(rows)),
            "  telemetry alone": ([None] * len(rows), telemetry),
            "  SNR alone": ([None] * len(rows), [Telemetry(snr_db=t.snr_db) for t in telemetry]),
        }.items():
            show(title, score(assess_many(model, *inputs), between.labels, rows))
        show_unseen(model, Plan())


def sizes() -> None:
    """A campaign of each size trains on four fifths of its runs. All meet the same test runs."""
    campaign = read(DATA / "bench/link-campaign.zip")
    between = read(DATA / "bench/link-between.zip")
    labels, (taught, test) = campaign.labels, held_out(campaign)
    for size, draws in ((10, 5), (30, 5), (100, 5), (330, 1)):
        figures = []
        for draw in range(draws):
            rng, runs = np.random.default_rng(draw), []
            for kind in np.unique(labels.interference):
                names = np.unique(labels.run[taught[labels.interference[taught] == kind]])
                runs += list(rng.permutation(names)[: max(round(len(names) * size / 330), 1)])
            model = train(campaign, taught[np.isin(labels.run[taught], runs)])
            at, off = evaluate(model, campaign, test), evaluate(model, between)
            figures.append([at["accuracy"], at["rmse_db"], off["rmse_db"]])
            figures[-1] += [off["interval_coverage"], off["margin_answered_share"]]
        line = (
            "accuracy {:.1%}  RMSE {:.2f} dB  between {:.2f} dB  coverage {:.0%}  answered {:.0%}"
        )
        print(f"{size:>3} runs ", line.format(*np.mean(figures, axis=0)), flush=True)


def links() -> None:
    for title, plan in PLANS.items():
        print(title)
        campaign = simulate(replace(plan, seed=101))
        taught, test = held_out(campaign)
        model = train(campaign, taught)
        show("held-out runs", evaluate(model, campaign, test))
        between = simulate(replace(plan, runs=150, continuous=True, seed=102))
        show("between the levels", evaluate(model, between))
        show_unseen(model, plan)


def starter() -> None:
    model = LINK.load(files_in(STARTER_FOLDER))
    for name, datatype, rate_hz in RECORDINGS:
        options = CaptureOptions(datatype=datatype, sample_rate_hz=rate_hz)
        capture = open_recording(DATA / "iq" / name, options).whole()
        windows = capture.samples[: len(capture.samples) // 4096 * 4096].reshape(-1, 4096)
        if name == "tone.bin":  # the tone comes on within the fifth window
            windows = windows[5:]
        link = [clean_samples(4608, seed=seed)[:4096] for seed in range(len(windows))]
        mixed = np.array(link) + amplitude(3) * unit_power(windows)
        for title, samples in (("alone", windows), ("over a link", mixed)):
            answers = assess_windows(model, samples, capture.sample_rate_hz, Telemetry())
            print(f"{name:<18}{title:<13}", Counter(a.interference for a in answers).most_common())

    rng = np.random.default_rng(105)
    bands = [
        interferer_samples("wgn", offset_hz=0, bandwidth_hz=log_uniform(4e5, 12e6, rng), seed=seed)
        + log_uniform(0.003, 0.5, rng) * noise(4096, rng)
        for seed in range(1000, 1300)
    ]
    answers = assess_windows(model, np.array(bands), 20e6, Telemetry(lock_loss_snr_db=3))
    print("Noise at the centre, with no link:", Counter(answer.threat for answer in answers))

    qpsk = PLANS["QPSK, 4 MBd at 20 MS/s, BER 0.04"]
    for title, campaign in (
        ("reference", read(DATA / "bench/link-campaign.zip")),
        (
            "simulated BPSK, 7 kinds",
            simulate(Plan(210, 50, kinds=KINDS, continuous=True, seed=104)),
        ),
        ("QPSK, 7 kinds", simulate(replace(qpsk, runs=270, kinds=KINDS, seed=106))),
    ):
        labels, rows = campaign.labels, np.arange(len(campaign))
        jammed = labels.interference != CLEAN
        lock_db = float(np.median(labels.telemetry[jammed & (labels.margin_db < 0.3), 1]))
        stated = [campaign.telemetry(row)._replace(lock_loss_snr_db=lock_db) for row in rows]
        blind = [telemetry._replace(agc=None, snr_db=None, ber=None) for telemetry in stated]
        for note, telemetry in ((title, stated), ("  with no readings", blind)):
            answers = assess_many(model, map(campaign.capture, rows), telemetry)
            show(note, score(answers, labels, rows))
            lost = compress(answers, labels.margin_db < THREAT_CUTS_DB[-1])
            print(f"{'    threats at 0 dB':<26}", Counter(answer.threat for answer in lost))


def speed() -> None:
    campaign = simulate(Plan())
    models = {
        "fusion": train(campaign, held_out(campaign)[0]),
        "starter": LINK.load(files_in(STARTER_FOLDER)),
    }
    window = clean_samples() + interferer_samples("wgn", jsr_db=-4)
    telemetry = Telemetry(1.3, 5.0, 0.01, 1.2, 21.0, 0.0)
    for name, model in models.items():
        for count in (1, 32):
            call = partial(assess_windows, model, np.tile(window, (count, 1)), 20e6, telemetry)
            times_s = timeit.repeat(call, number=1, repeat=1280 // count, timer=time.process_time)
            print(f"{name:<8} {count:>2} at once: {np.median(times_s) / count * 1e3:.2f} ms each")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reference, sizes, links, starter, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
