"""Relates a sender's clock to ours. Stamps space samples out, and arrival tells how old they are.

A stamp's lag is how far our clock is ahead of it on arrival. That is the skew between the clocks
plus the sample's age, so the least lag stands for the skew, as in NTP's clock filter. The monitor
runs on the stamps plus an offset, which takes up their jumps, so its time only goes forward.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ml.flight.types import STALE_AFTER_S

_UNIX_FROM_S = 1e9  # a smaller stamp counts from some start of the sender's own
_SKEW_S = 60.0  # is taken on trust
_REORDER_S = 2.0  # how far requests overtake each other
_TICK_S = 1e-3
# A backlog catches up, whereas a clock that is off keeps its lag. That proves a step back at once,
# since no delay could undo time. A feed that is held up looks like any other skew, hence the bound.
_JITTER_S = 1.0
_PROVES_STEP_S = 2.5
_PROVES_SKEW_S = 30.0
_MOST_SKEW_S = 600.0


@dataclass
class SenderClock:
    """Links keep it as JSON, so give new fields a default."""

    stamp_s: float | None = None  # of the latest sample that was judged
    received_s: float | None = None  # when that arrived
    is_old: bool = False  # whether it arrived too late to tell the present
    offset_s: float = 0.0
    set_at_s: float = 0.0  # when the stamps last went back, by our clock
    restarted_at_s: float = 0.0  # when they last did so onto a stamp in use, as no late one does
    highest_s: float | None = None  # of all stamps that were judged
    skew_s: float | None = None
    steady_lag_s: float | None = None
    proven_at_s: float | None = None  # when that lag becomes the skew, if it lasts

    def observe(self, stamp_s: float, now_s: float, stale_after_s: float) -> bool:
        """Learn from a request's newest stamp, and tell whether it is old."""
        lag_s, is_unix = now_s - stamp_s, stamp_s >= _UNIX_FROM_S
        back_s = self._back_s(stamp_s)
        has_restarted = self._is_other_kind(stamp_s) or (back_s > _REORDER_S and not is_unix)
        if self.skew_s is None or has_restarted:
            self.skew_s = _SKEW_S if is_unix else lag_s
        elif back_s > _REORDER_S:
            self.skew_s = max(self.skew_s, 0)
        if self.steady_lag_s is None or abs(lag_s - self.steady_lag_s) > _JITTER_S:
            self.steady_lag_s, self.proven_at_s = lag_s, None
            if back_s > _REORDER_S and now_s - (self.received_s or 0) < _SKEW_S:
                self.proven_at_s = now_s + _PROVES_STEP_S
            elif not is_unix or lag_s - max(self.skew_s, 0) < _MOST_SKEW_S:
                self.proven_at_s = now_s + _PROVES_SKEW_S
        if self.proven_at_s is not None and now_s >= self.proven_at_s:
            self.skew_s, self.proven_at_s = lag_s, None
        elif lag_s > -_JITTER_S:  # one stamp in the future must not make later ones old
            self.skew_s = min(self.skew_s, lag_s)
        # A counter may pause, and has no date to check.
        return lag_s - self.skew_s > max(stale_after_s, STALE_AFTER_S if is_unix else _SKEW_S)

    def is_behind(self, stamp_s: float) -> bool:
        return self.stamp_s is not None and stamp_s <= self.stamp_s

    def was_overtaken(self, stamp_s: float) -> bool:
        return self.is_behind(stamp_s) and self._back_s(stamp_s) <= _REORDER_S

    def is_next(self, stamp_s: float) -> bool:
        return 0 < -self._back_s(stamp_s) <= STALE_AFTER_S

    def join(self, stamps_s: Sequence[float], now_s: float, *, is_timed: bool) -> None:
        """Where a request's stamps do not carry on from the last one, arrival places them."""
        first_s, newest_s = stamps_s[0], stamps_s[-1]
        if self.received_s is None:
            return
        if self.stamp_s is None:
            self.offset_s = now_s - newest_s
        elif not is_timed or self.is_behind(first_s) or self._is_other_kind(first_s):
            step_s = max(now_s - self.received_s - (newest_s - first_s), _TICK_S)
            self.offset_s += self.stamp_s + step_s - first_s
            if self._back_s(first_s) > _REORDER_S:
                self.set_at_s = now_s
            self.stamp_s = None

    def insert(self, late_s: Sequence[float], newest_s: float, now_s: float) -> list[float]:
        """The monitor's times for overtaken stamps, as if they came next. The stamps stay put.

        They get the time that has passed, less what the request's newer stamps account for.
        """
        assert self.stamp_s is not None and self.received_s is not None
        passed_s = now_s - self.received_s - max(newest_s - self.stamp_s, 0)
        self.offset_s += max(passed_s, late_s[-1] - late_s[0] + _TICK_S)
        self.received_s += max(passed_s, 0)
        return [self.stamp_s + self.offset_s + stamp_s - late_s[-1] for stamp_s in late_s]

    def advance(self, stamp_s: float, now_s: float, stale_after_s: float) -> float:
        """The monitor's time for the next sample.

        A leap into the future, or back to a clock that was left, is no silence: the monitor would
        forget its warning over it.
        """
        if self.stamp_s is not None and self.received_s is not None:
            has_returned = self.stamp_s < (self.highest_s or 0) < stamp_s
            # Without a date, only a far leap can be told from a gap in a log that is replayed.
            present_s = now_s if stamp_s >= _UNIX_FROM_S else self.read(now_s) + _MOST_SKEW_S
            if has_returned or stamp_s > present_s + _JITTER_S:
                longest_s = max(
                    now_s - self.received_s, min(stale_after_s, STALE_AFTER_S) - _TICK_S
                )
                self.offset_s -= max(stamp_s - self.stamp_s - longest_s, 0)
        self.stamp_s, self.received_s = stamp_s, now_s
        self.highest_s = max(stamp_s, self.highest_s or 0)
        return stamp_s + self.offset_s

    def read(self, now_s: float) -> float:
        """What the sender's clock shows now. Before its first sample, ours stands in."""
        if self.stamp_s is None or self.received_s is None:
            self.received_s = now_s
            return now_s
        return self.stamp_s + max(now_s - self.received_s, 0)

    def _back_s(self, stamp_s: float) -> float:
        return 0 if self.stamp_s is None else self.stamp_s - stamp_s

    def _is_other_kind(self, stamp_s: float) -> bool:
        return ((self.stamp_s or 0) >= _UNIX_FROM_S) != (stamp_s >= _UNIX_FROM_S)
