"""Assessing a data link: live in the API process, or as a job."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from pydantic import BaseModel

from app.captures import store as capture_store
from app.captures.store import NewCapture
from app.core.batching import Batcher
from app.core.context import Context
from app.core.db import receipts
from app.core.files.upload import Upload
from app.core.types import Json
from app.history import predictions
from app.history.predictions import Draft
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.assessments import AssessmentQuery
from emigauge.schemas.jobs import Job
from ml.capture import Capture
from ml.errors import InputError, LimitError
from ml.family import family
from ml.link.types import Assessment, LinkModel, Telemetry
from ml.readers.iq import SIGNATURES, CaptureFile, open_recording

_QUICK_BYTES = 128 * 1024
_QUICK_SAMPLES = 2**15
_LIVE_SAMPLES = 2**22
_MAX_SAMPLES = 2**24


@dataclass(frozen=True)
class Question:
    """What is asked of a model, with its capture read."""

    served: Served[LinkModel]
    telemetry: Telemetry
    samples: Capture | None = None
    capture: NewCapture | str | None = None
    about: Json = field(default_factory=dict)  # how the capture was read
    notes: tuple[str, ...] = ()
    request_key: str | None = field(default_factory=receipts.request_key.get)


def draft_all(questions: Sequence[Question]) -> list[Draft | InputError]:
    """Turn questions into predictions that are ready to store. Those for one model share calls."""
    by_model: dict[Served[LinkModel], list[Question]] = defaultdict(list)
    for question in questions:
        by_model[question.served].append(question)
    answers = {
        served: iter(
            family("link").predict(served.model, [(q.samples, q.telemetry) for q in asked])
        )
        for served, asked in by_model.items()
    }
    found = [next(answers[question.served]) for question in questions]
    return [
        answer if isinstance(answer, InputError) else _draft(question, answer)
        for question, answer in zip(questions, found, strict=True)
    ]


def _draft(question: Question, answer: Assessment) -> Draft:
    samples, capture = question.samples, question.capture
    output = vars(answer) | {
        "interferer": answer.interferer and vars(answer.interferer),
        "notes": question.notes + answer.notes,
        "sample_rate_hz": samples and samples.sample_rate_hz,
        "sample_rate_source": question.about.get("sample_rate_source"),
        "capture_id": getattr(capture, "id", capture),
    }
    return Draft(
        question.served,
        inputs={**question.telemetry._asdict(), **question.about},
        output=output,
        label=answer.interference,
        threat=answer.threat,
        margin_db=answer.margin_db,
        capture=capture,
        request_key=question.request_key,
    )


def _answer_all(ctx: Context, questions: list[Question]) -> list[Json | Exception]:
    drafts = draft_all(questions)
    with ctx.db.write() as connection:
        answers = iter(predictions.store(connection, [d for d in drafts if isinstance(d, Draft)]))
    return [next(answers) if isinstance(draft, Draft) else draft for draft in drafts]


@cache
def _lane(ctx: Context) -> Batcher[Question, Json]:
    """Small live requests go through one thread, and share its model calls and its commits."""
    return Batcher(partial(_answer_all, ctx))


def assess_quickly(
    ctx: Context, query: AssessmentQuery, upload: Upload | None
) -> Future[Json] | None:
    """For the event loop: start on a small request. None where it needs `assess` and a thread."""
    served = serving.resolve_at_once(ctx, query.model, "link")
    if served is None or query.capture_id:
        return None
    if upload and not _is_small_and_raw(upload.source):
        return None
    return _lane(ctx).submit(_ask(ctx, served, query, upload, _open(ctx, query, upload)))


def _is_small_and_raw(source: bytes | Path) -> bool:
    """Other formats may have to be unpacked, or need a library that is slow to import."""
    return (
        isinstance(source, bytes)
        and len(source) <= _QUICK_BYTES
        and not SIGNATURES.match(source[:512])
    )


def assess(
    ctx: Context, query: AssessmentQuery, upload: Upload | None, *, later: bool
) -> Json | Job:
    """The stored answer, or a job where the capture is long or the caller prefers that."""
    served = serving.resolve(ctx, query.model, "link")
    recording = _open(ctx, query, upload)
    sample_count = recording.sample_count if recording else 0
    if later or sample_count > _LIVE_SAMPLES:
        query = query.model_copy(update={"filename": upload and upload.filename})
        params = AssessmentParams(
            version_id=served.version_id, query=query, has_upload=bool(upload)
        )
        uses = served.version_id, query.capture_id
        return jobs.submit(
            ctx, assess_link, params, upload=upload, uses=uses, model_name=served.name
        )
    question = _ask(ctx, served, query, upload, recording)
    with ctx.files.abandoned_on_error(getattr(question.capture, "file", None)):
        if sample_count <= _QUICK_SAMPLES:
            return _lane(ctx).submit(question).result()
        return predictions.record(ctx, _draft_one(question))


def _draft_one(question: Question) -> Draft:
    (draft,) = draft_all([question])
    if isinstance(draft, InputError):
        raise draft
    return draft


def _open(ctx: Context, query: AssessmentQuery, upload: Upload | None) -> CaptureFile | None:
    if upload and query.capture_id:
        raise InputError("Both an upload and `capture_id` were given. Send one of them.")
    if upload:
        options = capture_store.capture_options(query, upload.filename)
        recording = open_recording(upload.source, options)
    elif query.capture_id:
        recording = capture_store.open_stored(ctx, query.capture_id)
    elif query.datatype or query.filename or all(v is None for v in _telemetry(query)):
        raise InputError(
            "The upload is empty or missing. Send a capture as the body or as the part `file`, "
            "or name a `capture_id`, or send telemetry alone, such as `snr_db`.",
            code="empty",
        )
    else:
        return None
    if recording.sample_count > _MAX_SAMPLES:
        raise LimitError(
            f"One assessment takes up to {_MAX_SAMPLES:,} samples, and this capture has "
            f"{recording.sample_count:,}. Scan it as a long recording instead."
        )
    return recording


def _telemetry(query: AssessmentQuery) -> Telemetry:
    return Telemetry(*(getattr(query, name) for name in Telemetry._fields))


def _ask(
    ctx: Context,
    served: Served[LinkModel],
    query: AssessmentQuery,
    upload: Upload | None,
    recording: CaptureFile | None,
) -> Question:
    if recording is None:
        return Question(served, _telemetry(query))
    samples = recording.whole()
    about: Json = {
        "sample_count": recording.sample_count,
        "sample_rate_hz": samples.sample_rate_hz,
        "sample_rate_source": recording.sample_rate_source,
    }
    capture: NewCapture | str | None = query.capture_id
    if upload:
        options = capture_store.capture_options(query, upload.filename)
        capture = capture_store.prepare(ctx, upload, options, recording, "assessment")
        about |= {"filename": upload.filename, "datatype": query.datatype, "sha256": upload.digest}
    return Question(served, _telemetry(query), samples, capture, about, recording.notes)


class AssessmentParams(BaseModel):
    version_id: str
    query: AssessmentQuery
    has_upload: bool


@job_kind("link.assess", AssessmentParams, queue="inference")
def assess_link(work: Work, params: AssessmentParams) -> Finish:
    ctx, query = work.ctx, params.query
    upload = work.as_upload(query.filename) if params.has_upload else None
    served = serving.load(ctx, params.version_id)
    question = _ask(ctx, served, query, upload, _open(ctx, query, upload))
    draft = replace(_draft_one(question), job_id=work.job_id)
    return lambda connection: predictions.store(connection, [draft])[0]
