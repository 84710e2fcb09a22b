"""Posts a source's reports, and keeps them through an outage of the service."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from emigauge.bridge.alarm import Alarm
from emigauge.bridge.sources import RadioReport
from emigauge.client import ApiError, Client
from emigauge.schemas.live_links import MAX_BATCH, Link, LinkSettings, LinkState

MAX_BACKLOG = 200_000  # over five hours at ten reports a second

_IDLE_S = 0.5
_RETRY_S = 1.0


class Relay:
    """Give it a client with a short timeout and no retries: it has its own."""

    def __init__(self, client: Client, link: str, radio: str | None = None) -> None:
        self._client, self._link, self._radio = client, link, radio
        self._alarm = Alarm()
        self._backlog: deque[RadioReport] = deque(maxlen=MAX_BACKLOG)
        self._batch: list[dict[str, Any]] = []
        self._unstored: deque[dict[str, Any]] = deque(maxlen=MAX_BACKLOG)
        self._has_room = True
        self._arrived = threading.Event()
        self._has_ended = False
        self._fault: Exception | None = None
        self._is_registered = False
        self._settings: dict[str, Any] = {}

    def run(self, reports: Iterator[RadioReport], *, is_replay: bool) -> None:
        """Returns when the source has ended and the service has all that it gave.

        A refusal ends it only at the start, or in a replay. Later a pilot may be relying on it.
        """
        threading.Thread(target=self._listen, args=[reports], name="source", daemon=True).start()
        may_end = True
        while not self._has_ended or self._backlog or self._batch or self._unstored:
            self._arrived.clear()
            try:
                state = self._exchange()
            except Exception as error:
                was_registered, self._is_registered = self._is_registered, False
                if was_registered and getattr(error, "status", None) == 404:
                    continue
                if may_end and is_refusal(error):
                    raise
                self._alarm.show_outage(error)
                time.sleep(_RETRY_S)
            else:
                # While a backlog is being sent, the state is still that of the past.
                if len(self._backlog) < MAX_BATCH:
                    self._alarm.show(state)
                if not (self._backlog or self._has_ended):
                    self._arrived.wait(_IDLE_S)
            may_end = is_replay
        if self._fault:
            raise self._fault

    def _listen(self, reports: Iterator[RadioReport]) -> None:
        try:
            for report in reports:
                self._backlog.append(report)
                self._arrived.set()
        except Exception as error:
            self._fault = error
        self._has_ended = True
        self._arrived.set()

    def _exchange(self) -> LinkState:
        if not self._is_registered:
            self._register()
        while self._backlog and len(self._batch) < MAX_BATCH:
            time_s, status = self._backlog.popleft()
            self._batch.append({"time_s": time_s, "radio_status": status})
        # Beside newer samples, those that were judged already are only stored.
        while self._unstored and len(self._batch) < MAX_BATCH and self._may_resend():
            self._batch.append(self._unstored.popleft())
        if not self._batch:
            return self._look().state
        try:
            posted = self._client.links.post(self._link, self._batch)
        except ApiError as error:
            if error.status != 507 or self._has_ended:
                raise
            # A full service still judges samples, so newer ones must not wait behind these.
            self._unstored.extend(self._batch)
            self._batch, self._has_room = [], False
            self._alarm.note(str(error))
            return self._look().state
        self._batch, self._has_room = [], True
        self._alarm.note(*posted.notes)
        return posted.state

    def _look(self) -> Link:
        link = self._client.links.get(self._link)
        self._settings = link.settings.model_dump()
        return link

    def _may_resend(self) -> bool:
        return self._has_ended or (self._has_room and bool(self._batch))

    def _register(self) -> None:
        """A link keeps its settings, even if it is deleted meanwhile, except for a named radio."""
        links, name = self._client.links, self._link
        radio: dict[str, Any] = {"radio": self._radio} if self._radio else {}
        try:
            link = self._look()
        except ApiError as error:
            if error.status != 404:
                raise
            link = links.register(name, **radio)
        wanted = self._settings | radio
        # The model goes last, so that a fault of its own costs no other setting.
        for settings in (wanted | {"model": link.settings.model}, wanted):
            if LinkSettings(**settings) != link.settings:
                try:
                    link = links.register(name, **settings)
                except ApiError as error:
                    self._alarm.note(f"The link is monitored with the settings it has. {error}")
        self._is_registered = True


def is_refusal(error: Exception) -> bool:
    return isinstance(error, ApiError) and error.status < 500 and error.status not in (408, 429)
