import socket
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from emigauge import ApiError, Client
from tests.support.processes import eventually


@pytest.fixture
def receiver():
    """A loopback server that gives `first_answer` to each new message, and 204 to a repeat."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            is_new = all(body != earlier for _, earlier, _ in server.calls)
            server.calls.append((self.path, body, dict(self.headers)))
            self.send_response(server.first_answer if is_new else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.first_answer = [], 204
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(any_service):
    yield any_service.client
    for webhook in list(any_service.client.webhooks.list()):
        any_service.client.webhooks.delete(webhook.id)


def change_threat(client):
    name = client.links.register(uuid.uuid4().hex, stale_after_s=3600).name
    client.links.post(name, {"snr_db": 4})
    return name


def test_a_change_of_threat_is_signed_and_retried_without_redirects(client, receiver):
    receiver.first_answer = 307
    webhook = client.webhooks.create(receiver.url, ["link.threat_changed"])
    name = change_threat(client)
    eventually(lambda: all(d.state == "delivered" for d in client.webhooks.deliveries(webhook.id)))
    first, second = (call for call in receiver.calls if name.encode() in call[1])
    assert (first[0], first[2]["webhook-id"]) == (second[0], second[2]["webhook-id"])
    message = Webhook(webhook.secret).verify(*second[1:])
    assert message["type"] == "link.threat_changed"
    assert (message["data"]["previous_threat"], message["data"]["threat"]) == ("stale", "risky")


def test_a_finished_job_is_announced(client, receiver):
    webhook = client.webhooks.create(receiver.url, ["job.finished"])
    change_threat(client)
    flight = client.flights.review(b"time_s,snr_db\n0,20\n")
    (call,) = eventually(lambda: [call for call in receiver.calls if flight.id.encode() in call[1]])
    assert Webhook(webhook.secret).verify(*call[1:])["data"]["state"] == "succeeded"
    assert {delivery.type for delivery in client.webhooks.deliveries(webhook.id)} == {
        "job.finished"
    }


def test_a_receiver_that_never_answers_holds_up_no_other(client, receiver):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        dead = client.webhooks.create(f"http://127.0.0.1:{mute.getsockname()[1]}/")
        client.webhooks.create(receiver.url)
        for _ in range(12):
            change_threat(client)
        eventually(lambda: len(receiver.calls) >= 12)
        assert sum(not delivery.attempts for delivery in client.webhooks.deliveries(dead.id)) >= 8


def test_only_an_admin_sets_webhooks_and_only_to_allowed_hosts(service, receiver):
    port = receiver.server_port
    for url in (
        f"http://localhost:{port}/",
        f"http://127.0.0.1@localhost:{port}/",
        f"ftp://127.0.0.1:{port}/",
    ):
        assert service.http.post("/v1/webhooks", json={"url": url}).status_code == 422
    key = service.client.keys.create("no-admin", ["read", "predict", "train"]).key
    with pytest.raises(ApiError, match="lacks the scope 'admin'"):
        Client(service.url, key).webhooks.create(receiver.url)
    assert not list(service.client.webhooks.list())
