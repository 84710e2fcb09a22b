"""How a service declares long work, and what that work is handed when a worker runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection

from app.core.broker import Queue
from app.core.context import Context
from app.core.files.upload import Upload
from app.core.types import Json
from ml.family import Progress

MAX_FAILURES = 5
RESULTS_FILE = "results.csv"  # where a bulk prediction leaves its rows


@dataclass(frozen=True)
class Work:
    ctx: Context
    job_id: str
    progress: Progress
    scratch: Path  # emptied afterwards
    outputs: Path  # each file left here can be downloaded from the job

    @property
    def upload(self) -> Path:
        """The file that the job was submitted with. It is read-only, and has no ending."""
        return self.ctx.files.path(input_owner(self.job_id), "upload")

    def as_upload(self, filename: str | None) -> Upload:
        """That file, for code that also serves requests."""
        path = self.upload
        return Upload(path, path.name, path.stat().st_size, filename, is_kept=True)


# Work can run more than once, so it writes no rows itself. It returns its result, or a function
# that writes the rows and returns the result, which runs in the transaction that ends the job.
Finish = Callable[[Connection], Json]
Params = TypeVar("Params", bound=BaseModel)
Handler = Callable[[Work, Params], Json | Finish]


@dataclass(frozen=True)
class JobKind(Generic[Params]):
    name: str
    # Queued jobs hold these as JSON, and receipts a hash of it, so fields keep name and order.
    params: type[Params]
    queue: Queue
    run: Handler[Params]
    max_failures: int
    outdates_cache: bool  # it changes a row that API processes remember for a moment

    @property
    def is_isolated(self) -> bool:
        """Whether it runs in a fresh, low-priority process."""
        return self.queue == "training"


def job_kind(
    name: str,
    params: type[Params],
    *,
    queue: Queue,
    max_failures: int = MAX_FAILURES,
    outdates_cache: bool = False,
) -> Callable[[Handler[Params]], JobKind[Params]]:
    """Declares a kind of job. `app.main` lists them all."""
    return lambda run: JobKind(name, params, queue, run, max_failures, outdates_cache)


def input_owner(job_id: str) -> str:
    """A job's upload has an owner of its own, since it is let go when the job ends."""
    return f"{job_id}/input"
