"""Each feature, as the same work through every interface that offers it.

A feature's function prepares one run, untimed, and returns what each interface then does. `form`
prepares a dashboard page too. The worker does as the client does, unless it is named.
"""

import random
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

from benchmarks.width.inputs import HOPPER
from ml.simulate.link import Plan, simulate_rows
from tests.support.link import RAW, TELEMETRY


@dataclass(frozen=True)
class Feature:
    prepare: Callable
    usual_size: int
    unit: str
    is_job: bool


FEATURES: dict[str, Feature] = {}


def feature(name, usual_size, unit, *, is_job=True):
    return lambda prepare: FEATURES.setdefault(name, Feature(prepare, usual_size, unit, is_job))


def options(**values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def _import(s, path, kind):
    return {
        "HTTP": lambda: s.post("datasets", path, kind=kind),
        "client": lambda: s.client.datasets.create(path, kind),
        "CLI": lambda: s.cli("import", path, *options(kind=kind)),
        "form": lambda: s.submit("datasets", {"files": path, "kind": kind}, "Import", ".crumb"),
    }


@feature("link-import", 300, "captures")
def _link_import(s, size):
    return _import(s, s.inputs.noise_campaign(size), "link")


@feature("lidar-import", 30_000, "records")
def _lidar_import(s, size):
    return _import(s, s.inputs.lidar_table(size), "lidar")


def _train(s, dataset_id):
    return {
        "HTTP": lambda: s.post("models/m/versions", {"dataset_id": dataset_id}),
        "client": lambda: s.client.models.train("m", dataset_id),
        "CLI": lambda: s.cli("train", "m", dataset_id),
        "form": lambda: s.submit(
            f"models?dataset={dataset_id}", {"name": "m"}, "Start training", ".readouts"
        ),
    }


@feature("link-training", 100, "captures")
def _link_training(s, size):
    return _train(s, s.dataset(s.inputs.campaign(size), "link"))


@feature("lidar-training", 1000, "records", is_job=False)
def _lidar_training(s, size):
    """Slow, so through one interface. The others add what they add to link-training."""
    return {"HTTP": _train(s, s.dataset(s.inputs.lidar_table(size), "lidar"))["HTTP"]}


def _assess(s, path, query, fields):
    return {
        "HTTP": lambda: s.post("link/assessments", path, **query),
        "client": lambda: s.client.link.assess(path, **query),
        "CLI": lambda: s.cli("assess", path, *options(**query)),
        "worker": lambda: s.client.link.assess(path, in_worker=True, **query),
        "form": lambda: s.submit("assess", fields, "Assess", "img"),
    }


@feature("assessment", 4096, "samples")
def _assessment(s, size):
    path = s.inputs.capture(size)
    return _assess(s, path, RAW | TELEMETRY, {"files": path, "sample_rate_hz": 20, **TELEMETRY})


@feature("batch", 100, "captures")
def _batch(s, size):
    path = s.inputs.campaign(size)
    return {
        "HTTP": lambda: s.get(
            f"predictions/{s.post('link/batches', path)['id']}/files/results.csv"
        ),
        "client": lambda: s.client.link.assess_batch(path, save_to=s.out),
        "CLI": lambda: s.cli("batch", path, *options(out=s.out)),
    }


@cache
def _rows(seed):
    return [*simulate_rows(Plan(runs=21, clean_runs=4, seed=seed))]


@feature("one-by-one", 100, "captures", is_job=False)
def _one_by_one(s, size):
    asked = [
        (
            (row.samples * random.uniform(0.5, 1)).astype("<c8").tobytes(),
            RAW | {name: getattr(row.telemetry, name) for name in TELEMETRY},
        )
        for row in random.choices(_rows(s.inputs.seed), k=size)
    ]
    post = partial(s.service.http.post, "/v1/link/assessments")
    return {
        "HTTP": lambda: [post(content=c, params=query).raise_for_status() for c, query in asked],
        "client": lambda: [s.client.link.assess(content, **query) for content, query in asked],
    }


@feature("scan", 20, "MB")
def _scan(s, size):
    path, rate, captures = s.inputs.recording(size), {"sample_rate_hz": 20e6}, s.client.captures
    return {
        "HTTP": lambda: s.post(f"captures/{s.post('captures', path, **rate)['id']}/scans"),
        "client": lambda: captures.scan(captures.create(path, **rate).id),
        "CLI": lambda: s.cli("scan", path, *options(**rate)),
        "form": lambda: s.submit(
            "recordings", {"files": path, "sample_rate_hz": 20}, "Store and scan", ".box"
        ),
    }


@feature("packet-learning", 10, "clean captures")
def _packet_learning(s, size):
    return _train(s, s.dataset(s.inputs.clean_packets(size), "link"))


@feature("packet-assessment", 2**18, "samples")
def _packet_assessment(s, size):
    path = s.inputs.packet_capture(size)
    query = {"model": s.packet_model, "sample_rate_hz": HOPPER.sample_rate_hz}
    fields = {"files": path, "sample_rate_hz": HOPPER.sample_rate_hz / 1e6, "model": s.packet_model}
    return _assess(s, path, query, fields)


def _survey(s, path, query, fields):
    return {
        "HTTP": lambda: s.get(f"surveys/{s.post('surveys', path, **query)['survey_id']}"),
        "client": lambda: s.client.surveys.create(path, **query),
        "CLI": lambda: s.cli("survey", path, *options(**query)),
        "form": lambda: s.submit("surveys", {"files": path, **fields}, "Survey", ".readouts"),
    }


@feature("survey", 20, "MB")
def _recording_survey(s, size):
    return _survey(s, s.inputs.recording(size), {"sample_rate_hz": 20e6}, {"sample_rate_hz": 20})


@feature("sweep-survey", 300, "sweeps")
def _sweep_survey(s, size):
    plan = {"plan": "wifi-2.4"}
    return _survey(s, s.inputs.sweeps(size), plan, plan)


@feature("listen", 3, "s at 2 MS/s", is_job=False)
def _listen(s, size):
    """In blocks of 0.1 s, as fast as they are judged."""
    name, path = secrets.token_hex(4), s.inputs.receiver_output(size)
    reading = {"datatype": "cu8", "sample_rate_hz": HOPPER.sample_rate_hz}
    s.client.links.register(name, model=s.packet_model)
    samples, step = path.read_bytes(), round(HOPPER.sample_rate_hz / 10)
    blocks = {at: samples[2 * at : 2 * (at + step)] for at in range(0, len(samples) // 2, step)}
    post = partial(s.service.http.post, f"/v1/links/{name}/blocks")
    stream = {"stream_id": name, **reading}
    return {
        "HTTP": lambda: [
            post(content=block, params={"start_sample": at, **stream}).raise_for_status()
            for at, block in blocks.items()
        ],
        "client": lambda: [
            s.client.links.post_block(name, block, start_sample=at, **stream)
            for at, block in blocks.items()
        ],
    }


@feature("lidar-verdict", 20, "steps")
def _lidar_verdict(s, size):
    """From a zip of scans to pass or fail."""
    path, required, datasets = s.inputs.scans(size), {"required_v_per_m": 10}, s.client.datasets

    def over_http():
        dataset_id = s.post("datasets", path, kind="lidar")["dataset_id"]
        return s.get(f"datasets/{dataset_id}/susceptibility", **required)

    def by_command():
        dataset_id = s.cli("import", path, "--kind=lidar", "--id").stdout.strip()
        return s.cli("susceptibility", dataset_id, *options(**required))

    return {
        "HTTP": over_http,
        "client": lambda: datasets.immunity(datasets.create(path, "lidar").dataset_id, **required),
        "CLI": by_command,
        "form": lambda: s.submit("datasets", {"files": path, "kind": "lidar"}, "Import", "img"),
    }


@feature("lidar-single", 1, "record")
def _lidar_single(s, size):
    model, records = s.lidar_model, s.inputs.lidar_records(size)
    ways = {
        "HTTP": lambda: s.post("lidar/predictions", {"records": records}, model=model),
        "client": lambda: s.client.lidar.predict(model, records),
        "worker": lambda: s.client.lidar.predict(model, records, in_worker=True),
    }
    only_one = {
        "CLI": lambda: s.cli("lidar", "predict", *options(model=model, **records[0])),
        "form": lambda: s.submit(f"lidar?model={model}", records[0], "Predict", ".readouts"),
    }
    return ways | only_one if size == 1 else ways


@feature("lidar-bulk", 30_000, "records")
def _lidar_bulk(s, size):
    model, path = s.lidar_model, s.inputs.lidar_table(size)
    return {
        "HTTP": lambda: s.get(
            f"predictions/{s.post('lidar/batches', path, model=model)['id']}/files/results.csv"
        ),
        "client": lambda: s.client.lidar.predict_batch(model, path, save_to=s.out),
        "CLI": lambda: s.cli("lidar", "batch", path, *options(model=model, out=s.out)),
    }


@feature("lidar-map", 1, "map", is_job=False)
def _lidar_map(s, size):
    """Each at a new distance, since the service keeps its latest maps."""
    asked = [{"model": s.lidar_model, "distance_m": random.uniform(9, 99)} for _ in range(size)]
    address = "lidar?model={model}&distance_m={distance_m}"
    return {
        "HTTP": lambda: [s.get("lidar/susceptibility", **query) for query in asked],
        "client": lambda: [s.client.lidar.susceptibility(**query) for query in asked],
        "CLI": lambda: [s.cli("lidar", "map", *options(**query)) for query in asked],
        "page": lambda: [s.visit(address.format(**query), ".cell") for query in asked],
    }


@feature("flight", 1800, "s of log")
def _flight(s, size):
    path = s.inputs.tlog(size, chatter=50)
    return {
        "HTTP": lambda: s.get(f"flights/{s.post('flights', path)['flight_id']}"),
        "client": lambda: s.client.flights.review(path),
        "CLI": lambda: s.cli("flight", path),
        "form": lambda: s.submit("flights", {"files": path}, "Review", ".timeline .line"),
    }


@feature("fleet", 10, "flights")
def _fleet(s, size):
    """A zip of ten-minute logs is reviewed, and its flights are compared."""
    path, site, flights = s.inputs.tlogs(size), {"site": secrets.token_hex(4)}, s.client.flights
    return {
        "HTTP": lambda: (s.post("flights", path, **site), s.get("flights/comparison", **site)),
        "client": lambda: (flights.review_many(path, **site), flights.compare(**site)),
        "CLI": lambda: (
            s.cli("flight", path, *options(**site)),
            s.cli("show", "fleet", *options(**site)),
        ),
        "form": lambda: s.submit(
            f"flights?site={site['site']}", {"files": path}, "Review", "tbody tr"
        ),
    }


@feature("live", 1000, "samples", is_job=False)
def _live(s, size):
    """In requests of 100. The page opens a link that holds that many."""
    name, log = secrets.token_hex(4), s.inputs.tlog(size, chatter=0)
    s.client.links.register(name, radio="sik")
    samples = [
        {"time_s": time.time() - size + second, "radio_status": status._asdict()}
        for second, status in enumerate(s.inputs.flight(size).statuses)
    ]
    requests = [samples[first : first + 100] for first in range(0, size, 100)]

    def post():
        return [s.post(f"links/{name}/samples", some) for some in requests]

    return {
        "HTTP": post,
        "client": lambda: [s.client.links.post(name, some) for some in requests],
        "CLI": lambda: s.cli("bridge", log, *options(link=name, speed=1e6)),
        "form": lambda: post() and partial(s.visit, f"live/{name}", ".line"),
    }


@feature("listing", 10_000, "predictions", is_job=False)
def _listing(s, size):
    """The latest 50 of one model."""
    s.fill_history(size)
    return {
        "HTTP": lambda: s.get("predictions", model="starter", limit=50),
        "client": lambda: [*islice(s.client.predictions.list(model="starter"), 50)],
        "CLI": lambda: s.cli("list", "predictions", *options(model="starter")),
        "page": lambda: s.visit("history?model=starter", "tbody tr"),
    }


@feature("export", 10_000, "predictions", is_job=False)
def _export(s, size):
    s.fill_history(size)

    def download():
        with s.page.expect_download() as started:
            s.page.get_by_role("link", name="Export CSV").dispatch_event("click")
        started.value.path()

    return {
        "HTTP": lambda: s.get("predictions.csv"),
        "client": lambda: s.client.predictions.export(s.out),
        "CLI": lambda: s.cli("list", "predictions", *options(out=s.out)),
        "form": lambda: s.visit("history") or download,
    }


@feature("backup", 10_000, "predictions", is_job=False)
def _backup(s, size):
    s.fill_history(size)
    return {"CLI": lambda: s.cli("backup", s.out)}
