"""Does a claimed job's work and records how it ended."""

import os
import signal
import time
from pathlib import Path

import structlog

from app.core.context import Context
from app.core.errors import UnavailableError
from app.core.faults import explain
from app.core.files import store as files
from app.core.logs import configure_logs
from app.core.process import exit_with_parent, keep_freed_memory
from app.core.settings import ServiceSettings
from app.jobs.kinds import JobKind, Params, Work
from app.jobs.service import end_job
from app.main import JOB_KINDS
from workers import claims
from workers.claims import Claim

_REPORT_EVERY_S = 0.25

log = structlog.get_logger()


class _Superseded(BaseException):
    """The job was cancelled or given to another worker. No `except Exception` may swallow this."""


class _ProgressReporter:
    def __init__(self, ctx: Context, held: Claim) -> None:
        self._ctx, self._held = ctx, held
        self._reported_at = time.monotonic()
        self.curves: dict[str, list[float]] = {}

    def __call__(self, fraction: float, stage: str = "", **curves: float) -> None:
        for name, value in curves.items():
            self.curves.setdefault(name, []).append(float(value))
        if time.monotonic() - self._reported_at < _REPORT_EVERY_S:
            return
        done = min(max(float(fraction), 0), 1)
        self._reported_at = time.monotonic()
        try:
            with self._ctx.db.write() as connection:
                values = {"progress": done, "stage": stage, "curves": self.curves}
                if not claims.update(connection, self._held, **values):
                    raise _Superseded
        except Exception as error:  # an hour's training is worth more than its progress bar
            log.warning("could not report progress", cause=str(error))


def execute(ctx: Context, kind: JobKind[Params], held: Claim) -> None:
    try:
        with ctx.scratch.folder() as scratch, ctx.scratch.folder() as outputs:
            _work(ctx, kind, held, Path(scratch), Path(outputs))
    except _Superseded:
        log.info("job stopped", job_id=held.id)
    except Exception as error:
        fault = explain(error)
        if fault.code == "internal":
            log.exception("job crashed", job_id=held.id)
        else:
            log.info("job failed", job_id=held.id, code=fault.code)
        with ctx.db.write() as connection:
            if isinstance(fault, UnavailableError):
                claims.retry(connection, held, fault.detail)
            else:
                claims.fail(connection, held, fault)


def _work(ctx: Context, kind: JobKind[Params], held: Claim, scratch: Path, outputs: Path) -> None:
    progress = _ProgressReporter(ctx, held)
    work = Work(ctx, held.id, progress, scratch, outputs)
    outcome = kind.run(work, kind.params.model_validate(held.params))
    produced = ctx.files.put_folder(outputs)
    with ctx.db.write() as connection:
        if not claims.update(connection, held, progress=1.0, stage="", curves=progress.curves):
            raise _Superseded
        result = outcome(connection) if callable(outcome) else outcome
        files.attach(connection, {held.id: produced})
        end_job(connection, held.fence, state="succeeded", result=result)
    log.info("job succeeded", job_id=held.id, kind=kind.name)


def execute_alone(settings: ServiceSettings, held: Claim) -> None:
    """The entry point of an isolated job's process."""
    exit_with_parent()
    keep_freed_memory()
    # A signal to the whole process group is for the parent, which decides when this one stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(19)
    configure_logs(settings.log_level)
    ctx = Context(settings)
    ctx.scratch.adopt_temporary_files()
    execute(ctx, JOB_KINDS[held.kind], held)
    ctx.scratch.close()
