"""Has a release store one of everything, from simulated data, and packs that. See README.md."""

import csv
import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from receiver import receiving

from ml.simulate import flight, lidar, link
from tests.support.processes import Service, eventually
from tests.support.servers import Postgres, Redis, program

RAW = {"datatype": "ci16_le", "sample_rate_hz": 20e6}
LATER = {"Prefer": "respond-async"}
QUICK = {"score_unseen_exposures": False}
# Name, dataset, architecture and settings, in the order of their version numbers.
MODELS = [
    ("fusion", "link", "fusion", {}),
    ("fusion", "telemetry", "fusion", {}),
    ("cnn", "link", "mimt-cnn", {"image_size": 32, "epochs": 30, "dense_size": 16}),
    ("lidar", "lidar", "smooth", {"networks": 2, "steps": 300, **QUICK}),
    ("lidar", "lidar", "stacking", QUICK),
    ("motors", "table", "stacking", {"meta_learner": "decision_tree"}),
]
READINGS = ("agc", "snr_db", "ber")
LINK_NUMBERS = ("probabilities", "margin_db", "margin_interval_db", "margin_is_lower_bound")
RECORD_NUMBERS = ("probabilities", "error_m", "error_interval_m")


class Freezer:
    """Stores things through the API, and notes in `record` what the release said of them."""

    def __init__(self, folder):
        self.folder, self.inputs = folder, folder / "inputs"
        self.record = {"answers": {}, "queued": [], "receipts": [], "keys": {}}
        self.service, self.datasets = None, {}

    def send(self, method, path, upload=None, **request):
        content = upload and (self.inputs / upload).read_bytes()
        response = self.service.http.request(method, path, content=content, **request)
        assert response.is_success, f"{method} {path}: {response.text}"
        return response

    def get(self, path, **params):
        return self.send("GET", path, params=params).json()

    def post(self, path, upload=None, **request):
        return self.send("POST", path, upload, **request).json()

    def run(self, path, upload=None, **request):
        job = self.service.finished(self.send("POST", path, upload, **request))
        assert job["state"] == "succeeded", job
        return job["result"]

    def write_inputs(self):
        self.inputs.mkdir()
        link.write_campaign(self.inputs / "link.zip", link.Plan(12, capture_samples=1024, seed=1))
        readings = link.Telemetry._fields[:6]
        self._write_table(
            "telemetry.csv",
            ["run", "interference", "margin_db", *readings],
            [
                [row.run, row.interference, row.margin_db, *row.telemetry[:6]]
                for row in link.simulate_rows(link.Plan(18, capture_samples=256, seed=2))
            ],
        )
        # Runs that no model learns from: each kind near and far from lock loss, and a clean one.
        unseen = link.Plan(3, clean_runs=1, levels_db=(4.0, 1.5), seed=3)
        self.unseen = list(link.simulate_rows(unseen))[:-1]
        windows = [row.samples.view(np.float32).astype("<i2").tobytes() for row in self.unseen]
        for number, window in enumerate(windows):
            (self.inputs / f"{number}.iq").write_bytes(window)
        (self.inputs / "long.iq").write_bytes(windows[-1] * 12 + windows[1] * 6 + windows[-1] * 12)

        lidar.write_campaign(self.inputs / "lidar.csv", 650)
        lidar.write_campaign(self.inputs / "lidar-batch.csv", 20, seed=1)
        rng = np.random.default_rng(0)
        motors = rng.uniform((0, 20), (4, 80), (150, 2)).round(2)
        strain = motors @ [1, 0.03] + rng.normal(0, 0.5, len(motors))
        faults = np.array(["sound", "worn", "überhitzt"])[np.digitize(strain, [2.8, 4.3])]
        rows = [[*row, fault] for row, fault in zip(motors.tolist(), faults, strict=True)]
        self._write_table("table.csv", ["current_a", "temperature_c", "fault"], rows)
        self.flown = flight.simulate_flight("ramp", seed=3, onset_s=20)
        flight.write_tlog(self.inputs / "flight.tlog", self.flown)

    def _write_table(self, name, header, rows):
        with (self.inputs / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])

    def store_access(self, receiver_url):
        for name in ("reader", "revoked"):
            made = self.post("/v1/keys", json={"name": name, "scopes": ["read"]})
            self.record["keys"][name] = made["key"]
        self.send("DELETE", f"/v1/keys/{made['id']}")
        reader = {"key": self.record["keys"]["reader"]}
        self.send("POST", "/sign-in", json=reader, headers={"X-Requested-With": "freeze"})
        self.service.http.cookies.clear()
        webhook = self.post("/v1/webhooks", json={"url": receiver_url})
        self.record["webhook_secret"] = webhook["secret"]

    def store_models(self):
        for name, upload, params in [
            ("link", "link.zip", {"kind": "link"}),
            ("telemetry", "telemetry.csv", {"kind": "link"}),
            ("lidar", "lidar.csv", {"kind": "lidar"}),
            ("table", "table.csv", {"kind": "table", "label_column": "fault"}),
        ]:
            made = self.run("/v1/datasets", upload, params={"filename": upload, **params})
            self.datasets[name] = made["dataset_id"]
        refused = self.send("POST", "/v1/datasets", "table.csv", params={"kind": "lidar"})
        assert self.service.finished(refused)["state"] == "failed"

        for name, dataset, architecture, settings in MODELS:
            wanted = {"architecture": architecture, "settings": settings}
            wanted["dataset_id"] = self.datasets[dataset]
            self.run(f"/v1/models/{name}/versions", json=wanted)
        for name in ("fusion", "motors"):
            export = self.send("GET", f"/v1/models/{name}/versions/1/export").content
            (self.inputs / f"{name}.emigauge").write_bytes(export)
        for _ in range(2):
            self.run("/v1/models/imported/imports", "motors.emigauge")

        both = {"dataset_id": self.datasets["link"], "models": ["fusion@1", "cnn@1"]}
        self.run("/v1/evaluations", json=both)
        on_table = {"version": 2, "dataset_id": self.datasets["table"]}
        self.run("/v1/models/imported/promotions", json=on_table)
        self.post("/v1/models/imported/rollback")
        self.run("/v1/models/fusion/promotions", json={"version": 2, "alias": "b", "force": True})
        self.run("/v1/table/comparisons", json={"dataset_id": self.datasets["table"]})

    def store_answers(self):
        """These are also the stored predictions of each kind."""
        for model, reads in [
            ("starter@1", ["both", "capture"]),
            ("fusion@1", ["both", "capture", "telemetry"]),
            ("fusion@2", ["telemetry"]),
            ("cnn@1", ["both"]),
        ]:
            for number, row in enumerate(self.unseen):
                known = {k: v for k, v in row.telemetry._asdict().items() if v is not None}
                for given in reads:
                    upload = None if given == "telemetry" else f"{number}.iq"
                    params = (RAW if upload else {}) | ({} if given == "capture" else known)
                    if model == "starter@1":
                        params["lock_loss_snr_db"] = 0
                    self._answer(model, "/v1/link/assessments", upload=upload, params=params)

        rng = np.random.default_rng(1)
        inside = rng.uniform((10, 0, 1.25, 30), (140, 360, 2.45, 190), (24, 4)).round(2).tolist()
        exposures = [dict(zip(lidar.HEADER[1:5], row, strict=True)) for row in inside]
        for model in ("lidar@1", "lidar@2"):
            self._answer(model, "/v1/lidar/predictions", json={"records": exposures})
        inside = rng.uniform((0.5, 25), (3.5, 75), (24, 2)).round(2).tolist()
        motors = [{"current_a": current, "temperature_c": heat} for current, heat in inside]
        self._answer("motors@1", "/v1/table/predictions", json={"records": motors})

        point = {"type": "Point", "coordinates": [8.54, 47.37]}
        features = [{"type": "Feature", "geometry": point, "properties": exposures[0]}]
        self.route = {"type": "FeatureCollection", "features": features}
        self.post("/v1/lidar/routes", params={"model": "lidar@1"}, json=self.route)
        self.exposures = exposures

    def _answer(self, model, path, params=None, **request):
        request["params"] = params or {}
        answer = self.post(path, **request | {"params": request["params"] | {"model": model}})
        if rows := answer.get("predictions"):
            assert all(row["in_tested_range"] for row in rows)
            numbers = {"predictions": [_only(row, RECORD_NUMBERS) for row in rows]}
        elif answer["probabilities"]:
            numbers = _only(answer, LINK_NUMBERS)
        else:
            return  # declining to answer is a verdict, and those may change
        case = {"request": {"path": path, **request}, "numbers": numbers}
        self.record["answers"].setdefault(model, []).append(case)

    def store_captures(self):
        self.post("/v1/captures", "0.iq", params=RAW)
        self.long_id = self.post("/v1/captures", "long.iq", params=RAW)["id"]

    def quick_jobs(self):
        """A request for each kind of job that takes little time."""
        on_link = {"model": "fusion@1", "dataset_id": self.datasets["link"]}
        on_table = {"dataset_id": self.datasets["table"], "models": ["motors@1"]}
        of_capture = {"model": "fusion@1", "capture_id": self.long_id}
        of_lidar = {"params": {"model": "lidar@1"}, "headers": LATER}
        of_table = {"kind": "table", "label_column": "fault", "name": "again"}
        return [
            {"path": "/v1/link/batches", "params": on_link},
            {"path": "/v1/link/assessments", "params": of_capture, "headers": LATER},
            {"path": "/v1/link/assessments", "upload": "1.iq", "params": RAW, "headers": LATER},
            {"path": f"/v1/captures/{self.long_id}/scans"},
            {"path": "/v1/lidar/predictions", "json": {"records": self.exposures}, **of_lidar},
            {"path": "/v1/lidar/routes", "json": self.route, **of_lidar},
            {"path": "/v1/lidar/batches", "upload": "lidar-batch.csv", **of_lidar},
            {"path": "/v1/table/batches", "upload": "table.csv", "params": {"model": "motors@1"}},
            {"path": "/v1/evaluations", "json": on_table},
            {"path": "/v1/datasets", "upload": "table.csv", "params": of_table},
            {"path": "/v1/flights", "upload": "flight.tlog"},
        ]

    def store_links(self):
        """Each link is quiet and then disturbed. `samples` holds one to go on with."""
        radio = {"description": "A modem of our own", "lock_loss_snr_db": 3, "cuts_db": [9, 5, 2]}
        self.send("PUT", "/v1/radios/own", json=radio)
        jammed, clean = (_only(self.unseen[i].telemetry._asdict(), READINGS) for i in (1, -1))
        baselines = {f"baseline_{name}": value for name, value in clean.items()}
        quiet, noisy = ({"rssi_dbm": -80, "noise_dbm": noise} for noise in (-105, -87))
        sik = {"rssi": 120, "remrssi": 118, "noise": 40, "remnoise": 42, "system_id": 51}
        self.record["samples"] = {}
        for name, settings, before, after in [
            ("sik", {}, {"radio_status": sik}, {"radio_status": sik | {"noise": 100}}),
            ("own", {"radio": "own"}, quiet, noisy),
            ("modelled", {"model": "fusion@1", **baselines}, clean, jammed),
        ]:
            self.post("/v1/links", json={"name": name, **settings})
            readings, now_s = [before] * 40 + [after] * 8, time.time()
            timed = [one | {"time_s": now_s + i - len(readings)} for i, one in enumerate(readings)]
            assert self.post(f"/v1/links/{name}/samples", json=timed)["accepted"] == len(timed)
            self.record["samples"][name] = after
        self.post("/v1/links/modelled/captures", "1.iq", params=RAW)
        eventually(lambda: self.get("/v1/links/modelled/state")["threat"] == "stale")

    def leave_unfinished(self):
        """With no worker, jobs stay queued, deliveries pending, and a link live."""
        self.record["queued"] = [self.post(**request)["id"] for request in self.quick_jobs()]
        search = self.post("/v1/models/cnn/searches", json={"dataset_id": self.datasets["link"]})
        self.post(f"/v1/jobs/{search['id']}/cancel")
        self.post("/v1/links/sik/samples", json=self.record["samples"]["sik"])
        for request in [
            {"path": "/v1/captures", "upload": "2.iq", "params": RAW},
            {"path": "/v1/link/assessments", "upload": "2.iq", "params": RAW},
            {"path": "/v1/flights", "upload": "flight.tlog", "params": {"filename": "a.tlog"}},
        ]:
            request["headers"] = {"Idempotency-Key": request["path"]}
            self.record["receipts"].append({"request": request, "id": self.post(**request)["id"]})

    def read_everything(self):
        """What is stored, and nothing that is worked out at the time of asking."""
        documents, lists, files, pages = {}, {}, {}, []

        def listed(path):
            page = self.get(path, limit=1000)
            lists[path] = page["items"] if isinstance(page, dict) else page
            return lists[path]

        def read(path):
            documents[path] = self.get(path)
            return documents[path]

        def download(folder, names):
            for path in (f"{folder}/{name}" for name in names):
                files[path] = hashlib.sha256(self.send("GET", path).content).hexdigest()

        def each(collection, key="id"):
            return [(f"{collection}/{item[key]}", item) for item in listed(collection)]

        listed("/v1/keys")
        read("/v1/radios/own")
        for path, _ in each("/v1/webhooks"):
            listed(f"{path}/deliveries")
        for path, _ in each("/v1/datasets"):
            read(path)
            pages.append(f"{path}/report")
        for model, _ in each("/v1/models", "name"):
            listed(f"{model}/promotions")
            for path, _ in each(f"{model}/versions", "version"):
                download(f"{path}/files", read(path)["files"])
                pages.append(f"{path}/report")
        for path, _ in each("/v1/jobs"):
            download(f"{path}/files", read(path)["files"])
        for path, _ in each("/v1/captures"):
            read(path)
            download(path, ["content"])
            listed(f"{path}/scans")
        for path, _ in each("/v1/predictions"):
            prediction = read(path)
            download(f"{path}/files", prediction["files"])
            if capture_id := prediction["capture_id"]:
                download(f"/v1/captures/{capture_id}", ["content"])
                drawn = path
        pages.append(f"{drawn}/pictures/spectrogram.png")
        for path, _ in each("/v1/flights"):
            read(path)
            read(f"{path}/timeline")
            download(path, ["timeline.csv", "plot.png", "events.geojson"])
            pages.append(f"{path}/report")
        for path, _ in each("/v1/links", "name"):
            listed(f"{path}/samples")
            listed(f"{path}/events")
        self.record |= {"documents": documents, "lists": lists, "files": files, "pages": pages}


