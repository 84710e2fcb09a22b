"""A small disk of the test's own is filled to the last byte."""

import os
import shutil
import socket
import sqlite3
import time
from contextlib import closing, suppress

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from tests.faults.deployments import small_disk
from tests.support.link import RAW, jammed
from tests.support.processes import EMIGAUGE, Process, Service, eventually, free_port

MB = 2**20


@pytest.fixture
def cramped(tmp_path):
    """Each test has its own, since a service goes on giving back what another one deleted."""
    with small_disk(tmp_path / "disk", 150) as is_mounted:
        if not is_mounted:
            pytest.skip("mounting a small disk takes root")
        with Service(tmp_path, data_dir=tmp_path / "disk/data", min_free_mb=40) as service:
            reserves = service.data_dir.glob
            eventually(lambda: sum(one.stat().st_size for one in reserves("*reserve")) == 20 * MB)
            yield service


def leave_free(service, size_mb):
    ballast = service.data_dir.parent / "ballast"
    with ballast.open("ab") as file:
        while (more := shutil.disk_usage(ballast).free - size_mb * MB) > 0:
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), ballast.stat().st_size, more)
    return ballast


def test_deleting_gives_space_back_and_live_links_go_on_meanwhile(cramped):
    content, http = jammed().tobytes() * 6, cramped.http
    ballast, stored = leave_free(cramped, 65), []
    while (answer := http.post("/v1/link/assessments", params=RAW, content=content)).is_success:
        stored.append(answer.json()["id"])
    assert answer.status_code == 507
    leave_free(cramped, 39)
    assert "The disk is full" in cramped.cli("status", code=3).stdout
    cramped.client.links.register("on-reserve", radio="sik")
    assert cramped.client.links.post("on-reserve", [{"snr_db": 20}]).accepted == 1
    capture = {"url": "/v1/links/on-reserve/captures", "params": RAW, "content": content}
    for free_mb, status in ((18, 507), (39, 200)):
        ballast.unlink()
        leave_free(cramped, free_mb)
        assert http.post(**capture).status_code == status
    for prediction_id in stored:
        http.delete(f"/v1/predictions/{prediction_id}").raise_for_status()
    eventually(lambda: cramped.client.service.storage().left_bytes > 5 * MB)
    assert http.post("/v1/link/assessments", params=RAW, content=content).is_success
    ballast.unlink()


def test_with_no_byte_left_it_starts_again_to_read_warn_and_delete(cramped):
    content, http, links = jammed().tobytes() * 6, cramped.http, cramped.client.links
    post = {"url": "/v1/link/assessments", "params": RAW, "content": content}
    stored = [http.post(**post).json()["id"] for _ in range(60)]
    links.register("restarted", stale_after_s=3600)
    # The second time, the reserve for events is spent, and SQLite has removed its log.
    for sample, threat in (({"snr_db": 4}, "risky"), ({"lost": True}, "lost")):
        cramped.stop()
        with closing(sqlite3.connect(cramped.data_dir / "emigauge.db")) as database:
            database.execute("PRAGMA wal_checkpoint")
        leave_free(cramped, 0)
        cramped.start()
        assert cramped.client.predictions.get(stored[0]).interference == "cw"
        with closing(links.follow("restarted")) as following:
            next(following)
            assert http.post("/v1/links/restarted/samples", json=sample).status_code == 507
            assert next(following).threat == threat
    for prediction_id in stored:
        http.delete(f"/v1/predictions/{prediction_id}").raise_for_status()
    eventually(lambda: shutil.disk_usage(cramped.data_dir).free > 8 * MB)


def test_with_no_byte_left_pilots_are_warned_and_the_bridge_keeps_its_samples(cramped, tmp_path):
    links, port, sik = cramped.client.links, free_port(), mavlink.MAVLink(None, 51, 68)
    links.register("other")
    command = [*EMIGAUGE, "bridge", f"udp:127.0.0.1:{port}", "--link", "full", "--url", cramped.url]
    sent = []

    def report(remote_rssi, remote_noise):
        sent.append(sik.radio_status_encode(150, remote_rssi, 100, 40, remote_noise, 0, len(sent)))
        radio.sendto(sent[-1].pack(sik), ("127.0.0.1", port))
        time.sleep(0.1)

    with (
        Process(command, tmp_path / "bridge.log", cramped.env) as bridge,
        socket.socket(type=socket.SOCK_DGRAM) as radio,
        cramped.http.stream("GET", "/v1/links/-/stream") as stream,
    ):
        eventually(lambda: "Link stale" in bridge.log.read_text())
        ballast = leave_free(cramped, 0)
        eventually(lambda: report(150, 40) or "not stored" in bridge.log.read_text())
        leave_free(cramped, 0)  # another program takes what the service has freed
        eventually(lambda: report(0, 0) or "Link lost" in bridge.log.read_text())
        assert any('"kind":"threat"' in line and '"lost"' in line for line in stream.iter_lines())
        refused = cramped.http.post("/v1/links/other/samples", json={"snr_db": 20})
        assert refused.status_code == 507 and links.get("full").sample_count == 0
        ballast.unlink()
        eventually(lambda: report(0, 0) or links.get("full").sample_count == len(sent))
