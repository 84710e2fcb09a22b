"""How long a review takes over HTTP: an hour's log, and a zip of 10 flights against one of 100.

It needs a running service, which it finds as the `emigauge` command does. It deletes its flights.
"""

import tempfile
import time
from pathlib import Path

from emigauge import Client
from ml.simulate.flight import simulate_flight, write_tlog


def timed(client, source):
    start_s = time.perf_counter()
    done = client.flights.review_many(source)
    took_s = time.perf_counter() - start_s
    for flight_id in done.flight_ids:
        client.flights.delete(flight_id)
    return took_s


def main():
    client = Client()
    with tempfile.TemporaryDirectory() as folder:
        hour = Path(folder, "hour.tlog")
        write_tlog(hour, simulate_flight("quiet", disturbance="place"), chatter=50)
        timed(client, hour)  # loads the worker's modules
        took_s = sorted(timed(client, hour) for _ in range(5))[2]
        print(f"An hour's tlog of {hour.stat().st_size / 1e6:.0f} MB: {took_s:.2f} s")
        took_s = {}
        for count in (10, 100):
            (logs := Path(folder, str(count))).mkdir()
            for seed in range(count):
                flight = simulate_flight("quiet", seed=seed, duration_s=600)
                write_tlog(logs / f"{seed}.tlog", flight)
            took_s[count] = timed(client, logs)
            print(f"{count} flights of ten minutes: {took_s[count]:.1f} s")
        print(f"Ratio: {took_s[100] / took_s[10]:.1f}")


if __name__ == "__main__":
    main()
