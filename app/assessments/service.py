"""Assessing a data link. `assess` is the whole of a request, and the rest are its steps."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pydantic import BaseModel

from app.captures import service as captures
from app.captures.service import NewCapture
from app.core.batching import Batcher
from app.core.context import Context
from app.core.db import receipts
from app.core.files.upload import Upload
from app.core.http.admission import take_turn
from app.core.ids import new_id
from app.core.priority import in_thread
from app.core.types import Json
from app.history import predictions
from app.history.predictions import Draft
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.assessments import Assessment, AssessmentQuery, Channel, Interferer
from emigauge.schemas.jobs import Job
from ml.capture import IqCapture
from ml.errors import InputError, LimitError
from ml.link import types as link
from ml.link.assess import assess_each
from ml.link.types import LinkModel, Telemetry
from ml.readers.iq import SIGNATURES, CaptureFile, open_recording

Result = TypeVar("Result")

_MAX_BATCHED_SAMPLES = 2**15  # a longer capture would hold up the requests batched with it
_MAX_LIVE_SAMPLES = 2**22
_MAX_SAMPLES = 2**24
FIRST_PACKET_FIELD = Telemetry._fields.index("quality_pct")
_SAMPLES_PER_S = 5e6  # about as fast as a long capture is assessed


@dataclass(frozen=True)
class ModelInput:
    """What a model is given, and what is stored with its answer."""

    served: Served[LinkModel]
    telemetry: Telemetry
    capture: IqCapture | None = None
    capture_id: str | None = None
    new_capture: NewCapture | None = None  # unless that capture is stored already
    provenance: Json = field(default_factory=dict)  # where the capture came from, and its rate
    notes: tuple[str, ...] = ()
    request_key: str | None = field(default_factory=receipts.request_key.get)


async def assess(
    ctx: Context, query: AssessmentQuery, upload: Upload | None, *, as_job: bool = False
) -> Assessment | Job:
    """The stored answer, or a job where the capture is long or the caller prefers that."""
    served = serving.resolve_at_once(ctx, query.model, "link") or await in_thread(
        serving.resolve, ctx, query.model, "link"
    )

    run = in_thread if _reading_may_block(query, upload) else _run_inline
    recording = await run(_open, ctx, query, upload)
    sample_count = recording.sample_count if recording else 0
    if as_job or sample_count > _MAX_LIVE_SAMPLES:
        return await in_thread(_submit_job, ctx, served, query, upload)
    is_spooled = upload is not None and not isinstance(upload.source, bytes)
    if sample_count <= _MAX_BATCHED_SAMPLES and not is_spooled:
        given = await run(_read, ctx, served, query, upload, recording)
        return await asyncio.wrap_future(_predict_and_store.submit(ctx, given))

    # A large capture is assessed by itself, and goes to disk while the model works.
    await take_turn(sample_count / _SAMPLES_PER_S)
    given = await run(_read, ctx, served, query, upload, recording)
    kept, (draft,) = await asyncio.gather(
        in_thread(_keep, ctx, given, upload), in_thread(predict, [given])
    )
    return await in_thread(_store, ctx, draft, kept)


def _reading_may_block(query: AssessmentQuery, upload: Upload | None) -> bool:
    """Raw samples in memory do not. Other formats may be packed, or need a slow import."""
    if upload is None or query.capture_id:
        return bool(query.capture_id)
    return not isinstance(upload.source, bytes) or bool(SIGNATURES.match(upload.source[:512]))


async def _run_inline(function: Callable[..., Result], *arguments: object) -> Result:
    return function(*arguments)


def _open(ctx: Context, query: AssessmentQuery, upload: Upload | None) -> CaptureFile | None:
    if upload and query.capture_id:
        raise InputError("Both an upload and `capture_id` were given. Send one of them.")
    if upload:
        recording = open_recording(upload.source, captures.options_of(query, upload))
    elif query.capture_id:
        recording = captures.open_stored(ctx, query.capture_id)
    elif query.datatype or query.filename or _telemetry(query) == Telemetry():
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


def _read(
    ctx: Context,
    served: Served[LinkModel],
    query: AssessmentQuery,
    upload: Upload | None,
    recording: CaptureFile | None,
) -> ModelInput:
    telemetry = _telemetry(query)
    if recording is None:
        return ModelInput(served, telemetry)
    capture, new = recording.whole(), None
    provenance: Json = {
        "sample_count": recording.sample_count,
        "sample_rate_hz": capture.sample_rate_hz,
        "sample_rate_source": recording.sample_rate_source,
    }
    if upload:
        new = captures.new_capture(ctx, query, upload, recording, "assessment")
        provenance.update(filename=upload.filename, datatype=query.datatype, sha256=upload.digest)
    capture_id = new.id if new else query.capture_id
    return ModelInput(served, telemetry, capture, capture_id, new, provenance, recording.notes)


@Batcher
def _predict_and_store(ctx: Context, inputs: list[ModelInput]) -> list[Assessment | InputError]:
    """Requests that arrive together share the model's calls, and one commit."""
    drafts = predict(inputs)
    with ctx.db.write() as connection:
        stored = iter(predictions.store(connection, [d for d in drafts if isinstance(d, Draft)]))
    return [next(stored) if isinstance(draft, Draft) else draft for draft in drafts]


