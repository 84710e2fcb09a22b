import os
import pty
import socket
import subprocess
import termios
import time
import uuid
from contextlib import contextmanager

import pytest
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from app.cli.replay import paced
from ml.simulate.flight import simulate_flight, write_tlog
from tests.support.processes import EMIGAUGE, Process, Service, eventually, free_port

FLIGHT = simulate_flight("fade", seed=2, onset_s=20)


@pytest.fixture
def log(tmp_path):
    write_tlog(tmp_path / "fade.tlog", FLIGHT)
    return tmp_path / "fade.tlog"


@pytest.fixture
def radio():
    """The socket that forwards MAVLink. Whatever it receives could reach the aircraft."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as forwarder:
        forwarder.bind(("127.0.0.1", 0))
        yield forwarder


@contextmanager
def bridge(service, folder, source, *options):
    link = uuid.uuid4().hex
    command = [*EMIGAUGE, "bridge", source, "--link", link, "--url", service.url, *options]
    with Process(command, folder / "bridge.log", service.env) as process:
        eventually(lambda: service.http.get(f"/v1/links/{link}").is_success)
        yield link, process


def status_frames(rssi):
    """As SiK sends a sample: twice."""
    sik = mavlink.MAVLink(None, 51, 68)
    encoders = sik.radio_encode, sik.radio_status_encode
    return b"".join(encode(rssi, 150, 100, 40, 40, 0, 0).pack(sik, True) for encode in encoders)


def assert_received_nothing(source):
    source.setblocking(False)
    with pytest.raises(BlockingIOError):
        source.recv(1)


def test_a_fade_warns_in_the_terminal_and_no_mavlink_goes_out(service, log, radio):
    port, warn = free_port(), ("--warn", f"127.0.0.1:{radio.getsockname()[1]}")
    with bridge(service, log.parent, f"udp:127.0.0.1:{port}", *warn) as (link, process):
        service.client.links.register(link, stale_after_s=3600)
        following = service.client.links.follow(link)
        next(following)
        recording, sent = mavutil.mavlink_connection(str(log)), 0
        while message := recording.recv_msg():
            radio.sendto(message.get_msgbuf(), ("127.0.0.1", port))
            sent += message.get_type() == "RADIO_STATUS"
            if message.get_type() == "RADIO_STATUS" and sent % 5 == 0:
                eventually(lambda n=sent: service.client.links.get(link).sample_count == n)
        recording.close()
        eventually(lambda: "Link lost: fade" in process.log.read_text())
        pushed = next(state for state in following if state.threat == "risky")
        following.close()
    assert pushed.cause == "fade"
    assert "THE GROUND STATION WILL SHOW NO WARNINGS" in process.log.read_text()
    assert_received_nothing(radio)


def test_the_terminal_rings_again_and_holds_nothing_up_when_paused_or_gone(service, radio):
    (screen, terminal), port, link = pty.openpty(), free_port(), uuid.uuid4().hex
    command = [*EMIGAUGE, "bridge", f"udp:127.0.0.1:{port}", "--link", link, "--url", service.url]
    process = subprocess.Popen(command, env=service.env, stderr=terminal)

    def reaches(threat, rssi):
        radio.sendto(status_frames(rssi), ("127.0.0.1", port))
        return service.client.links.state(link).threat == threat

    try:
        shown = b""
        while shown.count(b"Link stale") < 2:
            shown += os.read(screen, 4096)
        stale = [line for line in shown.splitlines() if b"Link stale" in line]
        assert all(line.startswith(b"\a\x1b[") for line in stale)
        termios.tcflow(terminal, termios.TCOOFF)
        eventually(lambda: reaches("stable", 150))
        eventually(lambda: reaches("losing_lock", 41))
        os.close(screen)
        eventually(lambda: reaches("stable", 150))
    finally:
        process.kill()
        process.wait()
        os.close(terminal)


def test_no_refusal_in_flight_ends_the_bridge(service, tmp_path, radio):
    port, links = free_port(), service.client.links
    with bridge(service, tmp_path, f"udp:127.0.0.1:{port}") as (link, process):
        eventually(lambda: "Link stale" in process.log.read_text())
        nameless = mavlink.MAVLink(None, 1, 1)
        status = nameless.radio_status_encode(200, 255, 100, 255, 0, 0, 0)
        radio.sendto(status.pack(nameless), ("127.0.0.1", port))
        eventually(lambda: "Give `radio`" in process.log.read_text())
        settings = links.register(link, radio="sik", model="starter", stale_after_s=1).settings
        eventually(lambda: links.get(link).sample_count == 1)
        # The first may answer the sample. By the second, it has looked at the link again.
        wanted = process.log.read_text().count("Link stale") + 2
        eventually(lambda: process.log.read_text().count("Link stale") >= wanted)
        links.delete(link)
        route = f"/v1/links/{link}"
        eventually(lambda: service.http.get(route).json().get("settings") == settings.model_dump())


def test_settings_that_are_refused_leave_a_link_monitored(service, log):
    service.client.links.register("kept", radio="sik")
    replay = ("bridge", log, "--speed", 1000, "--url", service.url, "--radio", "nonesuch")
    assert "Link lost" in service.cli(*replay, "--link", "kept").stderr
    assert "nonesuch" in service.cli(*replay, "--link", "never-made", code=1).stderr


def test_tcp_loses_nothing_to_an_outage_at_either_end(tmp_path):
    with Service(tmp_path) as service, socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(60)
        with bridge(service, tmp_path, f"tcp:127.0.0.1:{server.getsockname()[1]}") as (
            link,
            process,
        ):
            service.stop()
            server.listen()  # only now, since the bridge gives a silent connection up
            for first in (100, 110):
                with server.accept()[0] as connection:
                    connection.sendall(b"".join(map(status_frames, range(first, first + 10))))
                    connection.shutdown(socket.SHUT_WR)
                    assert connection.recv(1) == b""
            eventually(lambda: "monitor offline" in process.log.read_text())
            service.start()
            eventually(lambda: service.client.links.get(link).sample_count >= 20)
        stored = service.client.links.samples(link)
        assert [s.sample.radio_status.rssi for s in stored] == list(range(100, 120))


def test_a_fast_replay_keeps_the_logs_own_timing_and_stays_out_of_the_future(service, log):
    links, count = service.client.links, len(FLIGHT.samples)
    for _ in range(2):
        service.cli("bridge", log, "--link", "replayed", "--speed", 1000, "--url", service.url)
        stored = links.samples("replayed", limit=5000, current_clock=True)
        assert stored[-1].time_s - stored[0].time_s == pytest.approx(FLIGHT.samples[-1].time_s)
        assert (len(stored), stored[-1].threat) == (count, "lost")
    assert "stable" in [event.threat for event in links.events("replayed")]
    assert links.samples("replayed")[-1].time_s < time.time()


def test_a_replay_carries_on_where_the_logs_clock_was_set():
    recorded = [(time_s, {}) for time_s in (5, 7, 1.7e9, 1.7e9 + 2, 0, 2)]
    replayed = paced(recorded, speed=1e12)
    assert [int(time_s) for time_s, _ in replayed] == [0, 2, 3, 5, 6, 8]
