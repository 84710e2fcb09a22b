"""`emigauge listen` on a pipe of simulated cu8 samples: CPU, delay, highest rate and storage.

It starts its own `emigauge serve` on loopback. The delay runs from when an interferer's first
sample was due at the pipe until a subscriber has its name. The hour of quiet is sent as fast as it
is judged, which takes about ten minutes, and no block is repeated exactly.
Run it from the repository's root: python -m benchmarks.listen [cpu] [delay] [rates] [quiet]
"""

import argparse
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.usage import watched
from ml.simulate.link import clean_samples, interferer_samples
from ml.simulate.receiver import Link
from tests.support.processes import Service, eventually
from tests.support.receiver import cu8, idle_band, listening, paced

RATE_HZ = 2.4e6
COUNT = int(RATE_HZ)
USB_BYTES = 262_144  # what rtl_sdr and hackrf_transfer write at a time
KINDS = ("cw", "wgn", "bpsk", "sweep", "pulse", "ofdm")


@contextmanager
def fed(service, name, rate_hz, warm_up):
    """A function that plays bytes at the sample rate. At the end, the client's summary."""
    log = service.log.with_name(f"{name}.log")
    with listening(service, log, "-", name, "cu8", rate_hz) as client:

        def play(data, bytes_per_s=2 * rate_hz):
            for chunk in paced(memoryview(data), bytes_per_s, USB_BYTES):
                client.stdin.write(chunk)

        play(warm_up)
        eventually(lambda: "hearing" in log.read_text())
        yield play
        client.stdin.close()
        client.wait()
    print("  " + log.read_text().splitlines()[-1], flush=True)


def cpu(service, link, args):
    tone = interferer_samples("cw", COUNT)
    for name, samples in ("link", link), ("jammed", link + tone), ("idle", idle_band(COUNT)):
        second = cu8(samples)
        with fed(service, name, RATE_HZ, second) as play:
            data = second * args.seconds
            with watched() as usage:
                play(data)
            print(f"{name}: {usage.cpu_s / usage.wall_s:.2f} cores for client and service")


def delay(service, link, args):
    states, delays_s = [], []

    def follow():
        for state in service.client.links.follow("delay"):
            states.append((time.monotonic(), state.interference))

    quiet, rng = cu8(link), np.random.default_rng(0)
    with fed(service, "delay", RATE_HZ, quiet) as play:
        threading.Thread(target=follow, daemon=True).start()
        jammed = {kind: cu8(link + interferer_samples(kind, COUNT)) for kind in KINDS}
        for kind in KINDS * 2:
            play(quiet * 2 + quiet[: 2 * int(rng.uniform(0.4, 0.6) * COUNT)])
            began_s = time.monotonic()
            play(jammed[kind])
            named_s = [at_s for at_s, name in states if at_s > began_s and name == kind]
            delays_s.append(min(named_s, default=np.inf) - began_s)
        print(f"Onsets: median {np.median(delays_s):.2f} s, most {max(delays_s):.2f} s")


def rates(service, link, args):
    for rate in args.rates:
        data = cu8(link) * round(rate * 1e6 * args.seconds / COUNT)
        with fed(service, f"rate-{rate:g}", rate * 1e6, data[: int(rate * 1e6)]) as play:
            with watched() as usage:
                play(data)
            cores = usage.cpu_s / usage.wall_s
            print(
                f"{rate:g} MS/s: {args.seconds} s took {usage.wall_s:.1f} s, on {cores:.2f} cores"
            )


def quiet(service, link, args):
    def stored_mb():
        return sum(f.stat().st_size for f in service.data_dir.rglob("*") if f.is_file()) / 1e6

    rng, sizes_mb = np.random.default_rng(0), [stored_mb()]
    wanted = np.frombuffer(cu8(clean_samples(2 * COUNT, Link(snr_db=200))), np.uint8)
    noise = rng.normal(0, 3, 4 * COUNT).round().astype(np.int8).view(np.uint8)  # in codes
    with fed(service, "quiet", RATE_HZ, cu8(link)) as play:
        for minute in rng.integers(COUNT, size=(args.minutes, 60, 2)):
            for a, b in 2 * minute:
                play(wanted[a : a + 2 * COUNT] + noise[b : b + 2 * COUNT], np.inf)
            sizes_mb.append(stored_mb())
        events = service.client.links.get("quiet").event_count
        print(f"{args.minutes} quiet minutes: {sizes_mb[-1] - sizes_mb[0]:.1f} MB, {events} events")
        # A new service first fills its write-ahead log and its reserve of disk space.
        print(f"  of which {sizes_mb[-1] - sizes_mb[len(sizes_mb) // 2]:.2f} MB in the second half")


def main():
    parts = {part.__name__: part for part in (cpu, delay, rates, quiet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--rates", type=float, nargs="+", default=[10, 15, 20], help="in MS/s")
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--database-url")
    args = parser.parse_args()
    settings = {"api_processes": args.processes, "database_url": args.database_url}
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), **settings) as service:
        for name in args.parts:
            parts[name](service, clean_samples(COUNT), args)


if __name__ == "__main__":
    main()
