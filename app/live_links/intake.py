"""What arrives for live links. One thread per process applies it, many requests to a commit."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import structlog
from sqlalchemy import Connection, bindparam, select
from sqlalchemy.exc import OperationalError

from app.assessments import service as assessments
from app.core import faults
from app.core.batching import Batcher
from app.core.context import Context
from app.core.db import driver, receipts, space
from app.core.errors import EXPECTED_ERRORS, DiskFullError
from app.core.files.upload import Upload
from app.core.http.admission import take_turn
from app.core.ids import new_id
from app.core.priority import in_thread, live_sample_waits, slices
from app.core.types import Json
from app.jobs import service as jobs
from app.live_links import service as links
from app.live_links import tables, watermark
from app.live_links.live_link import NOTES, LiveLink
from app.radios.tables import radios
from app.registry import serving
from app.webhooks import service as webhooks
from emigauge.schemas.assessments import Assessment, AssessmentQuery
from emigauge.schemas.common import CaptureQuery
from emigauge.schemas.jobs import Job
from emigauge.schemas.live_links import LinkSample, LinkSettings, LinkState, Posted, SampleFilter
from emigauge.schemas.names import STARTER
from ml.errors import InputError, LimitError
from ml.flight.types import Finding, Sample
from ml.link.assess import assess_each
from ml.link.types import Telemetry

Result = TypeVar("Result")
_Change = tuple[str, Callable[[Connection, LiveLink], Any]]

_READ = (
    select(tables.links, radios.c.profile)
    .outerjoin(radios, radios.c.name == tables.links.c.radio)
    .where(tables.links.c.name.in_(bindparam("names", expanding=True)))
)
# Locked in order of name, so that two processes cannot deadlock.
_OPEN = _READ.order_by(tables.links.c.name).with_for_update(of=tables.links)
_UPDATE = tables.links.update().where(tables.links.c.id == bindparam("link_id"))
_SILENT = select(tables.links.c.name).where(tables.links.c.stale_at_s < bindparam("now_s"))
# Committing back to back costs more per sample, and starves SQLite's other writers.
_COMMIT_EVERY_S = 0.012
_MAX_BATCHED_SAMPLES = 32  # more would hold up the links that are batched with them
_SAMPLES_PER_S = 10_000  # about as fast as they are judged
_NO_ROOM = (
    "The service's disk is full. The samples were judged but not stored, so keep them and send "
    "them again. Free some space or delete old data."
)
_MODEL_TIMEOUT_S = 2.0  # under the bridge's timeout
_MODEL_READINGS = ("agc", "snr_db", "ber")
_PACKET_READINGS = ("quality_pct", "rssi_dbm", "noise_dbm")

log = structlog.get_logger()


@dataclass(frozen=True)
class NeedsModel:
    """The samples were not taken: the link has a model, which must not run under its lock."""

    settings: LinkSettings
    samples: list[Sample]


def _apply(ctx: Context, changes: list[_Change]) -> list[Any]:
    try:
        return _apply_locked(ctx, changes, has_room=space.has_room_for_samples(ctx))
    except OperationalError as error:
        if not isinstance(faults.explain(error), DiskFullError):
            raise
    return _apply_locked(ctx, changes, has_room=False)


def _apply_locked(ctx: Context, changes: list[_Change], *, has_room: bool) -> list[Any]:
    results: list[Any] = []
    with ctx.db.write() as connection:
        rows = connection.execute(_OPEN, {"names": list({name for name, _ in changes})}).all()
        now_s, delay_s = time.time(), watermark.own_delay_s(ctx)
        opened = {row.name: LiveLink(row, now_s, delay_s, has_room=has_room) for row in rows}
        for name, change in changes:
            try:
                results.append(
                    change(connection, opened[name]) if name in opened else links.missing(name)
                )
            except EXPECTED_ERRORS as refusal:
                results.append(refusal)
        _save(connection, list(opened.values()), now_s)
    return results


def _apply_apart(ctx: Context, name: str, change: Callable[[Connection, LiveLink], Any]) -> Any:
    """Judges a backlog outside the lock, and writes it if the link has not moved on meanwhile."""
    if space.has_room_for_samples(ctx):
        with ctx.db.read() as connection:
            if (row := connection.execute(_READ, {"names": [name]}).first()) is None:
                raise links.missing(name)
            now_s = time.time()
            link = LiveLink(row, now_s, watermark.own_delay_s(ctx), has_room=True)
            link.give_way = slices()
            result = change(connection, link)
        with ctx.db.write() as connection:
            if connection.execute(_OPEN, {"names": [name]}).first() == row:
                _save(connection, [link], now_s)
                return result
    return _writer.run_alone(ctx, (name, change))


def _save(connection: Connection, opened: list[LiveLink], now_s: float) -> None:
    if opened:
        connection.execute(_UPDATE, [link.row for link in opened])
    samples = [row for link in opened for row in link.samples.values()]
    driver.insert(connection, tables.link_samples, samples, if_new=True)
    if events := [(link.id, event) for link in opened for event in link.events]:
        connection.execute(
            tables.link_events.insert().values(received_s=now_s),
            [{"link_id": id, "number": event["number"], "event": event} for id, event in events],
        )
        changed = [event for _, event in events if event["kind"] == "threat"]
        webhooks.announce(connection, "link.threat_changed", changed)


_writer = Batcher(_apply, min_interval_s=_COMMIT_EVERY_S)


async def change(ctx: Context, name: str, how: Callable[[Connection, LiveLink], Result]) -> Result:
    """Runs `how` under the link's lock, and answers once its effect is durable."""
    with live_sample_waits():
        return await asyncio.wrap_future(_writer.submit(ctx, (name, how)))


