"""Predicting for LiDAR records and table rows: live in the API process, or as a job."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from math import nan
from typing import Any

import numpy as np
from pydantic import BaseModel

from app.core.context import Context
from app.core.files.upload import Upload
from app.core.types import Json
from app.history import predictions
from app.history.predictions import Draft, new_answer
from app.jobs import service as jobs
from app.jobs.kinds import RESULTS_FILE, Finish, JobKind, Work, job_kind
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.jobs import Job
from emigauge.schemas.records import (
    BulkQuery,
    BulkResult,
    LidarPredictions,
    Stored,
    TablePredictions,
)
from ml.errors import InputError
from ml.family import RecordKind
from ml.records.family import record_family
from ml.records.types import Answers, Floats, RecordModel

_LIVE_RECORDS = 5000


class RecordsParams(BaseModel):
    version_id: str


class BulkParams(RecordsParams):
    columns: dict[str, str]
    filename: str | None


def submit_body(
    ctx: Context, kind: JobKind[RecordsParams], served: Served[RecordModel], body: bytes
) -> Job:
    """Hand a request's body to the job that will answer it."""
    upload = Upload.of(body)
    params, uses = RecordsParams(version_id=served.version_id), [served.version_id]
    return jobs.submit(ctx, kind, params, upload=upload, uses=uses, model_name=served.name)


class _Counts(Stored):
    """What the history keeps of an answer that is too long for a row."""

    row_count: int
    class_counts: dict[str, int]


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return nan


def _inputs_of(records: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> Floats:
    """The named numbers of each record. Other keys, such as ids, are passed over."""
    values = (_number(record.get(column)) for record in records for column in columns)
    inputs = np.fromiter(values, float).reshape(len(records), len(columns))
    for row, place in np.argwhere(~np.isfinite(inputs))[:1]:
        fault = "is not a finite number" if columns[place] in records[row] else "is missing"
        raise InputError(
            f"In record {row} (counted from 0), {columns[place]!r} {fault}. Give each record a "
            f"number for: {', '.join(columns[:50])}."
        )
    return inputs


def _draft(served: Served[RecordModel], inputs: Floats, answers: Answers) -> Draft[Stored]:
    records = [dict(zip(served.model.columns, row, strict=True)) for row in inputs.tolist()]
    schema = LidarPredictions if served.kind == "lidar" else TablePredictions
    answer = new_answer(schema, served, predictions=answers.as_json())
    label = served.model.headline(answers.counts())
    return Draft(served.version_id, {"records": records}, answer, label)


def _draft_with_file(
    work: Work, served: Served[RecordModel], inputs: Json, summary: _Counts | BulkResult
) -> Draft[Stored]:
    """For what is too large for a row: the prediction keeps the job's results file."""
    label = served.model.headline(summary.class_counts)
    return Draft(served.version_id, inputs, summary, label, files=predictions.keep_results(work))


def predict(
    ctx: Context,
    kind: RecordKind,
    reference: str,
    records: Sequence[Mapping[str, Any]],
    *,
    later: bool,
) -> Stored | Job:
    """The stored answer, or a job where the records are many or the caller prefers that."""
    served = serving.resolve(ctx, reference, kind)
    inputs = _inputs_of(records, served.model.columns)
    if later or len(inputs) > _LIVE_RECORDS:
        np.save(content := BytesIO(), inputs)
        return submit_body(ctx, predict_records, served, content.getvalue())
    answers = served.model.predict(inputs)
    return predictions.record(ctx, _draft(served, inputs, answers))


@job_kind("records.predict", RecordsParams, queue="inference")
def predict_records(work: Work, params: RecordsParams) -> Finish:
    from ml.records.bulk import write_answers

    served: Served[RecordModel] = serving.load(work.ctx, params.version_id)
    inputs = np.load(work.upload)
    answers = served.model.predict(inputs)
    write_answers(work.outputs / RESULTS_FILE, inputs, answers)
    if len(inputs) <= _LIVE_RECORDS:
        return predictions.finish_job(work, _draft(served, inputs, answers))
    summary = new_answer(_Counts, served, row_count=len(inputs), class_counts=answers.counts())
    draft = _draft_with_file(work, served, {"row_count": len(inputs)}, summary)
    return predictions.finish_job(work, draft, more={"predictions": answers.as_json()})


def start_bulk(ctx: Context, kind: RecordKind, query: BulkQuery, upload: Upload) -> Job:
    served = serving.resolve(ctx, query.model, kind)
    columns, uses = dict(pair.split("=", 1) for pair in query.column), [served.version_id]
    params = BulkParams(version_id=served.version_id, columns=columns, filename=upload.filename)
    return jobs.submit(ctx, predict_batch, params, upload=upload, uses=uses, model_name=served.name)


@job_kind("records.batch", BulkParams, queue="inference")
def predict_batch(work: Work, params: BulkParams) -> Finish:
    from ml.records.bulk import predict_table

    served: Served[RecordModel] = serving.load(work.ctx, params.version_id)
    target, upload = work.outputs / RESULTS_FILE, work.as_upload(params.filename)
    table = record_family(served.kind).read_inputs(served.model, work.upload, params.columns)
    summary = predict_table(served.model, table, target, work.progress)
    inputs = {"filename": upload.filename, "sha256": upload.digest}
    draft = _draft_with_file(work, served, inputs, new_answer(BulkResult, served, **summary))
    return predictions.finish_job(work, draft)
