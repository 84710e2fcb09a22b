"""Where RADIO_STATUS comes from. Nothing here can send: that could reach the aircraft."""

import logging
import random
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pymavlink.dialects.v20 import ardupilotmega as mavlink

_FIELDS = ("rssi", "remrssi", "noise", "remnoise", "rxerrors", "txbuf", "fixed")
_TICK_S = 1e-4  # keeps apart the times of reports that arrive together
_LONGEST_PAUSE_S = 600.0  # a longer one is a clock that was set, or the next flight
_RECONNECT_S = 1.0
_TCP_SILENCE_S = 10.0
_OTHER_RADIO_AFTER_S = 5.0

Address = tuple[str, int]

log = logging.getLogger(__name__)


class Report(NamedTuple):
    time_s: float
    status: Mapping[str, int | None]


class Source(Protocol):
    def reports(self) -> Iterator[Report]: ...


@dataclass
class Replay:
    """A log's reports, `speed` times as fast as they were recorded.

    Their times count from the replay's start and keep the log's spacing. Dates would run into the
    future.
    """

    recorded: Sequence[Report]
    speed: float = 1.0

    def reports(self) -> Iterator[Report]:
        began_s, before_s = time.monotonic(), self.recorded[0].time_s
        start_s = random.random()  # or a second replay would be dropped as a repeat of the first
        elapsed_s = last_s = 0.0
        for time_s, status in self.recorded:
            step_s, before_s = time_s - before_s, time_s
            elapsed_s += step_s if -1 < step_s < _LONGEST_PAUSE_S else 1
            time.sleep(max(began_s + elapsed_s / self.speed - time.monotonic(), 0))
            # Times that fell behind the clock would count as old.
            last_s = max(start_s + elapsed_s / min(self.speed, 1), last_s + _TICK_S)
            yield Report(last_s, status)


class _Stream:
    def _chunks(self) -> Iterator[bytes]:
        raise NotImplementedError

    def _messages(self) -> Iterator[Any]:
        parser = mavlink.MAVLink(None)
        parser.robust_parsing = True
        for chunk in self._chunks():
            yield from parser.parse_buffer(chunk) or ()

    def reports(self) -> Iterator[Report]:
        followed, last_s = None, 0.0
        for message in self._messages():
            kind = message.get_type()
            if kind in ("RADIO_STATUS", "RADIO"):
                # One kind of message from one radio: SiK sends every sample as both kinds.
                origin = kind, message.get_srcSystem(), message.get_srcComponent()
                now_s = time.time()
                if origin == followed or abs(now_s - last_s) > _OTHER_RADIO_AFTER_S:
                    is_close = 0 <= last_s - now_s < 1
                    followed, last_s = origin, last_s + _TICK_S if is_close else now_s
                    status = {name: getattr(message, name) for name in _FIELDS}
                    yield Report(last_s, status | {"system_id": origin[1]})


class UdpSource(_Stream):
    def __init__(self, address: Address) -> None:
        family, address = _resolve(address)
        listener = socket.socket(family, socket.SOCK_DGRAM)
        try:
            listener.bind(address)
        except OSError as error:
            raise OSError(
                f"Cannot listen on {address[0]}:{address[1]} ({error.strerror}). Have the ground "
                "station forward to a port of its own, and name that one."
            ) from None
        self._receive = listener.recv

    def _chunks(self) -> Iterator[bytes]:
        while True:
            yield self._receive(65535)


class TcpSource(_Stream):
    def __init__(self, address: Address) -> None:
        _resolve(address)  # a mistyped host is refused at the start
        self._address = address

    def _chunks(self) -> Iterator[bytes]:
        is_reported = False
        while True:
            try:
                with socket.create_connection(self._address, _TCP_SILENCE_S) as connection:
                    while chunk := connection.recv(65535):
                        is_reported = False
                        yield chunk
            except OSError as error:
                if not is_reported:
                    log.warning("No MAVLink from %s:%d (%s). Trying on.", *self._address, error)
                is_reported = True
            time.sleep(_RECONNECT_S)


def _resolve(address: Address) -> tuple[socket.AddressFamily, Address]:
    """IPv4 where the name has both, since that is what ground stations use."""
    try:
        family, *_, found = min(socket.getaddrinfo(*address, type=socket.SOCK_DGRAM))
    except socket.gaierror as error:
        raise OSError(f"Cannot find the host {address[0]!r} ({error.strerror}).") from None
    return family, (str(found[0]), int(found[1]))
