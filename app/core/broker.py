"""Tells the workers a job's id. The message is only a hint: the job's row is the truth."""

import os
import socket
import time
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import structlog

from app.core.errors import UnavailableError
from app.core.types import Json

if TYPE_CHECKING:
    from celery import Celery

Queue = Literal["training", "inference"]
RUN_JOB = "emigauge.run_job"

_REST_S = 3
_WORKERS_KEY = "emigauge.workers.{}"
_WORKERS_SILENT_S = 15
# Celery prefers these to what it is told, and they would be some other program's.
_OVERRIDES = ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND")
# Given no TLS option, kombu turns verification off. Any `ssl_` option in the URL replaces these,
# and redis-py's defaults then verify as well.
_VERIFIED_TLS = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}

log = structlog.get_logger()


class Broker:
    def __init__(self, url: str | None) -> None:
        # Without a URL the broker lives in one process's memory, where the API cannot reach it.
        self.is_shared = bool(url)
        self._url = url or "memory://localhost"
        self._down_until = 0.0

    @cached_property
    def _publisher(self) -> "Celery":
        return self.new_celery()

    def new_celery(self) -> "Celery":
        from celery import Celery

        for name in _OVERRIDES:
            os.environ.pop(f"CELERY_{name}", None)
        celery = Celery("emigauge", broker=self._url, set_as_current=False, fixups=[])
        # A frozen Redis would otherwise hold a request for half a minute.
        shared: Json = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}
        # A waiting consumer sends nothing, so only this tells it that Redis's machine is gone.
        shared["socket_keepalive"] = True
        if hasattr(socket, "TCP_KEEPIDLE"):
            shared["socket_keepalive_options"] = {socket.TCP_KEEPIDLE: 20, socket.TCP_KEEPINTVL: 5}
        celery.conf.update(
            broker_transport_options=shared if self.is_shared else {"polling_interval": 0.02},
            broker_use_ssl="rediss://" in self._url and _VERIFIED_TLS,
            broker_connection_max_retries=None,
            task_publish_retry=False,
            task_ignore_result=True,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
        )
        return celery

    def publish(self, job_id: str, queue: str) -> bool:
        """While one caller waits for a broker that has failed, the others do not."""
        if self._down_until:
            if time.monotonic() < self._down_until:
                return False
            self._down_until = time.monotonic() + _REST_S
        try:
            self._publisher.send_task(RUN_JOB, args=[job_id], queue=queue)
        except Exception as error:
            log.warning("could not publish a job", job_id=job_id, cause=str(error))
            self._down_until = time.monotonic() + _REST_S
            return False
        self._down_until = 0
        return True

    def backlog(self, queue: str) -> int:
        """How many messages wait."""
        with self._publisher.pool.acquire(block=True) as connection:
            return connection.default_channel.queue_declare(queue).message_count

    def check(self) -> None:
        if self.is_shared:
            with self._publisher.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)

    def report_workers(self, queues: Iterable[Queue]) -> None:
        """Say that this process serves `queues`. It holds only for a while."""
        if self.is_shared:
            with self._publisher.connection_for_write() as connection:
                redis = connection.default_channel.client
                for queue in queues:
                    redis.set(_WORKERS_KEY.format(queue), 1, ex=_WORKERS_SILENT_S)

    def check_workers(self, queue: Queue) -> None:
        """Without a shared broker, the service is its own worker."""
        if self.is_shared:
            with self._publisher.connection_for_write() as connection:
                if not connection.default_channel.client.exists(_WORKERS_KEY.format(queue)):
                    raise UnavailableError(f"No worker serves the {queue} queue.")
