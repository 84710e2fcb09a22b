import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, Unpack

import httpx

from emigauge.client.errors import ApiError, UnreachableError
from emigauge.client.http import Calls, Params, adapter, path
from emigauge.client.sources import Source
from emigauge.options import LinkOptions, RecordingOptions, SampleOptions
from emigauge.schemas.assessments import Assessment
from emigauge.schemas.listening import Judged
from emigauge.schemas.live_links import Link, LinkEvent, LinkState, Posted, StoredSample

_RECONNECT_S = 1.0
_SILENCE_S = 12.0  # the service sends something every 5 s


class LiveLinkCalls(Calls):
    def create(self, name: str, **settings: Unpack[LinkOptions]) -> Link:
        """Like `register`, but refused where the name is taken."""
        return self._http.call(Link, "POST", path("links"), json={"name": name, **settings})

    def register(self, name: str, **settings: Unpack[LinkOptions]) -> Link:
        """Register a link or replace its settings."""
        return self._http.call(Link, "PUT", path("links", name), json=settings)

    def get(self, name: str) -> Link:
        return self._http.call(Link, "GET", path("links", name))

    def state(self, name: str) -> LinkState:
        return self._http.call(LinkState, "GET", path("links", name, "state"))

    def post(self, name: str, samples: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Posted:
        """Post one `LinkSample`, timed now unless it has `time_s`, or up to 1,000 timed ones."""
        body = {"time_s": time.time(), **samples} if isinstance(samples, Mapping) else samples
        return self._http.call(Posted, "POST", path("links", name, "samples"), json=body)

    def post_capture(
        self, name: str, capture: Source, **options: Unpack[RecordingOptions]
    ) -> Assessment:
        route = path("links", name, "captures")
        return self._http.call(Assessment, "POST", route, params=options, upload=capture)

    def post_block(
        self,
        name: str,
        block: Source,
        stream_id: str,
        start_sample: int,
        **options: Unpack[SampleOptions],
    ) -> Judged:
        """The next raw samples of a receiver's stream. They are kept only if they show a change."""
        route = path("links", name, "blocks")
        query = {"stream_id": stream_id, "start_sample": start_sample, **options}
        return self._http.call(Judged, "POST", route, params=query, upload=block)

    def samples(
        self,
        name: str,
        *,
        after_s: float | None = None,
        current_clock: bool = False,
        limit: int | None = None,
    ) -> Sequence[StoredSample]:
        route = path("links", name, "samples")
        filters = {"after_s": after_s, "current_clock": current_clock, "limit": limit}
        return self._http.call(list[StoredSample], "GET", route, params=filters)

    def events(
        self, name: str, *, after: int | None = None, limit: int | None = None
    ) -> Sequence[LinkEvent]:
        route, filters = path("links", name, "events"), {"after": after, "limit": limit}
        return self._http.call(list[LinkEvent], "GET", route, params=filters)

    def follow(self, name: str, after: int | None = None) -> Iterator[LinkState]:
        """States, and a `LinkEvent` for each change, without end and across outages.

        While the service is out of reach, the state is `stale`.
        """
        resume = {"after": after}
        for event in self._stream(path("links", name, "stream"), resume):
            if event is None:
                yield LinkState()
            else:
                resume["after"] = int(event["id"])
                kind = LinkState if event["event"] == "state" else LinkEvent
                yield kind.model_validate_json(event["data"])

    def follow_all(self) -> Iterator[tuple[str, LinkState]]:
        """Like `follow`, with each link's name. Events during an outage are not made up for."""
        links: Sequence[Link] = ()
        for event in self._stream(path("links", "-", "stream"), {}):
            if event is None or event["event"] == "links":
                links = adapter(list[Link]).validate_json(event["data"]) if event else links
                yield from ((link.name, link.state if event else LinkState()) for link in links)
            else:
                change = LinkEvent.model_validate_json(event["data"])
                yield change.link, change

    def _stream(self, route: str, params: Params) -> Iterator[dict[str, str] | None]:
        """Server-sent events, and None each time that the connection breaks."""
        has_answered = False
        while True:
            try:
                response = self._http.request(
                    "GET", route, params=params, stream=True, silence_s=_SILENCE_S
                )
                has_answered = True
                with closing(response), suppress(httpx.TransportError):
                    yield from _server_sent(response)
                yield None
            except (ApiError, UnreachableError) as error:
                if not has_answered or getattr(error, "status", 500) < 500:
                    raise
            time.sleep(_RECONNECT_S)

    def list(self) -> Iterator[Link]:
        return self._http.pages(Link, path("links"), {})

    def delete(self, name: str) -> None:
        self._http.request("DELETE", path("links", name))


def _server_sent(response: httpx.Response) -> Iterator[dict[str, str]]:
    event: dict[str, str] = {}
    for line in response.iter_lines():
        if line:
            field, _, value = line.partition(": ")
            event[field] = value
        else:
            if "data" in event:
                yield event
            event = {}
