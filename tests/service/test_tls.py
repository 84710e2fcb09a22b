"""Every TLS connection checks the certificate and the host name. All servers are on loopback."""

import shutil
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import redis
from kombu.exceptions import OperationalError

from app.core.broker import Broker
from app.core.context import Context
from app.core.errors import SetupError, UnavailableError
from app.core.files.bucket import Bucket
from app.core.settings import ServiceSettings
from app.operations.startup import prepare
from app.webhooks import delivery as webhook_calls
from app.webhooks import service as webhooks
from emigauge import Client, UnreachableError
from emigauge.schemas.common import Paging
from emigauge.schemas.webhooks import NewWebhook
from tests.support.processes import Process, Service, Worker, eventually, free_port
from tests.support.servers import Postgres, program

# Both lead to the same server, whose certificate has only the first.
NAMED, UNNAMED = "127.0.0.1", "localhost"
TRUST = pytest.mark.parametrize(
    ("host", "knows_authority"), [(NAMED, True), (NAMED, False), (UNNAMED, True)]
)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """A private authority `ca.crt`, and `server.crt`, which it signed."""
    folder = tmp_path_factory.mktemp("pki")
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=ca -keyout ca.key -out ca.crt -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key "
        f"-addext subjectAltName=IP:{NAMED} -addext basicConstraints=CA:FALSE",
    ):
        command = [program("openssl"), *new.split(), *options.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def is_trusted(host, knows_authority, pki, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    if knows_authority:
        monkeypatch.setenv("SSL_CERT_FILE", str(pki / "ca.crt"))
    return knows_authority and host == NAMED


class TlsRedis(Process):
    def __init__(self, pki):
        self.port = free_port()
        self.url = f"rediss://{NAMED}:{self.port}/0?ssl_ca_certs={pki / 'ca.crt'}"
        options = f"--bind {NAMED} --port 0 --tls-port {self.port} --tls-auth-clients no "
        options += "--tls-cert-file server.crt --tls-key-file server.key"
        command = [program("redis-server"), *options.split(), "--save", ""]
        super().__init__(command, pki / "redis.log", cwd=pki)

    def is_ready(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url) as connection:
            return connection.ping()


@pytest.fixture(scope="module")
def tls_redis(pki):
    with TlsRedis(pki) as running:
        yield running


@pytest.mark.parametrize(
    "address", [f"{NAMED}:{{port}}/0", f"{UNNAMED}:{{port}}/0?ssl_ca_certs={{ca}}"]
)
def test_neither_publisher_nor_consumer_talks_to_an_unproven_redis(tls_redis, pki, address):
    broker = Broker("rediss://" + address.format(port=tls_redis.port, ca=pki / "ca.crt"))
    assert not broker.publish("a-job", "inference")
    with pytest.raises(OperationalError, match="certificate verify failed"):
        broker.check()
    with (
        broker.new_celery().connection_for_read() as consumer,
        pytest.raises(OperationalError, match="certificate verify failed"),
    ):
        consumer.ensure_connection(max_retries=0)


def test_jobs_run_over_a_redis_with_a_private_authority(tls_redis, tmp_path, campaign_zip):
    # Celery would prefer its own variable, and so leave the verified connection.
    settings = {"broker_url": tls_redis.url, "CELERY_BROKER_URL": "memory://"}
    with Worker(tmp_path, **settings), Service(tmp_path, **settings) as service:
        assert service.client.datasets.create(campaign_zip, dry_run=True).row_count > 0
        eventually(lambda: set(service.http.get("/readyz").json()["parts"].values()) == {"up"})


@pytest.fixture(scope="module")
def tls_postgres(pki):
    server = Postgres()
    for name in ("server.crt", "server.key"):
        shutil.chown(shutil.copy(pki / name, server.folder / "data"), server.folder.owner())
    server.command.append("--ssl=on")
    with server:
        yield server


@TRUST
def test_postgresql_that_must_encrypt_must_prove_itself(tls_postgres, tmp_path, host, is_trusted):
    url = tls_postgres.new_database().replace(NAMED, host) + "?sslmode=require"
    ctx = Context(ServiceSettings(data_dir=tmp_path, database_url=url))
    if is_trusted:
        prepare(ctx)
        with ctx.db.read() as connection:
            assert connection.exec_driver_sql("SELECT bool_or(ssl) FROM pg_stat_ssl").scalar()
    else:
        with pytest.raises(SetupError, match="certificate"):
            prepare(ctx)
    ctx.db.close()


@pytest.fixture
def https(pki, host):
    """A server that accepts every request, and lists their methods in `heard`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            server.heard.append(self.command)
            self.send_response(204)
            self.end_headers()

        do_POST = do_DELETE = answer

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki / "server.crt", pki / "server.key")
    with ThreadingHTTPServer((NAMED, 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.heard, server.url = [], f"https://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@TRUST
def test_a_bucket_is_called_only_once_proven(https, is_trusted, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", https.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "emigauge")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "for-tests-only")
    with suppress(UnavailableError):
        Bucket("s3://files").delete("name")
    assert bool(https.heard) == is_trusted


@TRUST
def test_a_webhook_is_called_only_once_proven(https, is_trusted, host, tmp_path):
    prepare(ctx := Context(ServiceSettings(data_dir=tmp_path, webhook_hosts=[host])))
    webhook = webhooks.create(ctx, NewWebhook(url=https.url))
    with ctx.db.write() as connection:
        webhooks.announce(connection, "job.finished", [{}])
    webhook_calls.dispatch_webhooks(ctx)
    (tried,) = eventually(
        lambda: [d for d in webhooks.find_deliveries(ctx, webhook.id, Paging()).items if d.attempts]
    )
    assert bool(https.heard) == is_trusted
    assert is_trusted or "certificate" in tried.error


@TRUST
def test_the_client_sends_its_key_only_once_the_service_is_proven(https, is_trusted):
    with suppress(UnreachableError), Client(https.url, "a-key", retries=0) as client:
        client.models.delete("m")
    assert bool(https.heard) == is_trusted
