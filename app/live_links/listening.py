"""Judges a receiver's stream block by block, and keeps only the blocks that show a change."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from app.assessments.service import ModelInput, predict
from app.captures import service as captures
from app.core import faults
from app.core.context import Context
from app.core.files.upload import Upload
from app.core.priority import in_thread
from app.history import predictions
from app.history.predictions import Draft
from app.live_links import intake
from app.live_links.live_link import LiveLink
from app.registry import serving
from emigauge.schemas.assessments import Assessment
from emigauge.schemas.common import CaptureQuery
from emigauge.schemas.listening import MAX_BLOCK_SAMPLES, BlockQuery, Judged
from emigauge.schemas.live_links import LinkState
from ml.errors import InputError, LimitError
from ml.flight.listener import Heard
from ml.flight.types import Finding
from ml.link.types import Telemetry
from ml.readers.iq.raw import open_raw
from ml.readers.iq.recording import CaptureFile, as_recording

_RENAMED = "The model answered `{}`. The name comes from the stream's noise level and emitters."
_TOO_MANY = "This change has come so often that its capture was not kept."


class _Block(NamedTuple):
    reading: CaptureQuery
    upload: Upload
    recording: CaptureFile
    draft: Draft[Assessment]
    heard: Heard


async def add_block(ctx: Context, name: str, query: BlockQuery, upload: Upload) -> Judged:
    block = await in_thread(_judge, ctx, name, query, upload)

    def hear(_: Connection, link: LiveLink) -> Judged | tuple[Finding, bool]:
        if change := link.listen(query.stream_id, block.heard):
            return change
        return Judged(state=LinkState(**link.shown_state))

    outcome = await intake.change(ctx, name, hear)
    if isinstance(outcome, Judged):
        return outcome
    prediction_id, notes = None, []
    try:
        prediction_id = await in_thread(_keep, ctx, block, *outcome)
    except Exception as error:  # the warning matters more than its capture
        notes = [f"The capture was not kept. {faults.explain(error).detail}"]

    def announce(_: Connection, link: LiveLink) -> Judged:
        link.show_listening(prediction_id)
        return Judged(state=LinkState(**link.shown_state), prediction_id=prediction_id, notes=notes)

    return await intake.change(ctx, name, announce)


def _judge(ctx: Context, name: str, query: BlockQuery, upload: Upload) -> _Block:
    from ml.flight.band_noise import band_level_db, beside_own_noise

    reading = CaptureQuery(**query.model_dump(include=set(CaptureQuery.model_fields)))
    options = captures.options_of(reading, upload)
    # Always raw: sooner or later, a block of noise begins like some file format.
    recording = as_recording(open_raw(captures.span_of(upload), "", options), options)
    if recording.sample_count > MAX_BLOCK_SAMPLES:
        raise LimitError(f"A block holds up to {MAX_BLOCK_SAMPLES:,} samples. Send less at a time.")
    capture, asked = recording.whole(), intake.query_for(ctx, name, reading)
    given = ModelInput(
        serving.resolve(ctx, asked.model, "link"),
        Telemetry(**asked.model_dump(include=set(Telemetry._fields))),
        capture,
        provenance={
            "link": name,
            "start_sample": query.start_sample,
            "sample_count": recording.sample_count,
            "sample_rate_hz": capture.sample_rate_hz,
            "sample_rate_source": recording.sample_rate_source,
            "datatype": recording.datatype,
        },
        notes=recording.notes,
        request_key=None,
    )
    (draft,) = predict([given])
    if isinstance(draft, InputError):
        raise draft
    answer, rate_hz = draft.answer, capture.sample_rate_hz
    kind = answer.interference
    if kind == "wgn" and answer.interferer and answer.interferer.jsr_db is None:
        kind = beside_own_noise(capture, answer.interferer.bandwidth_hz)
    start_s = query.start_sample / rate_hz
    finding = Finding(start_s, answer.threat, kind, answer.margin_db, answer.may_break_link)
    heard = Heard(finding, recording.sample_count / rate_hz, band_level_db(capture))
    return _Block(reading, upload, recording, draft, heard)


def _keep(ctx: Context, block: _Block, shown: Finding, with_capture: bool) -> str:
    """Stores the block's assessment as the link shows it, and returns its id."""
    answer, new = block.draft.answer, None
    if answer.interference != shown.interference:
        answer.notes.append(_RENAMED.format(answer.interference))
        answer.interference, answer.probabilities = shown.interference, {shown.interference: 1.0}
        answer.interferer = None
    answer.threat = shown.threat
    if with_capture:
        new = captures.prepare(ctx, block.reading, block.upload, block.recording, "assessment")
        answer.capture_id = new.id
    else:
        answer.notes.append(_TOO_MANY)
    draft = replace(block.draft, label=answer.interference, threat=answer.threat)
    return predictions.record(ctx, replace(draft, capture_id=answer.capture_id, new_capture=new)).id
