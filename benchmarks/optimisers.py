"""The smooth LiDAR model's own SOAP optimiser, against those of libraries in its place.

    pip install pytorch-optimizer
    python benchmarks/optimisers.py

All get the same gradients and rate schedule, on simulated records. The miss is the median distance
from the simulator's noiseless error, between the tested settings. Times are CPU seconds of a fit,
without the import of torch.
"""

import time
from functools import partial

import numpy as np
import torch
from pytorch_optimizer import SOAP

from ml.family import no_progress
from ml.records.examples import LabelledRows
from ml.records.lidar.effects import EFFECTS, PAPER_EDGES_M, effect_of, features_of
from ml.records.lidar.settings import LidarSettings
from ml.records.smooth import descent
from ml.records.smooth.training import fit_smooth
from ml.simulate.lidar import Device, simulate_records

ROWS, STEPS, SEEDS = 20_000, 1400, range(3)


class Borrowed:
    """A torch optimiser on each network's share of a layer, in the place of `descent.Soap`."""

    def __init__(self, make, weights):
        self.shares = [torch.from_numpy(share) for share in weights]
        self.optimiser = make(self.shares)

    def step(self, gradient, step, rate):
        for share, part in zip(self.shares, gradient, strict=True):
            share.grad = torch.from_numpy(part)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()


adam = partial(Borrowed, partial(torch.optim.Adam, betas=(0.9, 0.99), fused=True))
soap = partial(
    SOAP, betas=(0.9, 0.99), shampoo_beta=0.95, weight_decay=0, precondition_frequency=20
)
TRIALS = {
    "ours": (descent.Soap, STEPS),
    "torch's Adam": (adam, STEPS),
    "torch's Adam, 5x the steps": (adam, 5 * STEPS),
    "pytorch-optimizer's SOAP": (partial(Borrowed, soap), STEPS),
}

torch.set_num_threads(1)
records, between = simulate_records(ROWS), simulate_records(ROWS, 1, between=True)[:, 1:5]
error_m, true_m = np.abs(records[:, 5]), Device().error_m(between)
labels, exposure = effect_of(error_m, PAPER_EDGES_M), records[:, 0].astype(int)
examples = LabelledRows(
    features_of(records[:, 1:5]), labels, EFFECTS, error_m, exposure, PAPER_EDGES_M
)
results = {name: [] for name in TRIALS}
for seed in SEEDS:
    for name, (descent.Soap, steps) in TRIALS.items():
        started = time.process_time()
        model, _ = fit_smooth(examples, LidarSettings(steps=steps), seed, no_progress)
        cpu_s = time.process_time() - started
        miss_m = np.median(np.abs(model.estimate(features_of(between))[1][:, 0] - true_m))
        results[name].append((cpu_s, 1000 * miss_m))
for name, runs in results.items():
    cpu_s, miss_mm = np.transpose(runs)
    print(f"{name}: {cpu_s.min():.2f} s, miss {miss_mm.mean():.3f} mm")
