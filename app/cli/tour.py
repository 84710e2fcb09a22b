"""The demo's tour on simulated data, against a service that then keeps running."""

from functools import partial
from pathlib import Path

from app.cli.supervisor import announce
from app.core.context import Context
from app.core.keys.service import admin_key
from app.live_links.demo import fly_forever
from emigauge.cli.assess import describe
from emigauge.cli.models import headline
from emigauge.client import Client
from ml.simulate import lidar
from ml.simulate.flight import simulate_flight, write_tlog
from ml.simulate.link import Plan, clean_samples, interferer_samples, simulate_rows, write_campaign
from ml.simulate.packet_radios import RADIOS

_RUNS = 60
_say = partial(print, flush=True)


def tour(ctx: Context, url: str) -> None:
    _say("Everything below is simulated.")
    with Client(url, admin_key(ctx)) as client, ctx.scratch.folder() as folder:
        for show in (_data_link, _packet_link, _recording, _flight, _lidar):
            show(client, Path(folder))
    _say("")
    announce(ctx, url)
    _say(f"  Command line:  emigauge list predictions --data-dir {ctx.settings.data_dir}")
    _say("The dashboard's Live page follows a simulated flight. Stop with Ctrl+C.")
    fly_forever(ctx)


def _data_link(client: Client, folder: Path) -> None:
    _say(f"\nData link: training on a campaign of {_RUNS} runs")
    write_campaign(path := folder / "simulated-link.zip", Plan(runs=_RUNS))
    made = client.models.train("link-demo", client.datasets.create(path).dataset_id or "")
    _say(f"  On held-out runs: {headline(made.metrics)}")
    _assess(client, f"{made.model}@{made.version}", Plan(3, 1, continuous=True, seed=1))


def _packet_link(client: Client, folder: Path) -> None:
    _say("\nHopping radio: learning a SiK-like link from clean captures alone")
    write_campaign(path := folder / "simulated-sik.zip", Plan(0, 6, RADIOS["sik"]))
    made = client.models.train("sik-demo", client.datasets.create(path).dataset_id or "")
    fresh = Plan(1, 1, RADIOS["sik"], kinds=("sweep",), levels_db=(3,), seed=1)
    _assess(client, f"{made.model}@{made.version}", fresh)


def _assess(client: Client, model: str, fresh: Plan) -> None:
    for row in {row.run: row for row in simulate_rows(fresh)}.values():
        answer = client.link.assess(
            row.samples,
            model=model,
            sample_rate_hz=fresh.link.sample_rate_hz,
            **row.telemetry._asdict(),
        )
        truth = "clean" if row.margin_db is None else f"{row.interference}, {row.margin_db:.1f} dB"
        _say(f"  {truth:<13} -> {describe(answer)}")


def _recording(client: Client, folder: Path) -> None:
    _say("\nLong recording: 50 ms with a swept jammer from 20 to 30 ms")
    samples = clean_samples(1_000_000)
    samples[400_000:600_000] += interferer_samples("sweep", 200_000, 3.0)
    stored = client.captures.create(samples, sample_rate_hz=20e6, filename="simulated-recording")
    for event in client.captures.scan(stored.id).events:
        _say(f"  {event.interference} from {event.start_s * 1e3:.1f} to {event.end_s * 1e3:.1f} ms")


def _flight(client: Client, folder: Path) -> None:
    _say("\nFlight log: a jammer that grows until the link is lost")
    path = folder / "simulated-flight.tlog"
    write_tlog(path, simulate_flight("ramp", seed=3, onset_s=20))
    for event in client.flights.review(path).events:
        _say(f"  {event.start_s:.0f} to {event.end_s:.0f} s: {event.threat}, cause {event.cause}")


def _lidar(client: Client, folder: Path) -> None:
    _say("\nLiDAR: training on 4,000 records")
    lidar.write_campaign(path := folder / "simulated-lidar.csv", 4000)
    made = client.models.train(
        "lidar-demo",
        client.datasets.create(path, "lidar").dataset_id or "",
        architecture="smooth",
        settings={"networks": 1, "steps": 1500, "score_unseen_exposures": False},
    )
    _say(f"  On held-out records: {headline(made.metrics)}")
    fields = [(1.55, 120), (2.3, 40), (5.8, 40)]
    records = [
        {"distance_m": 40, "angle_deg": 40, "frequency_ghz": ghz, "field_v_per_m": v_per_m}
        for ghz, v_per_m in fields
    ]
    answers = client.lidar.predict(f"{made.model}@{made.version}", records).predictions
    for (ghz, v_per_m), answer in zip(fields, answers, strict=True):
        doubt = "" if answer.in_tested_range else " (outside the tested range)"
        _say(f"  {v_per_m} V/m at {ghz} GHz -> {answer.effect}{doubt}")