def _keep(ctx: Context, given: ModelInput, upload: Upload | None) -> NewCapture | None:
    return captures.keep(ctx, given.new_capture, upload) if given.new_capture and upload else None


def _store(
    ctx: Context, draft: Draft[Assessment] | InputError, kept: NewCapture | None
) -> Assessment:
    with ctx.files.abandoned_on_error(kept.file if kept else None):
        if isinstance(draft, InputError):
            raise draft
        return predictions.record(ctx, replace(draft, new_capture=kept))


def predict(inputs: Sequence[ModelInput]) -> list[Draft[Assessment] | InputError]:
    """For each input, a prediction that is ready to store, or else the model's refusal."""
    by_model = {}
    for served in {given.served for given in inputs}:
        own = [(given.capture, given.telemetry) for given in inputs if given.served is served]
        by_model[served] = iter(assess_each(served.model, *zip(*own, strict=True)))
    return [_draft(given, next(by_model[given.served])) for given in inputs]


def _draft(
    given: ModelInput, found: link.LinkAssessment | InputError
) -> Draft[Assessment] | InputError:
    if isinstance(found, InputError):
        return found
    answer = Assessment(
        id=new_id(),
        model=given.served.name,
        version=given.served.version,
        interference=found.interference,
        probabilities=found.probabilities,
        margin_db=found.margin_db,
        margin_interval_db=found.margin_interval_db,
        margin_is_lower_bound=found.margin_is_lower_bound,
        threat=found.threat,
        may_break_link=found.may_break_link,
        interferer=Interferer(**vars(found.interferer)) if found.interferer else None,
        other_interferers=[Interferer(**vars(other)) for other in found.other_interferers],
        packet_loss_pct=found.packet_loss_pct,
        channels=[Channel(**channel._asdict()) for channel in found.channels],
        notes=[*given.notes, *found.notes],
        window_count=found.window_count,
        window_start_s=found.window_start_s,
        sample_rate_hz=given.provenance.get("sample_rate_hz"),
        sample_rate_source=given.provenance.get("sample_rate_source"),
        capture_id=given.capture_id,
    )
    return Draft(
        given.served.version_id,
        _as_stored(given.telemetry) | given.provenance,
        answer,
        label=answer.interference,
        threat=answer.threat,
        margin_db=answer.margin_db,
        capture_id=answer.capture_id,
        new_capture=given.new_capture,
        request_key=given.request_key,
    )


def _as_stored(telemetry: Telemetry) -> Json:
    """A stored receipt is a hash of these, so fields added since then count only where given."""
    fields = enumerate(telemetry._asdict().items())
    return {name: x for i, (name, x) in fields if x is not None or i < FIRST_PACKET_FIELD}


class AssessmentParams(BaseModel):
    version_id: str
    query: AssessmentQuery
    has_upload: bool


def _submit_job(
    ctx: Context, served: Served[LinkModel], query: AssessmentQuery, upload: Upload | None
) -> Job:
    query = query.model_copy(update={"filename": upload and upload.filename})
    params = AssessmentParams(version_id=served.version_id, query=query, has_upload=bool(upload))
    uses = served.version_id, query.capture_id
    return jobs.submit(ctx, assess_link, params, upload=upload, uses=uses, model_name=served.name)


@job_kind("link.assess", AssessmentParams, queue="inference")
def assess_link(work: Work, params: AssessmentParams) -> Finish:
    ctx, query = work.ctx, params.query
    upload = work.as_upload(query.filename) if params.has_upload else None
    served = serving.load(ctx, params.version_id)
    given = _read(ctx, served, query, upload, _open(ctx, query, upload))
    (draft,) = predict([given])
    if isinstance(draft, InputError):
        raise draft
    return predictions.finish_job(work, replace(draft, new_capture=_keep(ctx, given, upload)))
