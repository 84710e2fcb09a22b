"""Clients that keep a ledger of what the service promised them, and the audit against it."""

import hashlib
import itertools
import time
from collections import Counter

import numpy as np
from sqlalchemy import select

from app.captures.tables import captures
from app.core.files.tables import files, pins
from app.core.ids import now
from app.datasets.tables import datasets
from app.history.tables import predictions
from app.jobs.tables import jobs
from app.registry.tables import versions
from emigauge import ApiError, Client
from emigauge.client.http import path
from tests.support.link import jammed
from tests.support.processes import KEY, eventually

_RAW = {"datatype": "ci16_le", "sample_rate_hz": 20e6}
_TABLE = b"distance_m,angle_deg,frequency_ghz,field_v_per_m,error_m\n" + b"".join(
    b"%d,90,1.5,50,0.01\n" % metres for metres in range(1, 40)
)


class Load:
    def __init__(self, deployment, campaign):
        self._deployment = deployment
        self._client = Client(deployment.service.url, KEY, retries=40)
        self._numbers = itertools.count(1)
        self._samples = (jammed().view(np.float32) * 1000).astype("<i2").tobytes()
        self.answered, self.uploads, self.jobs = {}, {}, {}
        imported = self._client.http.wait(
            self._submit("datasets", params={"kind": "link"}, upload=campaign)
        )
        self._dataset_id = imported.result["dataset_id"]

    def _post(self, *route, **request):
        """A refusal for a full disk promises nothing. The same key goes with every attempt."""
        headers = {"Idempotency-Key": str(next(self._numbers)), **request.pop("headers", {})}
        while True:
            try:
                return self._client.http.request(
                    "POST", path(*route), headers=headers, **request
                ).json()
            except ApiError as error:
                if error.status != 507:
                    raise
                time.sleep(0.2)

    def give_up(self):
        """Ends the clients' threads, by making their next request fail."""
        self._client.close()

    def _submit(self, *route, **request):
        job = self._client.jobs.get(self._post(*route, **request)["id"])
        self.jobs[job.id] = job.kind
        return job

    def _capture(self, repeats=1):
        """No two are the same, so a digest tells which request a row came from."""
        return next(self._numbers).to_bytes(4, "little") + (self._samples * repeats)[4:]

    def predict(self, **query):
        content = self._capture()
        answer = self._post("link", "assessments", params=_RAW | query, upload=content)
        self.answered[answer["id"]] = hashlib.sha256(content).hexdigest()

    def upload(self):
        content = self._capture(repeats=20)
        stored = self._post("captures", params=_RAW, upload=content)
        self.uploads[stored["id"]] = hashlib.sha256(content).hexdigest()

    def assess_in_worker(self):
        later = {"Prefer": "respond-async"}
        self._submit("link", "assessments", params=_RAW, upload=self._capture(8), headers=later)

    def import_dataset(self):
        self._submit("datasets", params={"kind": "lidar"}, upload=_TABLE)

    def train(self):
        self._submit("models", "trained", "versions", json={"dataset_id": self._dataset_id})

    def import_model(self, export):
        job = self._client.http.wait(self._submit("models", "copy", "imports", upload=export))
        return f"copy@{job.result['version']}"

    def stored_file(self, reference, name):
        owner_id = self._client.models.version(reference).id
        (row,) = self._rows(select(files.c.digest).filter_by(owner_id=owner_id, name=name))
        return self._deployment.data_dir / "files" / row.digest

    def _rows(self, query):
        with self._deployment.database.read() as connection:
            return connection.execute(query).all()

    def audit(self):
        """Returns how the jobs ended."""
        active = select(jobs.c.id).where(jobs.c.state.in_(["queued", "running"]))
        eventually(lambda: not self._rows(active), 300)
        ended = self._rows(select(jobs))
        assert {job.id: job.kind for job in ended} == self.jobs
        assert [job.error for job in ended if job.error_code not in (None, "gave_up")] == []
        results = {job.id: job.result for job in ended if job.state == "succeeded"}
        self._audit_predictions(results)
        made = [result for result in results.values() if "row_count" in result]
        assert sorted(r["dataset_id"] for r in made) == sorted(
            r.id for r in self._rows(select(datasets))
        )
        made = [(r["model"], r["version"]) for r in results.values() if "metrics" in r]
        stored = select(versions.c.model, versions.c.version).where(versions.c.model != "starter")
        assert sorted(made) == sorted(map(tuple, self._rows(stored)))
        self._audit_files()
        return Counter(job.state for job in ended)

    def _audit_predictions(self, results):
        query = select(predictions.c.id, predictions.c.job_id, captures.c.digest).join(captures)
        stored = self._rows(query)
        assert {row.id: row.digest for row in stored if not row.job_id} == self.answered
        by_job = [(row.job_id, row.id) for row in stored if row.job_id]
        assert sorted(by_job) == sorted((id, r["id"]) for id, r in results.items() if "threat" in r)
        uploaded = select(captures.c.id, captures.c.digest).filter_by(origin="upload")
        assert dict(self._rows(uploaded)) == self.uploads
        with self._deployment.database.snapshot() as connection:
            small = select(captures.c.digest, captures.c.content).where(
                captures.c.content.is_not(None)
            )
            for digest, content in connection.execute(small, execution_options={"yield_per": 500}):
                assert hashlib.sha256(content).hexdigest() == digest

    def _audit_files(self):
        # What a killed process had pinned is kept for an hour. This stands in for the wait.
        with self._deployment.database.write() as connection:
            connection.execute(pins.update().values(expires_at=now()))
        eventually(lambda: not self._rows(select(pins)))
        folder = self._deployment.data_dir
        kept = {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in (folder / "files").iterdir()
        }
        assert kept == {row.digest: row.digest for row in self._rows(select(files.c.digest))}
        eventually(
            lambda: not [path for path in (folder / "scratch").glob("*/*") if path.suffix != ".db"],
            30,
        )
