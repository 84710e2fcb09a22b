"""What a link remembers of the receiver that listens to it."""

from pydantic import BaseModel
from sqlalchemy import RowMapping

from app.core.errors import ConflictError
from app.core.types import Json
from ml.flight.listener import Heard, Listener
from ml.flight.types import Finding

# Of each pair of interferer and threat, so that one that comes and goes cannot fill the disk.
_CAPTURES_AT_ONCE, _CAPTURE_EVERY_S = 20, 300.0
_MOST_REPLACED = 8


class Receiver(BaseModel):
    """Links keep it as JSON, so give new fields a default."""

    stream_id: str = ""
    replaced_ids: list[str] = []
    heard_s: float = 0.0  # by our clock, as is the next
    captures_due_s: dict[str, float] = {}
    listener: Listener = Listener()

    def is_live(self, now_s: float, stale_after_s: float) -> bool:
        return abs(now_s - self.heard_s) <= stale_after_s

    def hear(
        self, stream_id: str, heard: Heard, now_s: float, stale_after_s: float
    ) -> tuple[Finding, bool] | None:
        """A change of interferer or threat, if any, and whether its capture may be kept.

        Only the newest stream counts, or a quiet receiver could hide what another one hears.
        """
        if not self.is_live(now_s, stale_after_s):
            self.listener.shown, self.replaced_ids = None, []
        elif stream_id in self.replaced_ids:
            raise ConflictError(
                "Another receiver has begun to listen for this link. Stop one of them, or give "
                "each a link of its own."
            )
        elif stream_id != self.stream_id:
            self.replaced_ids = [*self.replaced_ids, self.stream_id][-_MOST_REPLACED:]
        if stream_id != self.stream_id:
            self.stream_id, self.listener = stream_id, Listener()
        self.heard_s, before = now_s, self.listener.shown
        shown = self.listener.hear(heard)
        if before and (before.interference, before.threat) == (shown.interference, shown.threat):
            return None
        return shown, self._may_keep_capture(f"{shown.interference} {shown.threat}")

    def _may_keep_capture(self, change: str) -> bool:
        """A token bucket."""
        due_s = max(self.captures_due_s.get(change, 0), self.heard_s) + _CAPTURE_EVERY_S
        if has_room := due_s - self.heard_s <= _CAPTURES_AT_ONCE * _CAPTURE_EVERY_S:
            self.captures_due_s[change] = due_s
        return has_room

    def add_to(self, state: Json, now_s: float, stale_after_s: float) -> Json:
        """The interferer is named even while the link's radio is silent."""
        if not (self.listener.shown and self.is_live(now_s, stale_after_s)):
            return state | {"receiver": "stale"}
        return state | {
            "receiver": "listening",
            "judged_pct": self.listener.judged_pct,
            "interference": state.get("interference") or self.listener.shown.interference,
        }


def shown_state(state: Json, link: RowMapping, now_s: float) -> Json:
    if not (kept := link["state"].get("listening")):
        return state
    return Receiver(**kept).add_to(state, now_s, link["settings"]["stale_after_s"])
