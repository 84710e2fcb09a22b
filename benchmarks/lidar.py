"""The LiDAR models' accuracy and speed, beside scikit-learn's stock stack.

    EMIGAUGE_REFERENCE_DATA=DIR python benchmarks/lidar.py speed|accuracy|learners|tables

Times are CPU seconds. The stock stack takes over ten minutes on the whole campaign, so `--rows`
sets how many records both stacks get in `speed`, and `--no-stock` leaves the stock one out.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ml.family import Files, Kind, ReadOptions, family, files_in, no_progress
from ml.records.bulk import predict_table
from ml.records.family import record_family
from ml.records.lidar.campaign import RECORDS_FILE, load_campaign
from ml.records.lidar.effects import INPUTS
from ml.records.lidar.settings import LidarSettings
from ml.records.lidar.training import label_campaign

DATA = Path(os.environ["EMIGAUGE_REFERENCE_DATA"])
SCRATCH = tempfile.TemporaryDirectory()
LIDAR = record_family("lidar")


def written(write: Callable[[Path], Any]) -> tuple[Any, Files]:
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    return write(folder), files_in(folder)


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return call(), time.process_time() - started


def read(name: str) -> Files:
    upload = DATA / "bench" / name
    return written(lambda into: LIDAR.read(upload, ReadOptions(), into, no_progress))[1]


def train(dataset: Files, architecture: str | None, seed: int, **settings: Any) -> tuple[Any, ...]:
    (trained, files), cpu_s = timed(
        lambda: written(
            lambda into: LIDAR.train(dataset, architecture, settings, seed, into, no_progress)
        )
    )
    return trained, LIDAR.load(files), cpu_s


def serving(predict: Callable[[Any], Any], rows: Any) -> tuple[float, float]:
    """Milliseconds for one record, and records a second in bulk."""
    one_s = timed(lambda: [predict(rows[i : i + 1]) for i in range(200)])[1] / 200
    return 1000 * one_s, len(rows) / timed(lambda: predict(rows))[1]


def stock_stack() -> Any:
    from sklearn.ensemble import GradientBoostingClassifier, StackingClassifier
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier
    from xgboost import XGBClassifier

    learners = [
        ("tree", DecisionTreeClassifier()),
        ("xgboost", XGBClassifier()),
        ("gbdt", GradientBoostingClassifier()),
        ("knn", KNeighborsClassifier()),
    ]
    return make_pipeline(StandardScaler(), StackingClassifier(learners, KNeighborsClassifier()))


def speed(options: argparse.Namespace) -> None:
    dataset = read("lidar-campaign.zip")
    if options.rows:
        with np.load(dataset[RECORDS_FILE]) as stored:
            rows = np.random.default_rng(0).permutation(len(stored[INPUTS[0]]))[: options.rows]
            columns = {name: stored[name][rows] for name in stored}
        np.savez(dataset[RECORDS_FILE], **columns)
    campaign = load_campaign(dataset)
    examples, test = label_campaign(campaign, LidarSettings(), options.seed)
    trained, model, cpu_s = train(dataset, "stacking", options.seed, score_unseen_exposures=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ours = cpu_s, *serving(model.predict, campaign.inputs[test])
    line = "{}: accuracy {:.4f}, {:.1f} CPU s, {:.2f} ms for one record, {:,.0f} records/s"
    print(f"{len(examples):,} records; peak {peak >> (20 if sys.platform == 'darwin' else 10)} MiB")
    print(line.format("whole training job", trained.metrics["accuracy"], *ours))
    table, results = DATA / "bench" / "lidar-campaign.zip", Path(SCRATCH.name, "results.csv")
    summary, cpu_s = timed(
        lambda: predict_table(model, LIDAR.read_inputs(model, table, {}), results, no_progress)
    )
    print(f"bulk job, from the zip to results.csv: {summary['row_count'] / cpu_s:,.0f} records/s")
    if options.stock:
        fitting, held = examples[~test], examples[test]
        stock, cpu_s = timed(lambda: stock_stack().fit(fitting.features, fitting.labels))
        theirs = cpu_s, *serving(stock.predict, held.features)
        print(line.format("stock fit", stock.score(held.features, held.labels), *theirs))
        ratios = theirs[0] / ours[0], theirs[1] / ours[1], ours[2] / theirs[2]
        print("faster: training {:.1f}x, one record {:.1f}x, bulk {:.1f}x".format(*ratios))


def accuracy(options: argparse.Namespace) -> None:
    dataset, between = read("lidar-campaign.zip"), read("lidar-between.zip")
    for architecture, settings in (
        (None, {}),
        ("stacking", {}),
        ("stacking", {"boosters_learn": "class"}),
    ):
        trained, model, cpu_s = train(dataset, architecture, options.seed, **settings)
        print(f"{architecture or 'default'} {settings}: {trained.architecture}, {cpu_s:.0f} CPU s")
        for name, metrics in {
            "random split": trained.metrics,
            "unseen exposures": trained.metrics["unseen_exposures"],
            "between": LIDAR.evaluate(model, between, no_progress),
        }.items():
            keys = ("accuracy", "kappa", "hamming_loss", "interval_coverage")
            print(f"  {name}:", ", ".join(f"{k} {metrics[k]:.4f}" for k in keys if k in metrics))


def show_comparison(kind: Kind, dataset: Files, seed: int) -> None:
    report, _ = written(
        lambda into: record_family(kind).compare(dataset, "random", {}, seed, into, no_progress)
    )
    for row in report["learners"]:
        line = "  {learner:14} {accuracy:.4f}  kappa {kappa:.4f}  {fit_cpu_s:5.1f} CPU s  {note}"
        print(line.format(**row))


def learners(options: argparse.Namespace) -> None:
    show_comparison("lidar", read("lidar-campaign.zip"), options.seed)


def tables(options: argparse.Namespace) -> None:
    for name, label in (("jamming-features.csv", "Label"), ("wall-following.csv", "Command")):
        upload, how = DATA / "tables" / name, ReadOptions(label_column=label)
        print(name)
        _, dataset = written(
            lambda into, upload=upload, how=how: family("table").read(
                upload, how, into, no_progress
            )
        )
        show_comparison("table", dataset, options.seed)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, learners, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-stock", dest="stock", action="store_false")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
