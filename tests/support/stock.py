"""One of everything that a service stores, under the names of the OpenAPI document's examples."""

import json
import re

import numpy as np
import sigmf
from jsonschema import Draft202012Validator

from ml.simulate import flight, lidar, link
from tests.support.lidar import write_campaign
from tests.support.link import jammed

QUICK_SMOOTH = {"networks": 1, "steps": 100, "score_unseen_exposures": False}


class Stock:
    def __init__(self, client, folder):
        self.folder = folder
        self._write_files()
        datasets, models = client.datasets, client.models
        self.datasets = {
            "link": datasets.create(folder / "link.zip").dataset_id,
            "lidar": datasets.create(folder / "lidar.csv", "lidar").dataset_id,
            "scans": datasets.create(folder / "scans.zip", "lidar").dataset_id,
            "table": datasets.create(
                folder / "table.csv", "table", label_column="fault"
            ).dataset_id,
        }
        models.train("bench", self.datasets["link"])
        models.import_version("bench", models.export("bench", folder / "bench.zip"))
        models.train("unit-a", self.datasets["lidar"], architecture="smooth", settings=QUICK_SMOOTH)
        models.train("motors", self.datasets["table"])
        capture = client.captures.create(folder / "capture.sigmf")
        self.batch_id = client.lidar.predict_batch("unit-a", folder / "lidar.csv").id
        self.ids = {
            "CAPTURE_ID": capture.id,
            "FLIGHT_ID": client.flights.review(folder / "flight.tlog").id,
            "JOB_ID": client.captures.scan(capture.id).job_id,
            "KEY_ID": client.keys.create("spare", ["read"]).id,
            "PREDICTION_ID": client.link.assess(capture_id=capture.id).id,
            "SURVEY_ID": client.surveys.create(capture_id=capture.id).id,
        }

    def _write_files(self):
        folder, rng = self.folder, np.random.default_rng(0)
        link.write_campaign(folder / "link.zip", link.Plan(runs=18, seed=1))
        lidar.write_campaign(folder / "lidar.csv", 1000)
        flight.write_tlog(folder / "flight.tlog", flight.simulate_flight("ramp", seed=3, onset_s=9))
        recording = sigmf.fromarray(jammed())
        recording.sample_rate = 20e6
        recording.tofile(folder / "capture.sigmf")
        jammed().tofile(folder / "capture.cf32")
        rows = (f"{a:.3f},{t:.1f},{a > 2}" for a, t in rng.uniform((0, 20), (4, 80), (120, 2)))
        _write(folder / "table.csv", "current_a,temperature_c,fault", rows)
        for name, distance_m in (("reference", 10), ("exposed", 10.2)):
            rows = (f"{angle},{distance_m}" for angle in range(360))
            _write(folder / f"{name}.csv", "angle_deg,distance_m", rows)
        steps = ("reference.csv", "", 0), ("exposed.csv", 2, 50)
        scans = {name: (folder / name).read_bytes() for name, *_ in steps}
        write_campaign(folder / "scans.zip", steps, scans)

    def document(self, service):
        """The service's document, with these ids in place of the examples' capitals."""
        document = service.http.get("/openapi.json").json()
        for path, methods in document["paths"].items():
            kind = next((kind for kind in ("lidar", "table") if kind in path), "link")
            kind = "scans" if path.endswith(("steps.csv", "scene.png")) else kind
            ids = self.ids | {"DATASET_ID": self.datasets[kind]}
            if path.endswith("{prediction_id}/files/{name}"):
                ids["PREDICTION_ID"] = self.batch_id
            ids['"MODEL"'] = '"motors"' if kind == "table" else '"unit-a"'
            for operation in methods.values():
                if example := body_example(document, operation):
                    operation["requestBody"]["content"]["application/json"]["example"] = example
            text = json.dumps(methods)
            for placeholder, real in ids.items():
                text = text.replace(placeholder, real)
            methods.update(json.loads(text))
        return document


def _write(path, header, rows):
    path.write_text("\n".join([header, *rows]))


def operations(document):
    """By id, each with its `path` and `method`."""
    return {
        operation["operationId"]: operation | {"path": path, "method": method.upper()}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def body_example(document, operation):
    """The JSON body that /docs fills in: the operation's example, or else its schema's."""
    body = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if body is None or "example" in body:
        return body and body["example"]
    schema = body["schema"].get("anyOf", [body["schema"]])[0]
    return (document["components"]["schemas"][schema["$ref"].split("/")[-1]] | schema)["examples"][
        0
    ]


def operation_of(document, method, path):
    def matches(operation):
        pattern = re.sub(r"\\{\w+\\}", "[^/]+", re.escape(operation["path"]))
        return operation["method"] == method and re.fullmatch(pattern, path)

    return next(filter(matches, operations(document).values()))["operationId"]


def validate(document, schema, value):
    Draft202012Validator(schema | {"components": document["components"]}).validate(value)
