"""Claims a job and holds its lease while it runs, in this thread or in a process of its own."""

import multiprocessing
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from app.core.context import Context
from app.core.ids import now
from app.main import JOB_KINDS
from workers import claims
from workers.claims import HEARTBEAT_S, Claim
from workers.execute import execute, execute_alone

_HAND_BACK_S = 5

log = structlog.get_logger()


class Runner:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._running: dict[int, Claim | None] = {}  # by thread; None while it is claiming
        self._changed = threading.Condition()
        self._draining = False

    def run(self, job_id: str) -> None:
        slot = threading.get_ident()
        with self._changed:
            if self._draining:
                return
            self._running[slot] = None
        try:
            held = self._running[slot] = claims.claim(self._ctx, job_id)
            if held and self._draining:
                self._hand_back([held])
            elif held:
                self._run(held)
        finally:
            with self._changed:
                del self._running[slot]
                self._changed.notify_all()

    def drain(self) -> None:
        """Give running jobs time to finish, then hand the rest back for another worker.

        It ends in time even without a database. The leases then run out instead.
        """
        with self._changed:
            self._draining = True
            self._changed.wait_for(lambda: not self._running, self._ctx.settings.drain_s)
            unfinished = [held for held in self._running.values() if held]
        handing = threading.Thread(target=self._hand_back, args=(unfinished,), daemon=True)
        handing.start()
        handing.join(_HAND_BACK_S)
        for process in multiprocessing.active_children():
            if process.name in JOB_KINDS:
                process.kill()
        with self._changed:
            self._changed.wait_for(lambda: not self._running, 4 * HEARTBEAT_S)

    def _hand_back(self, unfinished: list[Claim]) -> None:
        try:
            for held in unfinished:
                with self._ctx.db.write() as connection:
                    claims.hand_back(connection, held, failures=held.failures)
        except Exception as error:
            log.warning("could not hand a job back", cause=str(error))

    def _run(self, held: Claim) -> None:
        kind = JOB_KINDS.get(held.kind)
        if kind is None:
            self._retry(held, f"The worker's emigauge knows no {held.kind} job. Upgrade it.")
        elif kind.is_isolated:
            self._run_isolated(held)
        else:
            # In this thread, the work itself stops at its next report of progress.
            with self._leased(held, on_loss=lambda: None):
                execute(self._ctx, kind, held)

    def _run_isolated(self, held: Claim) -> None:
        process = multiprocessing.get_context("spawn").Process(
            target=execute_alone, args=(self._ctx.settings, held), name=held.kind
        )
        process.start()
        log.info("job process started", job_id=held.id, pid=process.pid)
        with self._leased(held, on_loss=process.kill):
            process.join()
        self._ctx.scratch.remove_abandoned()
        if code := process.exitcode:
            self._retry(held, f"Its process died (exit code {code}), perhaps for lack of memory.")

    def _retry(self, held: Claim, cause: str) -> None:
        with self._ctx.db.write() as connection:
            claims.retry(connection, held, cause)

    @contextmanager
    def _leased(self, held: Claim, on_loss: Callable[[], None]) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(HEARTBEAT_S):
                try:
                    with self._ctx.db.write() as connection:
                        until = now(self._ctx.settings.job_lease_s)
                        is_held = claims.update(connection, held, due_at=until)
                except Exception as error:
                    log.warning("could not renew a lease", job_id=held.id, cause=str(error))
                    continue
                if not is_held:
                    on_loss()
                    return

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()
