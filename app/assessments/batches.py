"""Assessing many captures in one job: a zip of them, a table of telemetry, or a stored dataset."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from pydantic import BaseModel

from app.assessments.service import Question, draft_all
from app.captures.store import NewCapture
from app.core.context import Context
from app.core.files.store import Stored
from app.core.files.upload import Upload
from app.core.types import Json
from app.datasets import service as datasets
from app.history import predictions
from app.history.predictions import Draft
from app.jobs import service as jobs
from app.jobs.kinds import RESULTS_FILE, Finish, Work, job_kind
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.assessments import BatchQuery
from emigauge.schemas.jobs import Job
from ml import disk
from ml.capture import CaptureOptions
from ml.csv_export import write_csv
from ml.errors import InputError
from ml.link.campaign import load_campaign
from ml.link.types import LinkModel, Telemetry

if TYPE_CHECKING:
    from ml.readers.batch import BatchItem

_NOT_YET_STORED = Stored("", 0)
_CHUNK_ROWS = 256
_CHUNK_SAMPLES = 2**18
_ANSWER = ("interference", "threat", "margin_db", "margin_is_lower_bound")
_HEADER = (
    "name", *_ANSWER, "margin_low_db", "margin_high_db", *Telemetry._fields,
    "notes", "error", "prediction_id",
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
    samples_path, results_path = work.scratch / "samples.cf32", work.outputs / RESULTS_FILE
    with samples_path.open("wb") as samples:
        batch = _Batch(served, samples)
        rows = batch.rows(items, lambda done: work.progress(done / row_count, "assessing"))
        write_csv(results_path, _HEADER, rows)
    summary = {
        "row_count": row_count,
        "error_count": row_count - batch.threats.total(),
        "interference_counts": batch.kinds,
        "threat_counts": batch.threats,
    }
    inputs = {"dataset_id": query.dataset_id, "filename": query.filename}
    results = work.ctx.files.put(Path(shutil.copy(results_path, work.scratch)))
    drafts = [Draft(served, inputs, summary, files={RESULTS_FILE: results}, job_id=work.job_id)]
    # Each capture becomes a prediction of its own. Together they share one file of samples.
    if batch.captured:
        file = work.ctx.files.put(samples_path)
        drafts += [
            replace(draft, capture=replace(capture, file=file), job_id=work.job_id)
            for draft, capture in batch.captured
        ]
    return lambda connection: predictions.store(connection, drafts)[0]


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


class _Batch:
    """Assesses items a chunk at a time, appends their samples to one file, and keeps count."""

    def __init__(self, served: Served[LinkModel], samples: BinaryIO) -> None:
        self._served, self._samples = served, samples
        self.captured: list[tuple[Draft, NewCapture]] = []
        self.kinds: Counter[str] = Counter()
        self.threats: Counter[str] = Counter()

    def rows(
        self, items: Iterable["BatchItem"], report: Callable[[int], None]
    ) -> Iterator[list[object]]:
        done = 0
        for chunk in _chunks(items):
            drafts = iter(draft_all([self._question(item) for item in chunk if not item.error]))
            for item in chunk:
                answer = self._note(InputError(item.error) if item.error else next(drafts))
                cells = {"name": item.name, **item.telemetry._asdict(), **answer}
                yield [cells.get(column) for column in _HEADER]
            done += len(chunk)
            report(done)

    def _question(self, item: "BatchItem") -> Question:
        if item.capture is None:
            return Question(self._served, item.telemetry)
        samples = np.ascontiguousarray(item.capture.samples, "<c8")
        count, rate_hz = len(samples), item.capture.sample_rate_hz
        first = self._samples.tell() // samples.itemsize
        disk.require_room(samples.nbytes)
        self._samples.write(samples.data)
        options = CaptureOptions(datatype="cf32_le", sample_rate_hz=rate_hz)
        kept = NewCapture("assessment", _NOT_YET_STORED, None, options, count, rate_hz, first)
        about = {"filename": item.name, "sample_count": count, "sample_rate_hz": rate_hz}
        return Question(self._served, item.telemetry, item.capture, kept, about)

    def _note(self, draft: Draft | InputError) -> Json:
        if isinstance(draft, InputError):
            return {"interference": "unknown", "threat": "unknown", "error": draft.detail}
        self.kinds[draft.label] += 1
        self.threats[draft.threat] += 1
        if isinstance(draft.capture, NewCapture):
            self.captured.append((draft, draft.capture))
        low_db, high_db = draft.output["margin_interval_db"] or (None, None)
        return draft.output | {
            "margin_low_db": low_db,
            "margin_high_db": high_db,
            "notes": " ".join(draft.output["notes"]),
            "prediction_id": draft.capture and draft.id,
        }
