from functools import partial
from typing import Annotated

from fastapi import Body, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator, Field, TypeAdapter

from app.core.http.direct import direct_route
from app.core.http.guard import admit
from app.core.http.routing import Ctx, Responses, needs, new_router
from app.core.http.uploads import Uploaded
from app.live_links import intake, listening, stream
from app.live_links import service as links
from emigauge.schemas.assessments import Assessment
from emigauge.schemas.common import NAME_PATTERN, CaptureQuery, Page, Paging
from emigauge.schemas.listening import BlockQuery, Judged
from emigauge.schemas.live_links import (
    MAX_BATCH,
    EventFilter,
    Link,
    LinkEvent,
    LinkSample,
    LinkSettings,
    LinkState,
    NewLink,
    Posted,
    SampleFilter,
    StoredSample,
)

router = new_router("/v1/links", "Live links")

LinkName = Annotated[str, Path(description="The link's name.", examples=["survey-1"])]

_Batch = Annotated[list[LinkSample], Field(min_length=1, max_length=MAX_BATCH)]
_OneOrMany = Annotated[
    _Batch,
    BeforeValidator(
        lambda body: [body] if isinstance(body, dict) else body,
        json_schema_input_type=LinkSample | _Batch,
    ),
    Body(),
]
_read_batch = TypeAdapter(_Batch).validate_json
_EVENT_STREAM: Responses = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}
_EventNumber = Annotated[int, Field(ge=0, lt=2**31)]


@router.post("", status_code=201, openapi_extra=needs("predict"))
def register_link(ctx: Ctx, wanted: NewLink) -> Link:
    """Register a link. It is `stale` until its first sample."""
    return links.register(ctx, wanted.name, wanted, replace=False)


@router.put("/{name}", openapi_extra=needs("predict"))
def put_link(
    ctx: Ctx,
    name: Annotated[str, Path(pattern=NAME_PATTERN, examples=["survey-1"])],
    settings: LinkSettings,
) -> Link:
    """Register a link, or replace its settings. Its samples and events stay."""
    return links.register(ctx, name, settings, replace=True)


@router.get("", openapi_extra=needs("read"))
def list_links(ctx: Ctx, paging: Annotated[Paging, Query()]) -> Page[Link]:
    """List links with their states, newest first."""
    return links.find(ctx, paging)


@router.get("/{name}", openapi_extra=needs("read"))
def get_link(ctx: Ctx, name: LinkName) -> Link:
    """Fetch a link's settings and state."""
    return links.get(ctx, name)


@router.get("/{name}/state", openapi_extra=needs("read"))
def get_link_state(ctx: Ctx, name: LinkName) -> LinkState:
    """Fetch a link's threat, cause, margins and trend."""
    return links.get(ctx, name).state


@router.delete("/{name}", status_code=204, openapi_extra=needs("admin"))
def delete_link(ctx: Ctx, name: LinkName) -> None:
    """Delete a link with its samples and events."""
    links.delete(ctx, name)


async def _read_samples(request: Request) -> tuple[str, list[LinkSample]]:
    body = await request.body()
    posted = _read_batch(body) if body[:1] == b"[" else [LinkSample.model_validate_json(body)]
    return request.path_params["name"], posted


async def post_link_samples(request: Request, name: LinkName, posted: _OneOrMany) -> Response:
    """Post one sample, or a list of up to 1,000 in any order.

    The answer is sent once they are stored. Posting the same timed sample again has no effect.
    """
    answer = await intake.add_samples(request.app.state.ctx, name, posted)
    return Response(answer.model_dump_json(), media_type="application/json")


router.add_api_route(
    "/{name}/samples",
    post_link_samples,
    methods=["POST"],
    response_model=Posted,
    openapi_extra=needs("predict"),
    route_class_override=direct_route(_read_samples),
)


@router.get("/{name}/samples", response_model_exclude_unset=True, openapi_extra=needs("read"))
def list_link_samples(
    ctx: Ctx, name: LinkName, wanted: Annotated[SampleFilter, Query()]
) -> list[StoredSample]:
    """List stored samples with their verdicts, oldest first."""
    return links.samples(ctx, name, wanted)


@router.post("/{name}/captures", openapi_extra=needs("predict", upload="required"))
async def post_link_capture(
    ctx: Ctx, name: LinkName, options: Annotated[CaptureQuery, Query()], upload: Uploaded
) -> Assessment:
    """Assess a capture of this link, and put the answer on its timeline.

    It uses the link's model, or else `starter`, with the link's latest telemetry. The answer
    counts towards the link's threat for `stale_after_s`.
    """
    return await intake.add_capture(ctx, name, options, upload)


@router.post("/{name}/blocks", openapi_extra=needs("predict", upload="required"))
async def post_link_block(
    ctx: Ctx, name: LinkName, query: Annotated[BlockQuery, Query()], upload: Uploaded
) -> Judged:
    """Judge the next raw samples of a receiver that listens to this link.

    `emigauge listen` sends 0.1 s at a time. A block is stored only where it changes the interferer
    or the threat. It can warn, but never makes a link `stable`, or a silent radio current.
    """
    return await listening.add_block(ctx, name, query, upload)


@router.get("/{name}/events", openapi_extra=needs("read"))
def list_link_events(
    ctx: Ctx, name: LinkName, wanted: Annotated[EventFilter, Query()]
) -> list[LinkEvent]:
    """List changes of threat and cause, and assessed captures, oldest first."""
    return links.events(ctx, name, wanted)


@router.get(
    "/-/stream", response_class=Response, responses=_EVENT_STREAM, openapi_extra=needs("read")
)
def stream_links(ctx: Ctx, request: Request) -> Response:
    """Follow every link by server-sent events, on one connection.

    `threat`, `cause` and `capture` events hold a `LinkEvent`, from now on. `links` holds a list of
    every `Link`, once a second whether or not any has changed.
    """
    return _stream(ctx, request, stream.Subscriber())


@router.get(
    "/{name}/stream", response_class=Response, responses=_EVENT_STREAM, openapi_extra=needs("read")
)
def stream_link(
    ctx: Ctx,
    request: Request,
    name: LinkName,
    after: Annotated[_EventNumber | None, Query(description="Start after this event.")] = None,
    last_event_id: Annotated[_EventNumber | None, Header(description="Overrides `after`.")] = None,
) -> Response:
    """Follow a link by server-sent events.

    `threat`, `cause` and `capture` events hold a `LinkEvent`, and none is missed after a reconnect
    with `Last-Event-ID`. `state` holds a `LinkState`, at the start and up to once a second.
    """
    start = after if last_event_id is None else last_event_id
    return _stream(ctx, request, stream.LinkSubscriber(links.get(ctx, name), start))


def _stream(ctx: Ctx, request: Request, subscriber: stream.Subscriber) -> Response:
    stream.require_room(ctx)
    events = stream.follow(ctx, subscriber, partial(admit, ctx, request, "read"))
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=headers, media_type="text/event-stream")
