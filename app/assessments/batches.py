"""Assessing many captures in one job: a zip of them, a table of telemetry, or a stored dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from pydantic import BaseModel

from app.assessments.service import FIRST_PACKET_FIELD, ModelInput, predict
from app.captures.service import NewCapture
from app.core.context import Context
from app.core.files.store import StoredFile
from app.core.files.upload import Upload
from app.core.ids import new_id
from app.core.types import Json
from app.datasets import service as datasets
from app.history import predictions
from app.history.predictions import Draft
from app.jobs import service as jobs
from app.jobs.kinds import RESULTS_FILE, Finish, Work, job_kind
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.assessments import Assessment, BatchQuery, BatchResult
from emigauge.schemas.jobs import Job
from ml import disk
from ml.capture import CaptureOptions
from ml.csv_export import write_csv
from ml.errors import InputError
from ml.link.campaign import load_campaign
from ml.link.types import LinkModel, Telemetry

if TYPE_CHECKING:
    from ml.readers.batch import BatchItem

_NOT_YET_STORED = StoredFile("", 0)
_CHUNK_ROWS = 256
_CHUNK_SAMPLES = 2**18
_ANSWER = ("interference", "threat", "margin_db", "margin_is_lower_bound")
_HEADER = (
    "name", *_ANSWER, "margin_low_db", "margin_high_db", *Telemetry._fields[:FIRST_PACKET_FIELD],
    "notes", "error", "prediction_id", "packet_loss_pct", *Telemetry._fields[FIRST_PACKET_FIELD:],
)  # fmt: skip


class BatchParams(BaseModel):
    version_id: str
    query: BatchQuery


def start(ctx: Context, query: BatchQuery, upload: Upload | None) -> Job:
    if bool(upload) == bool(query.dataset_id):
        raise InputError("Upload a zip of captures or a table, or else name a `dataset_id`.")
    if query.dataset_id:
        datasets.get(ctx, query.dataset_id, "link")
    served = serving.resolve(ctx, query.model, "link")
    query = query.model_copy(update={"filename": upload and upload.filename})
    params = BatchParams(version_id=served.version_id, query=query)
    uses = served.version_id, query.dataset_id
    return jobs.submit(ctx, assess_batch, params, upload=upload, uses=uses, model_name=served.name)


@job_kind("link.batch", BatchParams, queue="inference")
def assess_batch(work: Work, params: BatchParams) -> Finish:
    served, query = serving.load(work.ctx, params.version_id), params.query
    row_count, items = _items(work, query)
    kinds, threats = Counter[str](), Counter[str]()
    with_capture: list[tuple[Draft[Assessment], NewCapture]] = []

    def rows(samples: BinaryIO) -> Iterator[list[object]]:
        done = 0
        for chunk in _chunks(items):
            drafts = iter(predict([_input(served, i, samples) for i in chunk if not i.error]))
            for item in chunk:
                draft = InputError(item.error) if item.error else next(drafts)
                if isinstance(draft, Draft):
                    kinds[draft.label] += 1
                    threats[draft.threat] += 1
                    if draft.new_capture:
                        with_capture.append((draft, draft.new_capture))
                cells = {"name": item.name, **item.telemetry._asdict(), **_cells(draft)}
                yield [cells.get(column) for column in _HEADER]
            done += len(chunk)
            work.progress(done / row_count, "assessing")

    # Each capture becomes a prediction of its own. Together they share one file of samples.
    samples_path = work.scratch / "samples.cf32"
    with samples_path.open("wb") as samples:
        write_csv(work.outputs / RESULTS_FILE, _HEADER, rows(samples))
    file = work.ctx.files.put(samples_path) if with_capture else _NOT_YET_STORED
    each = [replace(draft, new_capture=replace(new, file=file)) for draft, new in with_capture]
    result = BatchResult(
        id=new_id(),
        model=served.name,
        version=served.version,
        row_count=row_count,
        error_count=row_count - threats.total(),
        interference_counts=kinds,
        threat_counts=threats,
    )
    inputs = {"dataset_id": query.dataset_id, "filename": query.filename}
    whole = Draft(served.version_id, inputs, result, files=predictions.keep_results(work))
    return predictions.finish_job(work, whole, *each)


def _items(work: Work, query: BatchQuery) -> tuple[int, Iterable["BatchItem"]]:
    from ml.readers.batch import BatchItem, read_batch

    if not query.dataset_id:
        batch = read_batch(work.upload, datasets.read_options(query), work.scratch)
        return len(batch), batch
    campaign = load_campaign(datasets.files_of(work.ctx, query.dataset_id))
    return len(campaign), (
        BatchItem(str(name) or f"row {row + 1}", campaign.capture(row), campaign.telemetry(row))
        for row, name in enumerate(campaign.labels.file)
    )


def _chunks(items: Iterable["BatchItem"]) -> Iterator[list["BatchItem"]]:
    chunk, sample_count = [], 0
    for item in items:
        chunk.append(item)
        sample_count += len(item.capture.samples) if item.capture else 0
        if len(chunk) == _CHUNK_ROWS or sample_count >= _CHUNK_SAMPLES:
            yield chunk
            chunk, sample_count = [], 0
    yield chunk


def _input(served: Served[LinkModel], item: "BatchItem", file: BinaryIO) -> ModelInput:
    """Appends the item's samples to `file`."""
    if item.capture is None:
        return ModelInput(served, item.telemetry)
    samples = np.ascontiguousarray(item.capture.samples, "<c8")
    count, rate_hz = len(samples), item.capture.sample_rate_hz
    first = file.tell() // samples.itemsize
    disk.require_room(samples.nbytes)
    file.write(samples.data)
    options = CaptureOptions(datatype="cf32_le", sample_rate_hz=rate_hz)
    new = NewCapture("assessment", _NOT_YET_STORED, None, options, count, rate_hz, first)
    provenance = {"filename": item.name, "sample_count": count, "sample_rate_hz": rate_hz}
    return ModelInput(served, item.telemetry, item.capture, new.id, new, provenance)


def _cells(draft: Draft[Assessment] | InputError) -> Json:
    if isinstance(draft, InputError):
        return {"interference": "unknown", "threat": "unknown", "error": draft.detail}
    answer = draft.answer
    low_db, high_db = answer.margin_interval_db or (None, None)
    return answer.model_dump(include={*_ANSWER, "packet_loss_pct"}) | {
        "margin_low_db": low_db,
        "margin_high_db": high_db,
        "notes": " ".join(answer.notes),
        "prediction_id": answer.capture_id and answer.id,
    }