def _only(values, names):
    return {name: values[name] for name in names if name in values}


def _dump_postgresql(folder, work):
    """The release moves its own backup into PostgreSQL. The dump is plain SQL for any version."""
    with Postgres() as postgres:
        url = postgres.new_database()
        Service(work / "postgresql", database_url=url).cli("restore", folder / "backup.tar")
        dump = [program("pg_dump"), "--column-inserts", "--no-owner", "--no-privileges", url]
        text = subprocess.run(dump, check=True, capture_output=True, encoding="utf-8").stdout
    (folder / "postgresql.sql").write_text(re.sub(r"(?m)^(SET |\\|--).*\n", "", text), "utf-8")


def _copy_data(source, target):
    shutil.copytree(source / "files", target / "files")
    with closing(sqlite3.connect(source / "emigauge.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        empty = [t for (t,) in tables if not database.execute(f"SELECT 1 FROM {t}").fetchone()]
    assert set(empty) <= {"pins"}, f"Store something in {empty} too."  # pins last only moments
    shutil.copy(source / "emigauge.db", target)  # the last connection has emptied its log


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def freeze(target, work):
    (folder := work / "frozen").mkdir()
    freezer = Freezer(folder)
    freezer.write_inputs()
    with receiving() as (host, _), Service(work, webhook_hosts=host) as freezer.service:
        freezer.store_access(f"http://{host}/hook")
        freezer.store_models()
        freezer.store_answers()
        freezer.store_captures()
        for request in freezer.quick_jobs():
            freezer.run(**request)
        freezer.store_links()
    with Redis(work) as broker, Service(work, broker_url=broker.url) as freezer.service:
        freezer.leave_unfinished()
        freezer.read_everything()
        freezer.service.cli("backup", folder / "backup.tar")
    _copy_data(work / "data", folder / "data")
    _dump_postgresql(folder, work)
    (folder / "record.json").write_text(json.dumps(freezer.record, indent=1))
    for name in ("link.zip", "lidar.csv", "telemetry.csv", "long.iq"):
        (folder / "inputs" / name).unlink()
    # The widest window, in which each further copy of a file costs next to nothing.
    with tarfile.open(target, "w:xz", preset=9) as archive:
        for part in sorted(folder.iterdir()):
            archive.add(part, part.name, filter=_without_owner)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        freeze(Path(sys.argv[1]), Path(temporary))
