"""Where samples come from. Nothing here sends, beyond ZeroMQ's handshake and subscription."""

import struct
import time
from collections.abc import Iterator
from functools import partial
from io import RawIOBase

import zmq

from emigauge.client.errors import UsageError

Chunk = bytes | int  # samples, or the number of bytes that the source itself lost

_CHUNK_BYTES = 256 * 1024
# With "Pass Tags", a message starts with a mark, its first item's number and its count of tags.
_TAG_HEADER, _TAG_MARK, _MOST_TAGS = struct.Struct("<3sQQ"), b"\xf0\x5f\x01", 2**16
_QUEUED_MESSAGES = 100
_KEEPALIVE_IDLE_S = 5


def pipe(file: RawIOBase) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK_BYTES) or b"", b"")


def replay(file: RawIOBase, bytes_per_s: float) -> Iterator[bytes]:
    """A recording, at the pace at which it was made."""
    due_s = time.monotonic()
    for chunk in iter(partial(file.read, min(int(bytes_per_s / 20) + 1, _CHUNK_BYTES)), b""):
        due_s += len(chunk) / bytes_per_s
        time.sleep(max(due_s - time.monotonic(), 0))
        yield chunk


def zeromq(address: str, sample_bytes: int, *, push: bool) -> Iterator[Chunk]:
    """From GNU Radio's PUB or PUSH sink, which may start later, or start again."""
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PULL if push else zmq.SUB)
    socket.rcvhwm, socket.ipv6 = _QUEUED_MESSAGES, "[" in address
    # Or a source that lost its power would never be connected to again.
    socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, _KEEPALIVE_IDLE_S
    if not push:
        socket.subscribe(b"")
    try:
        socket.connect(address)
    except zmq.ZMQError as error:
        socket.close()
        raise UsageError(
            f"Cannot connect to {address!r} ({error.strerror}). Give the sink's host and port, "
            "such as tcp://127.0.0.1:5555."
        ) from None
    # A PUB sink's key is a part of its own, before the samples.
    return without_tags((parts[-1] for parts in iter(socket.recv_multipart, None)), sample_bytes)


def without_tags(messages: Iterator[bytes], sample_bytes: int) -> Iterator[Chunk]:
    """Tags state no length, so the samples behind them are counted by the next message's number."""
    tagged, due = b"", None
    for message in messages:
        head = message[: _TAG_HEADER.size].ljust(_TAG_HEADER.size, b"\xff")
        mark, first, tag_count = _TAG_HEADER.unpack(head)
        if mark != _TAG_MARK or tag_count >= _MOST_TAGS:
            yield message
            continue
        if due is not None and (between := (first - due) * sample_bytes) > 0:
            yield tagged[-between:] if between < len(tagged) else between
        rest = message[_TAG_HEADER.size :]
        tagged, due = (rest, first) if tag_count else (b"", first + len(rest) // sample_bytes)
        if not tag_count:
            yield rest
