"""Where RADIO_STATUS comes from. Nothing here can send: that could reach the aircraft."""

import logging
import socket
import time
from collections.abc import Iterator, Mapping
from itertools import repeat

from pymavlink.dialects.v20 import ardupilotmega as mavlink

_FIELDS = ("rssi", "remrssi", "noise", "remnoise", "rxerrors", "txbuf", "fixed")
TICK_S = 1e-4  # keeps apart the times of reports that arrive together
_CHUNK_BYTES = 65535
_RECONNECT_S = 1.0
_TCP_SILENCE_S = 10.0
_OTHER_RADIO_AFTER_S = 5.0
_LEAST_STEP_BACK_S = 3.0  # the service would take a smaller one for requests out of order

Address = tuple[str, int]
RadioReport = tuple[float, Mapping[str, int | None]]  # a time in seconds, and RADIO_STATUS's fields

log = logging.getLogger(__name__)


def listen(address: Address) -> Iterator[RadioReport]:
    """From UDP datagrams."""
    family, address = _resolve(address)
    listener = socket.socket(family, socket.SOCK_DGRAM)
    try:
        listener.bind(address)
    except OSError as error:
        raise OSError(
            f"Cannot listen on {address[0]}:{address[1]} ({error.strerror}). Have the ground "
            "station forward to a port of its own, and name that one."
        ) from None
    return _reports(map(listener.recv, repeat(_CHUNK_BYTES)))


def connect(address: Address) -> Iterator[RadioReport]:
    """From a TCP connection, which is made again whenever it breaks."""
    _resolve(address)  # a mistyped host is refused at the start
    return _reports(_tcp_chunks(address))


def _tcp_chunks(address: Address) -> Iterator[bytes]:
    is_reported = False
    while True:
        try:
            with socket.create_connection(address, _TCP_SILENCE_S) as connection:
                while chunk := connection.recv(_CHUNK_BYTES):
                    is_reported = False
                    yield chunk
        except OSError as error:
            if not is_reported:
                log.warning("No MAVLink from %s:%d (%s). Trying on.", *address, error)
            is_reported = True
        time.sleep(_RECONNECT_S)


def _reports(chunks: Iterator[bytes]) -> Iterator[RadioReport]:
    parser = mavlink.MAVLink(None)
    parser.robust_parsing = True
    followed, last_s = None, 0.0
    for message in (message for chunk in chunks for message in parser.parse_buffer(chunk) or ()):
        kind = message.get_type()
        if kind in ("RADIO_STATUS", "RADIO"):
            # One kind of message from one radio: SiK sends every sample as both kinds.
            origin = kind, message.get_srcSystem(), message.get_srcComponent()
            now_s = time.time()
            if origin == followed or abs(now_s - last_s) > _OTHER_RADIO_AFTER_S:
                is_close = 0 <= last_s - now_s < _LEAST_STEP_BACK_S
                followed, last_s = origin, last_s + TICK_S if is_close else now_s
                status = {name: getattr(message, name) for name in _FIELDS}
                yield last_s, status | {"system_id": origin[1]}


def _resolve(address: Address) -> tuple[socket.AddressFamily, Address]:
    """IPv4 where the name has both, since that is what ground stations use."""
    try:
        family, *_, found = min(socket.getaddrinfo(*address, type=socket.SOCK_DGRAM))
    except socket.gaierror as error:
        raise OSError(f"Cannot find the host {address[0]!r} ({error.strerror}).") from None
    return family, (str(found[0]), int(found[1]))
