"""The one way that a prediction is stored, whichever family made it and wherever it ran."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from sqlalchemy import Connection, exists, select

from app.captures.service import NewCapture, insert_captures
from app.captures.tables import captures
from app.core.batching import Batcher
from app.core.context import Context
from app.core.db import driver, receipts, rows
from app.core.files import store as files
from app.core.files.store import StoredFile
from app.core.ids import new_id, time_of
from app.core.types import Json
from app.history.tables import prediction_groups, predictions
from app.jobs import service as jobs
from app.jobs.kinds import RESULTS_FILE, Finish, Work
from app.registry.serving import Served
from app.registry.tables import versions
from emigauge.schemas.assessments import Assessment, BatchResult
from emigauge.schemas.predictions import Prediction
from emigauge.schemas.records import Stored

Answer = TypeVar("Answer", bound=Assessment | BatchResult | Stored)


@dataclass(frozen=True)
class Draft(Generic[Answer]):
    """A prediction that is not stored yet."""

    version_id: str
    inputs: Json
    answer: Answer
    label: str = ""  # what the history shows and filters by: the interference, or the worst effect
    threat: str = ""
    margin_db: float | None = None
    capture_id: str | None = None
    new_capture: NewCapture | None = None  # unless that capture is stored already
    files: dict[str, StoredFile] = field(default_factory=dict)  # what is too big for a row
    job_id: str | None = None
    request_key: str | None = field(default_factory=receipts.request_key.get)


def new_answer(schema: type[Answer], served: Served[object], **findings: Any) -> Answer:
    identity = {"id": new_id(), "model": served.name, "version": served.version}
    return cast(Answer, schema.model_validate(identity | findings))


def record(ctx: Context, draft: Draft[Answer]) -> Answer:
    """Store a live prediction, and return its answer once that is durable."""
    return _group_commit.submit(ctx, draft).result()


@Batcher
def _group_commit(ctx: Context, drafts: list[Draft[Any]]) -> list[Any]:
    with ctx.db.write() as connection:
        return store(connection, drafts)


def finish_job(work: Work, *drafts: Draft[Any], more: Json | None = None) -> Finish:
    """Stores them as the job ends. Its result is the first one's answer, and `more`."""
    own = [replace(draft, job_id=work.job_id) for draft in drafts]
    return lambda connection: (more or {}) | store(connection, own)[0].model_dump()


def keep_results(work: Work) -> dict[str, StoredFile]:
    """The job's file of results, for a prediction's `files`, so that it outlives the job."""
    copy = Path(shutil.copy(work.outputs / RESULTS_FILE, work.scratch))
    return {RESULTS_FILE: work.ctx.files.put(copy)}


def store(connection: Connection, drafts: Sequence[Draft[Answer]]) -> list[Answer]:
    """Returns the answers. A request that was sent again gets its first answer."""
    earlier_ids = [_earlier(connection, draft) for draft in drafts]
    if new := [draft for draft, id in zip(drafts, earlier_ids, strict=True) if id is None]:
        _insert(connection, new)
    return [
        draft.answer if id is None else _repeat(connection, draft, id)
        for draft, id in zip(drafts, earlier_ids, strict=True)
    ]


def _earlier(connection: Connection, draft: Draft[Answer]) -> str | None:
    if draft.request_key is None:
        return None
    sent = draft.new_capture.file.digest if draft.new_capture else draft.capture_id
    request = [draft.answer.model, draft.inputs, sent]
    return receipts.earlier(connection, draft.answer.id, request, draft.request_key)


def _repeat(connection: Connection, draft: Draft[Answer], first_id: str) -> Any:
    if draft.new_capture:
        files.abandon(connection, [draft.new_capture.file])
    return type(draft.answer).model_validate(dict(_read(connection, first_id)))


def _insert(connection: Connection, drafts: list[Draft[Answer]]) -> None:
    insert_captures(connection, [draft.new_capture for draft in drafts if draft.new_capture])
    # In order, so that two processes cannot deadlock.
    groups = sorted({(draft.version_id, draft.label, draft.threat) for draft in drafts})
    named = [dict(zip(("version_id", "label", "threat"), group, strict=True)) for group in groups]
    driver.insert(connection, prediction_groups, named, if_new=True)
    values = [
        {
            "id": draft.answer.id,
            "version_id": draft.version_id,
            "label": draft.label,
            "threat": draft.threat,
            "margin_db": draft.margin_db,
            "capture_id": draft.capture_id,
            "job_id": draft.job_id,
            "created_at": time_of(draft.answer.id),
            "inputs": draft.inputs,
            "output": draft.answer.model_dump(exclude={"id", "model", "version"}),
        }
        for draft in drafts
    ]
    driver.insert(connection, predictions, values)
    files.attach(connection, {draft.answer.id: draft.files for draft in drafts})


def _read(connection: Connection, prediction_id: str) -> Prediction:
    query = select(predictions, *versions.c["model", "version", "kind"]).join(versions)
    row = connection.execute(query.where(predictions.c.id == prediction_id)).mappings().first()
    if row is None:
        raise rows.not_found(predictions, prediction_id)
    known = {name: row[name] for name in Prediction.model_fields if name in row}
    known["filename"] = row["inputs"].get("filename")
    owned = list(files.owned_by(connection, prediction_id))
    return Prediction.model_validate({**row["output"], **known, "files": owned})


def get(ctx: Context, prediction_id: str) -> Prediction:
    with ctx.db.read() as connection:
        return _read(connection, prediction_id)


def delete(ctx: Context, prediction_id: str) -> None:
    with ctx.db.write() as connection:
        capture_id = rows.fetch(connection, predictions, prediction_id)["capture_id"]
        rows.delete(connection, predictions, prediction_id)
        left_behind = select(captures.c.id).where(
            captures.c.id == capture_id,
            captures.c.origin == "assessment",
            ~exists().where(predictions.c.capture_id == capture_id),
            ~jobs.users_of(captures.c.id).exists(),
        )
        if connection.scalar(left_behind):
            rows.delete(connection, captures, capture_id)