def _add_once(
    connection: Connection,
    link: LiveLink,
    posted: Sequence[LinkSample],
    findings: Sequence[Finding | None],
    key: str | None,
) -> Posted:
    """A repeat of a sample without a time can only be told by its request's key."""
    if not link.has_room:
        link.add_samples(connection, posted, findings)
        link.samples.clear()
        raise DiskFullError(_NO_ROOM)
    if key and posted[0].time_s is None:
        link.read(posted)  # a refusal must leave no receipt
        if receipts.earlier(connection, new_id(), [link.id, posted[0].model_dump()], key):
            return Posted(repeated=1, state=LinkState(**link.state), notes=[NOTES["repeated"]])
    return link.add_samples(connection, posted, findings)


def _add_unless_model(
    connection: Connection, link: LiveLink, posted: Sequence[LinkSample], key: str | None
) -> Posted | NeedsModel:
    if link.settings.model:
        return NeedsModel(link.settings, link.read(posted))
    return _add_once(connection, link, posted, (), key)


def offer(ctx: Context, name: str, posted: Sequence[LinkSample]) -> Future[Posted | NeedsModel]:
    """Never blocks. It resolves once the samples are durable, or are found to need a model."""
    return _writer.submit(ctx, (name, partial(_add_unless_model, posted=posted, key=None)))


async def add_samples(ctx: Context, name: str, posted: Sequence[LinkSample]) -> Posted:
    """Answers once they are durable."""

    async def apply(add: Callable[..., Any], **more: Any) -> Any:
        how = partial(add, posted=posted, key=receipts.request_key.get(), **more)
        if len(posted) <= _MAX_BATCHED_SAMPLES:
            return await change(ctx, name, how)
        await take_turn(len(posted) / _SAMPLES_PER_S)
        return await in_thread(_apply_apart, ctx, name, how)

    need = await apply(_add_unless_model)
    if isinstance(need, Posted):
        return need
    # A model that is gone, fails, hangs or needs a capture leaves the link to the monitor.
    findings: Sequence[Finding | None] = ()
    try:
        async with asyncio.timeout(_MODEL_TIMEOUT_S):
            findings, refusals = await asyncio.to_thread(_assess, ctx, need)
    except TimeoutError:
        refusals = {f"It gave no answer within {_MODEL_TIMEOUT_S:g} s."}
    except Exception as error:
        if not isinstance(error, EXPECTED_ERRORS):
            log.exception("a link's model failed", link=name)
        refusals = {faults.explain(error).detail}
    answer: Posted = await apply(_add_once, findings=findings)
    answer.notes += [f"The model was not used. {why}" for why in sorted(refusals)]
    return answer


def _assess(ctx: Context, need: NeedsModel) -> tuple[list[Finding | None], set[str]]:
    findings: list[Finding | None] = [None] * len(need.samples)
    model = serving.resolve(ctx, need.settings.model or "", "link").model
    # With any other model, the radio's own profile judges these.
    names = _MODEL_READINGS + (_PACKET_READINGS if model.calibration.link == "packets" else ())
    asked = {
        i: Telemetry(**readings, **_about_link(need.settings))
        for i, sample in enumerate(need.samples)
        if not sample.lost and (readings := _readings(sample, names))
    }
    refusals = set()
    for i, found in zip(
        asked, assess_each(model, [None] * len(asked), asked.values()), strict=True
    ):
        if isinstance(found, InputError):
            refusals.add(found.detail)
        else:
            time_s = need.samples[i].time_s
            findings[i] = Finding(time_s, found.threat, found.interference, found.margin_db)
    return findings, refusals


def _about_link(settings: LinkSettings) -> Json:
    return settings.model_dump(include=set(Telemetry._fields))


def _readings(sample: Sample | LinkSample, names: Sequence[str]) -> Json:
    return {name: value for name in names if (value := getattr(sample, name)) is not None}


async def add_capture(ctx: Context, name: str, options: CaptureQuery, upload: Upload) -> Assessment:
    """Assess a capture with the link's model and latest telemetry, and put it on the timeline."""
    query = await in_thread(query_for, ctx, name, options)
    answer = await assessments.assess(ctx, query, upload)
    if isinstance(answer, Job):
        await in_thread(jobs.cancel, ctx, answer.id)
        raise LimitError("The capture is too long to assess while the link is live. Send less.")

    def add(connection: Connection, link: LiveLink) -> None:
        # A request that was sent again has got its first prediction back.
        if not receipts.earlier(connection, new_id(), [], f"{link.id} {answer.id}"):
            link.add_capture(answer)

    await change(ctx, name, add)
    return answer


def query_for(ctx: Context, name: str, options: CaptureQuery) -> AssessmentQuery:
    link = links.get(ctx, name)
    asked = options.model_dump() | _about_link(link.settings)
    for latest in links.samples(ctx, name, SampleFilter(limit=1, current_clock=True)):
        age_s = (link.state.time_s or 0) - latest.time_s
        if link.state.threat != "stale" and age_s < link.settings.stale_after_s:
            asked |= _readings(latest.sample, _MODEL_READINGS + _PACKET_READINGS)
    return AssessmentQuery(**asked, model=link.settings.model or STARTER)


def record_silence(ctx: Context) -> None:
    """Opening a link is what notices that it has gone stale."""
    heard_s = time.time() - watermark.delay_s(ctx)
    with ctx.db.read() as connection:
        names = connection.scalars(_SILENT.limit(500), {"now_s": heard_s}).all()
    if names:
        _apply(ctx, [(name, lambda *_: None) for name in names])
