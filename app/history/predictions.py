"""The one way that a prediction is stored, whichever family made it and wherever it ran."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, exists, select

from app.captures import store as capture_store
from app.captures.store import NewCapture
from app.captures.tables import captures
from app.core.context import Context
from app.core.db import driver, receipts, rows
from app.core.files import store as files
from app.core.files.store import Stored
from app.core.ids import new_id, time_of
from app.core.types import Json
from app.history.tables import prediction_groups, predictions
from app.jobs import service as jobs
from app.registry.serving import Served
from app.registry.tables import versions
from emigauge.schemas.predictions import Prediction


@dataclass(frozen=True)
class Draft:
    served: Served[object]
    inputs: Json
    output: Json  # the answer, less its id, model and version
    label: str = ""  # what the history shows and filters by: the interference, or the worst effect
    threat: str = ""
    margin_db: float | None = None
    capture: NewCapture | str | None = None  # to store with it, or the id of one that is stored
    files: dict[str, Stored] = field(default_factory=dict)  # inputs and results too big for a row
    job_id: str | None = None
    request_key: str | None = field(default_factory=receipts.request_key.get)
    id: str = field(default_factory=new_id)


def record(ctx: Context, draft: Draft) -> Json:
    """Store a live prediction, and return its answer once that is durable."""
    return ctx.commits.submit(lambda connection: store(connection, [draft])[0]).result()


def store(connection: Connection, drafts: Sequence[Draft]) -> list[Json]:
    """Returns the answers. A request that was sent again gets its first answer."""
    answers: list[Json] = []
    new: dict[str, Draft] = {}
    for draft in drafts:
        earlier_id = _earlier(connection, draft)
        if earlier_id is None:
            new[draft.id] = draft
            answers.append(_answer(draft))
            continue
        if isinstance(draft.capture, NewCapture) and draft.capture.file.pin_id:
            files.abandon(connection, [draft.capture.file])
        if earlier_id in new:
            answers.append(_answer(new[earlier_id]))
        else:
            first = _read(connection, earlier_id)
            answers.append(first.model_dump(include={"id", "model", "version", *draft.output}))
    if new:
        _insert(connection, list(new.values()))
    return answers


def _earlier(connection: Connection, draft: Draft) -> str | None:
    if draft.request_key is None:
        return None
    sent = draft.capture.file.digest if isinstance(draft.capture, NewCapture) else draft.capture
    request = [draft.served.name, draft.inputs, sent]
    return receipts.earlier(connection, draft.id, request, draft.request_key)


def _answer(draft: Draft) -> Json:
    served = draft.served
    return {"id": draft.id, "model": served.name, "version": served.version, **draft.output}


def _insert(connection: Connection, drafts: list[Draft]) -> None:
    capture_store.insert(
        connection, [d.capture for d in drafts if isinstance(d.capture, NewCapture)]
    )
    groups = sorted({(draft.served.version_id, draft.label, draft.threat) for draft in drafts})
    named = [dict(zip(("version_id", "label", "threat"), g, strict=True)) for g in groups]
    driver.insert(connection, prediction_groups, named, if_new=True)
    values = [
        {
            "id": draft.id,
            "version_id": draft.served.version_id,
            "label": draft.label,
            "threat": draft.threat,
            "margin_db": draft.margin_db,
            "capture_id": getattr(draft.capture, "id", draft.capture),
            "job_id": draft.job_id,
            "created_at": time_of(draft.id),
            "inputs": draft.inputs,
            "output": draft.output,
        }
        for draft in drafts
    ]
    driver.insert(connection, predictions, values)
    files.attach(connection, {draft.id: draft.files for draft in drafts})


def _read(connection: Connection, prediction_id: str) -> Prediction:
    query = select(predictions, *versions.c["model", "version", "kind"]).join(versions)
    row = connection.execute(query.where(predictions.c.id == prediction_id)).mappings().first()
    if row is None:
        raise rows.not_found(predictions, prediction_id)
    known = {name: row[name] for name in Prediction.model_fields if name in row}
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
