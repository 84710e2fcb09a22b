"""Assessing many captures in one job: a zip of them, a table of telemetry, or a stored dataset."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection

from app.services import jobs, predictions, serving
from app.services.assessments import Question, draft_all
from app.services.capture_store import NewCapture
from app.services.context import Context
from app.services.job_kinds import RESULTS_FILE, Finish, Work, job_kind
from app.services.predictions import Draft
from app.services.registry import datasets
from app.services.serving import Served
from app.services.uploads import Upload
from app.store.files import Stored
from emigauge.schemas.jobs import Job
from emigauge.schemas.link import BatchQuery
from ml import disk
from ml.capture import Capture, CaptureOptions
from ml.csv_export import write_csv
from ml.errors import InputError
from ml.family import Json
from ml.link.campaign import load_campaign
from ml.link.types import Telemetry

_CHUNK_ROWS = 256
_CHUNK_SAMPLES = 2**18
_ANSWER = ("interference", "threat", "margin_db", "margin_is_lower_bound")
_HEADER = (
    "name", *_ANSWER, "margin_low_db", "margin_high_db", *Telemetry._fields,
    "notes", "error", "prediction_id",
)  # fmt: skip

# A name, a capture, its telemetry, and the cause where it could not be read.
_Item = tuple[str, Capture | None, Telemetry, str | None]


def start(ctx: Context, query: BatchQuery, upload: Upload | None) -> Job:
    if bool(upload) == bool(query.dataset_id):
        raise InputError("Upload a zip of captures or a table, or else name a `dataset_id`.")
    if query.dataset_id:
        datasets.get(ctx, query.dataset_id, "link")
    served = serving.resolve(ctx, query.model, "link")
    asked = query.model_dump() | {"filename": upload and upload.filename}
    return jobs.submit(
        ctx, _assess, {"version_id": served.version_id, "query": asked}, upload=upload
    )


@job_kind("link.batch", queue="inference")
def _assess(work: Work) -> Finish:
    served = serving.load(work.ctx, work.params["version_id"])
    query = BatchQuery(**work.params["query"])
    row_count, items = _items(work, query)
    samples_path = work.scratch / "samples.cf32"
    with samples_path.open("wb") as samples:
        batch = _Batch(served, work.job_id, samples, [], Counter(), Counter())
        rows = batch.rows(items, lambda done: work.progress(done / row_count, "assessing"))
        write_csv(work.outputs / RESULTS_FILE, _HEADER, rows)
    # Each capture becomes a prediction of its own. Together they share one file of samples.
    drafts = _with_file(batch.drafts, work.ctx.files.put(samples_path)) if batch.drafts else []
    summary = {
        "row_count": row_count,
        "error_count": row_count - batch.threats.total(),
        "interference_counts": batch.kinds,
        "threat_counts": batch.threats,
    }
    copy = Path(shutil.copy(work.outputs / RESULTS_FILE, work.scratch))
    inputs = {"dataset_id": query.dataset_id, "filename": query.filename}
    whole = Draft(
        served, inputs, summary, files={RESULTS_FILE: work.ctx.files.put(copy)}, job_id=work.job_id
    )

    def finish(connection: Connection) -> Json:
        return predictions.store(connection, [whole, *drafts])[0]

    return finish


def _items(work: Work, query: BatchQuery) -> tuple[int, Iterable[_Item]]:
    if query.dataset_id:
        campaign = load_campaign(datasets.files_of(work.ctx, query.dataset_id))
        return len(campaign), (
            (str(name) or f"row {row + 1}", campaign.capture(row), campaign.telemetry(row), None)
            for row, name in enumerate(campaign.labels.file)
        )
    from ml.readers.batch import read_batch

    batch = read_batch(work.upload, datasets.read_options(query), work.scratch)
    return len(batch), ((item.name, item.capture, item.telemetry, item.error) for item in batch)


def _chunks(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    chunk: list[_Item] = []
    sample_count = 0
    for item in items:
        chunk.append(item)
        sample_count += len(item[1].samples) if item[1] else 0
        if len(chunk) == _CHUNK_ROWS or sample_count >= _CHUNK_SAMPLES:
            yield chunk
            chunk, sample_count = [], 0
    yield chunk


@dataclass(frozen=True)
class _Batch:
    served: Served
    job_id: str
    samples: BinaryIO
    drafts: list[Draft]
    kinds: Counter[str]
    threats: Counter[str]

    def rows(self, items: Iterable[_Item], report: Callable[[int], None]) -> Iterator[list[object]]:
        done = 0
        for chunk in _chunks(items):
            drafts = iter(draft_all([self._question(*item[:3]) for item in chunk if not item[3]]))
            for name, _, telemetry, error in chunk:
                answer = self._note(InputError(error) if error else next(drafts))
                cells = {"name": name, **telemetry._asdict(), **answer}
                yield [cells.get(column) for column in _HEADER]
            report(done := done + len(chunk))

    def _question(self, name: str, capture: Capture | None, telemetry: Telemetry) -> Question:
        if capture is None:
            return Question(self.served, telemetry)
        count, rate_hz = len(capture.samples), capture.sample_rate_hz
        options = CaptureOptions(datatype="cf32_le", sample_rate_hz=rate_hz)
        first = self.samples.tell() // 8
        disk.require_room(8 * count)
        self.samples.write(capture.samples.astype("<c8", copy=False).tobytes())
        kept = NewCapture("assessment", Stored("", 0), None, options, count, rate_hz, first)
        about = {"filename": name, "sample_count": count, "sample_rate_hz": rate_hz}
        return Question(self.served, telemetry, capture, kept, about)

    def _note(self, draft: Draft | InputError) -> Json:
        if isinstance(draft, InputError):
            return {"interference": "unknown", "threat": "unknown", "error": draft.detail}
        self.kinds[draft.label] += 1
        self.threats[draft.threat] += 1
        if draft.capture:
            self.drafts.append(replace(draft, job_id=self.job_id))
        low_db, high_db = draft.output["margin_interval_db"] or (None, None)
        return draft.output | {
            "margin_low_db": low_db,
            "margin_high_db": high_db,
            "notes": " ".join(draft.output["notes"]),
            "prediction_id": draft.capture and draft.id,
        }


def _with_file(drafts: list[Draft], file: Stored) -> list[Draft]:
    return [
        replace(draft, capture=replace(draft.capture, file=file))
        for draft in drafts
        if isinstance(draft.capture, NewCapture)
    ]
