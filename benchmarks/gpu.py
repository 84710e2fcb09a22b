"""Times default `mimt-cnn` training with CUDA and without, on one machine.

    python -m benchmarks.gpu CAMPAIGN.zip

Each run is a fresh process, as a training job is. Its time is wall time, and includes importing
torch, starting CUDA, scoring the test runs and drawing the report.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from ml.family import Files, ReadOptions, files_in, no_progress
from ml.link.family import LINK

RUNS = ((True, 2), (False, os.cpu_count()), (False, 2))  # with CUDA or not, and CPU threads


def train(dataset: Files, with_cuda: bool, threads: int) -> str:
    began = time.perf_counter()
    if not with_cuda:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import torch

    torch.set_num_threads(threads)
    device = torch.cuda.get_device_name() if with_cuda else "CPU"
    with TemporaryDirectory() as folder:
        metrics = LINK.train(dataset, "mimt-cnn", {}, 0, Path(folder), no_progress).metrics
    return (
        f"{device}, {threads} threads: {time.perf_counter() - began:.0f} s, "
        f"accuracy {metrics['accuracy']:.2%}, RMSE {metrics['rmse_db']:.2f} dB"
    )


def compare(dataset: Files) -> None:
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for with_cuda, threads in RUNS:
            print(pool.submit(train, dataset, with_cuda, threads).result(), flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        LINK.read(Path(sys.argv[1]), ReadOptions(), Path(name), no_progress)
        compare(files_in(Path(name)))
