"""A simulated receiver's samples, and `emigauge listen` with a pipe to feed them through."""

import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
from scipy import signal

from tests.support.processes import EMIGAUGE


def idle_band(count, seed=0):
    """Noise behind a receiver's filter, with its DC."""
    white = np.random.default_rng(seed).normal(0, 0.1, 2 * count).view(complex)
    return (signal.lfilter(signal.firwin(31, 0.8), 1, white) + 0.03).astype(np.complex64)


def cu8(samples):
    """As `rtl_sdr` writes them."""
    values = np.asarray(samples, np.complex64).view(np.float32)
    return np.clip(np.floor(values * 24 + 128), 0, 255).astype(np.uint8).tobytes()


def paced(data, bytes_per_s, size):
    start_s = time.monotonic()
    for at in range(0, len(data), size):
        time.sleep(max(start_s + (at + size) / bytes_per_s - time.monotonic(), 0))
        yield data[at : at + size]


@contextmanager
def listening(service, log, source, link, datatype, rate_hz, *more):
    options = ["--link", link, "--datatype", datatype, "--sample-rate-hz", str(rate_hz), *more]
    command = [*EMIGAUGE, "listen", source, "--url", service.url, *options]
    with log.open("wb") as out:
        process = subprocess.Popen(
            command, 0, env=service.env, stdin=subprocess.PIPE, stdout=out, stderr=out
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        with suppress(BrokenPipeError):
            process.stdin.close()
