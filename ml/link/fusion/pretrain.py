"""Builds `starter`, whose encoder every `fusion` model shares, from the simulator alone."""

import json
import multiprocessing
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.dsp import structure
from ml.family import Json, Progress, Trained
from ml.link import ENCODER_FILE
from ml.link.fusion import layout
from ml.link.fusion.card import StarterCard
from ml.link.fusion.network import EncoderNetwork
from ml.link.fusion.training_data import CHUNK_SCENES, TrainingData, simulate_training_data
from ml.link.types import THREAT_CUTS_DB
from ml.onnx_export import export_onnx

BATCH = 2048
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.1
HELD_OUT_CHUNKS = 24
WARM_UP_STEPS = 500
FIRST_SHARE = 0.02  # of the scenes, simulated before the first step
SIMULATING_SHARE = 0.85  # of the steps run while new scenes still arrive
_INPUTS = (*layout.PLACES, "spectrogram", "scalars")

Batch = dict[str, Tensor]


def build_starter(into: Path, scenes: int, steps: int, seed: int, progress: Progress) -> Json:
    """Write the model's files, and return its scores on simulated scenes that it never saw.

    It holds 23 kB per scene on the GPU, or in memory where there is none.
    """
    torch.manual_seed(seed)
    chunks = max(scenes // CHUNK_SCENES, 1)
    held_out_chunks = min(HELD_OUT_CHUNKS, chunks)
    seeds = [(seed, chunk) for chunk in range(held_out_chunks + chunks)]
    with multiprocessing.get_context("spawn").Pool(max((os.cpu_count() or 1) - 1, 1)) as pool:
        arriving = pool.imap(simulate_training_data, seeds)
        held_out: Batch = {}
        for chunk in range(held_out_chunks):
            _keep(held_out, next(arriving), chunk, held_out_chunks, "cpu")
        network = _train(arriving, chunks, steps, progress)

    into.mkdir(parents=True, exist_ok=True)
    example = {name: held_out[name][:2].float() for name in _INPUTS}
    export_onnx(network, example, layout.OUTPUTS, into / ENCODER_FILE)
    preprocessing = {
        "structure_version": structure.VERSION,
        "window_samples": structure.WINDOW_SAMPLES,
    }
    version = Trained(
        architecture="fusion",
        settings={
            "scenes": chunks * CHUNK_SCENES,
            "steps": steps,
            "seed": seed,
            "threat_cuts_db": THREAT_CUTS_DB,
        },
        split={"basis": "simulated scenes that training never saw"},
        preprocessing=preprocessing,
        metrics=(scores := _write_exemplars(network, held_out, into)),
        beats_constant=scores["accuracy"] > scores["constant_accuracy"],
    )
    StarterCard(architecture="fusion", structure_version=structure.VERSION).write(into)
    (into / "version.json").write_text(json.dumps(asdict(version), indent=2) + "\n")
    return scores


def _train(
    arriving: Iterator[TrainingData], chunks: int, steps: int, progress: Progress
) -> EncoderNetwork:
    """Scenes join at fixed steps, so simulation and training overlap and a seed fixes the order."""
    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    network = EncoderNetwork().to(device, memory_format=torch.channels_last)
    rate, known = torch.zeros((), device=device), torch.ones((), device=device)
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, weight_decay=WEIGHT_DECAY, fused=True, capturable=on_gpu
    )
    store: Batch = {}
    _keep(store, next(arriving), 0, chunks, device)

    def learn() -> Tensor:
        rows = (torch.rand(BATCH, device=device) * (known * CHUNK_SCENES - 1)).long()
        optimiser.zero_grad()
        loss = _loss(network, {name: values[rows] for name, values in store.items()})
        loss.backward()
        optimiser.step()
        return loss.detach()

    take_step, stored = _recorded(learn) if on_gpu else learn, 1
    for step in range(steps):
        done = step / steps
        while stored < chunks * min(FIRST_SHARE + done / SIMULATING_SHARE, 1):
            _keep(store, next(arriving), stored, chunks, device)
            stored += 1
        known.fill_(stored)
        rate.fill_(LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1) * (1 - done))
        loss = take_step()
        if step % 1000 == 0:
            progress(done, "training", train_loss=loss.item())
    return network.to(memory_format=torch.contiguous_format)


def _recorded(learn: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """The step as one CUDA graph. Launching its many small kernels takes longer than they run."""
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        for _ in range(3):
            learn()
        torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = learn()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay


def _keep(store: Batch, training_data: TrainingData, chunk: int, chunks: int, device: str) -> None:
    for name, array in training_data.items():
        values = torch.from_numpy(array)
        if name not in store:
            shape = (chunks * CHUNK_SCENES, *values.shape[1:])
            store[name] = torch.empty(shape, dtype=values.dtype, device=device)
        store[name][chunk * CHUNK_SCENES : (chunk + 1) * CHUNK_SCENES] = values


def _loss(network: EncoderNetwork, batch: Batch) -> Tensor:
    """A scene's missing truths are NaN, and teach nothing."""
    with torch.autocast("cuda", torch.bfloat16, batch["kind"].is_cuda, cache_enabled=False):
        outputs = network(*(batch[name].float() for name in _INPUTS))
    _, kind, link, quantities, edges = (output.float() for output in outputs)
    errors = (quantities - batch["quantities"].nan_to_num()) / network.units
    errors = errors * batch["quantities"].isfinite()
    centres = (torch.arange(layout.EDGE_BINS, device=edges.device) + 0.5) / layout.EDGE_BINS - 0.5
    off = (centres - batch["edges"].nan_to_num()[..., None]) * layout.EDGE_BINS
    wanted = (-(off**2)).softmax(-1) * batch["edges"].isfinite()[..., None]
    return (
        functional.cross_entropy(kind, batch["kind"])
        + 0.3 * functional.cross_entropy(link, batch["link"])
        + functional.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.1)
        - 0.1 * (wanted * edges.log_softmax(-1)).sum(-1).mean()
    )


def _write_exemplars(network: EncoderNetwork, scenes: Batch, into: Path) -> Json:
    """Embeddings of known scenes. A campaign's classifier learns from them what its lab lacks."""
    with torch.no_grad():
        parts = zip(*(scenes[name].split(BATCH) for name in _INPUTS), strict=True)
        outputs = zip(*(network(*(part.float() for part in batch)) for batch in parts), strict=True)
        embedding, kind, link, quantities, _ = map(torch.cat, outputs)
    np.savez_compressed(
        into / layout.EXEMPLARS_FILE,
        embedding=(embedding * 127).round().to(torch.int8).numpy(),
        kind=scenes["kind"].to(torch.int8).numpy(),
        weights=network.kind.weight.detach().numpy(),
        biases=network.kind.bias.detach().numpy(),
    )
    right = (kind.argmax(1) == scenes["kind"]).float()
    errors = (quantities - scenes["quantities"]).abs().nanmedian(0).values.tolist()
    recalls = [right[scenes["kind"] == k].mean().nan_to_num() for k in range(len(layout.KINDS))]
    return {
        "scenes": len(right),
        "constant_accuracy": round(scenes["kind"].bincount().max().item() / len(right), 4),
        "accuracy": round(right.mean().item(), 4),
        "recall": {k: round(r.item(), 4) for k, r in zip(layout.KINDS, recalls, strict=True)},
        "link_accuracy": round((link.argmax(1) == scenes["link"]).float().mean().item(), 4),
        "median_error": {q: round(e, 3) for q, e in zip(layout.QUANTITIES, errors, strict=True)},
    }
