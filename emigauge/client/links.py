import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import httpx

from emigauge.client.errors import ApiError, UnreachableError
from emigauge.client.http import Calls, path
from emigauge.client.sources import Source
from emigauge.schemas.assessments import Assessment
from emigauge.schemas.live_links import Link, LinkEvent, LinkState, Posted, StoredSample

_RECONNECT_S = 1.0
_SILENCE_S = 12.0  # the service sends something every 5 s


class Links(Calls):
    def create(self, name: str, **settings: Any) -> Link:
        """Like `register`, but refused where the name is taken."""
        return self._http.call(Link, "POST", path("links"), json={"name": name, **settings})

    def register(self, name: str, **settings: Any) -> Link:
        """Register a link or replace its settings: `radio`, `model`, `stale_after_s` and the rest
        of `LinkSettings`."""
        return self._http.call(Link, "PUT", path("links", name), json=settings)

    def get(self, name: str) -> Link:
        return self._http.call(Link, "GET", path("links", name))

    def state(self, name: str) -> LinkState:
        return self._http.call(LinkState, "GET", path("links", name, "state"))

    def post(self, name: str, samples: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Posted:
        """Post one `LinkSample`, timed now unless it has `time_s`, or up to 1,000 timed ones."""
        body = {"time_s": time.time(), **samples} if isinstance(samples, Mapping) else samples
        return self._http.call(Posted, "POST", path("links", name, "samples"), json=body)

    def post_capture(self, name: str, capture: Source, **options: Any) -> Assessment:
        route = path("links", name, "captures")
        return self._http.call(Assessment, "POST", route, params=options, upload=capture)

    def samples(self, name: str, **filters: Any) -> Sequence[StoredSample]:
        """Filters: `after_s`, `current_clock`, `limit`."""
        route = path("links", name, "samples")
        return self._http.call(list[StoredSample], "GET", route, params=filters)

    def events(self, name: str, **filters: Any) -> Sequence[LinkEvent]:
        """Filters: `after`, `limit`."""
        route = path("links", name, "events")
        return self._http.call(list[LinkEvent], "GET", route, params=filters)

    def follow(self, name: str, after: int | None = None) -> Iterator[LinkState]:
        """States, and a `LinkEvent` for each change, without end and across outages.

        While the service is out of reach, the state is `stale`.
        """
        route, has_answered = path("links", name, "stream"), False
        while True:
            try:
                response = self._http.request("GET", route, params={"after": after}, stream=True)
                has_answered = True
                response.request.extensions["timeout"]["read"] = _SILENCE_S
                with closing(response), suppress(httpx.TransportError):
                    for event in _server_sent(response):
                        after = int(event["id"])
                        kind = LinkState if event["event"] == "state" else LinkEvent
                        yield kind.model_validate_json(event["data"])
                yield LinkState()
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
