"""The samples between a source and the service. When there are too many, the oldest go."""

import threading
import time

from emigauge.schemas.listening import MAX_BLOCK_SAMPLES

_BLOCK_S = 0.1
_LEAST_SAMPLES = 8192  # two of a model's windows
_MOST_BLOCKS = 5
_PAUSE_S = 0.25  # after which less than a block is taken
_LEAD_S = 1.0  # the most by which a source counts as ahead of real time
_JITTER_S = 0.02
_CATCH_UP = 1.1


class Backlog:
    """Positions count bytes from the start of the stream."""

    def __init__(self, sample_bytes: int, sample_rate_hz: float) -> None:
        samples = min(max(round(_BLOCK_S * sample_rate_hz), _LEAST_SAMPLES), MAX_BLOCK_SAMPLES // 2)
        self._sample_bytes, self._bytes_per_s = sample_bytes, sample_bytes * sample_rate_hz
        self._block, self._least = samples * sample_bytes, _LEAST_SAMPLES * sample_bytes
        self._held = bytearray()
        self._changed = threading.Condition()
        self._due_s = self._arrived_s = time.monotonic()
        self._has_ended = False
        self.has_dropped = False
        self.position = 0  # of the first byte held
        self.may_drop = threading.Event()  # until then the source waits, as while a model loads

    def put(self, chunk: bytes) -> None:
        """A source that runs ahead of real time is a recording, so it waits for room instead."""
        most = _MOST_BLOCKS * self._block
        if len(self._held) >= most and not self.may_drop.is_set():
            self.may_drop.wait()
            self._due_s = time.monotonic() + _LEAD_S
        now_s = time.monotonic()
        self._due_s += len(chunk) / self._bytes_per_s / _CATCH_UP
        self._due_s = min(max(self._due_s, now_s - _JITTER_S), now_s + _LEAD_S)
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._held) < most, self._due_s - now_s):
                self._remove(min(len(chunk), len(self._held)))
                self.has_dropped = True
            self._held += chunk
            self._arrived_s = time.monotonic()
            if len(self._held) >= self._block:
                self._changed.notify_all()

    def skip(self, lost_bytes: int) -> None:
        """What came before a gap goes too, since a splice would look like a burst."""
        with self._changed:
            self._remove(len(self._held))
            self.position += lost_bytes
            self.has_dropped = True

    def end(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def take(self) -> tuple[int, bytes] | None:
        """The next block with its position, or None after the last."""
        with self._changed:
            while len(self._held) < self._block and not self._has_ended:
                has_paused = time.monotonic() - self._arrived_s > _PAUSE_S
                if has_paused and len(self._held) >= self._least:
                    break
                self._changed.wait(_PAUSE_S)
            if self._has_ended and len(self._held) < (self._least if self.position else 1):
                return None
            is_last = self._has_ended and len(self._held) < self._block + self._least
            self._changed.notify_all()
            position = self.position
            block = self._remove(len(self._held) if is_last else min(len(self._held), self._block))
            return (position, bytes(block)) if block else None

    @property
    def received(self) -> int:
        return self.position + len(self._held)

    def _remove(self, count: int) -> bytearray:
        count -= count % self._sample_bytes
        removed = self._held[:count]
        del self._held[:count]
        self.position += count
        return removed
