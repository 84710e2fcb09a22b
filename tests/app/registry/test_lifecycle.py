"""Comparing, promoting, rolling back, and carrying a version to another service."""

import csv
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from emigauge import ApiError, Client, JobError
from tests.support.link import TELEMETRY, jammed
from tests.support.processes import KEY, eventually

ASK = {"sample_rate_hz": 20e6, **TELEMETRY}


def rewritten(archive, name, change):
    packed = io.BytesIO()
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(packed, "w") as target:
        for member in source.namelist():
            content = source.read(member)
            target.writestr(member, change(content) if member == name else content)
    return packed.getvalue()


def without_ber(labels, optimism_db):
    """A high BER would flag a lock loss, whatever the model's margin."""
    rows = list(csv.DictReader(io.StringIO(labels.decode("utf-8-sig"))))
    rows = [{name: cell for name, cell in row.items() if "ber" not in name} for row in rows]
    for row in rows:
        row["margin_db"] = row["margin_db"] and str(float(row["margin_db"]) + optimism_db)
    return "\n".join(",".join(cells) for cells in [rows[0], *(r.values() for r in rows)]).encode()


@pytest.fixture(scope="module")
def client(distributed_service, campaign_zip):
    """`life` has a sound version 1, which is in production, and a reckless version 2."""
    client = distributed_service.client
    for optimism_db in (0, 4):
        relabel = partial(without_ber, optimism_db=optimism_db)
        campaign = rewritten(campaign_zip, "labels.csv", relabel)
        client.models.train("life", client.datasets.create(campaign).dataset_id)
    return client


def test_a_version_that_misses_more_lock_losses_is_not_promoted(client):
    dataset_id = client.models.version("life@1").dataset_id
    sound, reckless = client.models.evaluate(dataset_id, "life@1", "life@2").scores
    assert (sound.trained_on_it, reckless.trained_on_it) == (True, False)
    assert sound.metrics["critical_missed"] < reckless.metrics["critical_missed"]
    with pytest.raises(JobError, match="lock losses") as refused:
        client.models.promote("life", 2)
    assert refused.value.job.error_code == "promotion_refused"
    assert client.models.get("life").aliases["production"] == 1


def test_a_switch_drops_no_request_and_holds_at_once_on_every_process(client, distributed_service):
    callers = [Client(distributed_service.url, KEY, retries=0) for _ in range(6)]
    samples, done, latest = jammed(), threading.Event(), {}

    def version(caller):
        return caller.link.assess(samples, model="life@field", **ASK).version

    def load(caller):
        while not done.is_set():
            latest[caller] = version(caller)

    def all_have(number):
        assert {version(caller) for caller in callers} == {number}
        eventually(lambda: any(one.done() for one in loads) or [*latest.values()] == [number] * 2)

    client.models.promote("life", 2, alias="field")
    with ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load, caller) for caller in callers[:2]]
        try:
            all_have(2)
            assert client.models.promote("life", 1, alias="field").comparisons
            all_have(1)
            assert client.models.roll_back("life", alias="field").to_version == 2
            all_have(2)
        finally:
            done.set()
    assert [running.exception() for running in loads] == [None] * 2
    with pytest.raises(ApiError, match="no earlier version"):
        client.models.roll_back("life", alias="field")
    history = [(move.action, move.to_version) for move in client.models.promotions("life")]
    assert history == [("rolled_back", 2), ("promoted", 1), ("promoted", 2), ("first", 1)]


def test_an_export_gives_the_same_answers_elsewhere(client, service, tmp_path):
    export = client.models.export("life", tmp_path / "life.emigauge")
    assert "carried@1 production" in service.cli("import-model", "carried", export).stdout
    here = client.link.assess(jammed(), model="life", **ASK)
    there = service.client.link.assess(jammed(), model="carried", **ASK)
    assert (there.probabilities, there.margin_db) == (here.probabilities, here.margin_db)
    assert service.client.models.version("carried").metrics == client.models.version("life").metrics


@pytest.mark.parametrize(
    ("member", "old", "new", "cause"),
    [
        ("files/model.json", b"{", b"{ ", "was changed"),
        ("manifest.json", b'"model.json"', b'"../model.json"', "manifest"),
        ("manifest.json", b'"format": 1', b'"format": 2', "newer emigauge"),
    ],
)
def test_a_changed_export_is_refused(service, tmp_path, member, old, new, cause):
    export = service.client.models.export("starter", tmp_path / "starter.emigauge")
    changed = rewritten(export, member, lambda content: content.replace(old, new, 1))
    with pytest.raises(JobError, match=cause):
        service.client.models.import_version("changed", changed)
