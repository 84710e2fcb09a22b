"""Turns the assessed blocks of a receiver's stream into one finding that holds still.

The link's model judges each block by itself. This adds what only the stream can tell: whether noise
across the band is the receiver's own, and whether a finding is a change or a flicker.
"""

from dataclasses import dataclass, replace
from math import exp
from typing import NamedTuple

from ml.flight.types import Finding
from ml.link.policy import SEVERITY
from ml.link.types import CLEAN

HOLD_S = 2.0
_NEW_NAME_BLOCKS = 3
_SHARE_SPAN_S = 10.0
_NOISE_RISE_DB = 6.0
_SETTLING_S = 0.3  # in which a receiver's first samples may be zeros, or its gain may move
_QUIET_FALL_DB_PER_S = 1.0  # so that a dropout is not taken for the quiet level


class Heard(NamedTuple):
    """One block. Times count from the start of the stream, with the samples that were dropped."""

    finding: Finding
    duration_s: float
    level_db: float | None  # of most of the band, between bursts. None for digital silence


@dataclass
class Listener:
    """Live links keep it as JSON, so give new fields a default."""

    shown: Finding | None = None
    position_s: float = 0.0
    offered_s: float = 0.0  # lately, as is the next
    judged_s: float = 0.0
    quiet_db: float | None = None
    interfered_s: float = 0.0  # when any interferer was last heard
    rival: str = CLEAN  # that interferer, and in how many blocks running it was named
    rival_blocks: int = 0

    @property
    def judged_pct(self) -> float:
        return round(min(100 * self.judged_s / self.offered_s, 100), 1)

    def hear(self, heard: Heard) -> Finding:
        """The finding that stands after this block, which may arrive a little out of order."""
        advance_s = max(heard.finding.time_s + heard.duration_s - self.position_s, 0)
        kept = exp(-advance_s / _SHARE_SPAN_S)
        self.position_s += advance_s
        self.offered_s = kept * self.offered_s + advance_s
        self.judged_s = kept * self.judged_s + heard.duration_s

        found = replace(heard.finding, time_s=self.position_s)
        if self._noise_rise_db(heard) >= _NOISE_RISE_DB and found.may_break_link:
            # Noise that buries the link looks like an idle band, but for its level.
            found = replace(found, interference="wgn") if found.interference == CLEAN else found
        if found.threat == "stable":  # only the link's own radio can vouch for it
            found = replace(found, threat="unknown")
        if found.interference != CLEAN:
            self.rival_blocks = 1 + self.rival_blocks * (found.interference == self.rival)
            self.rival, self.interfered_s = found.interference, self.position_s
        if self.shown is None or self._displaces(found, self.shown):
            self.shown = found
        return self.shown

    def _noise_rise_db(self, heard: Heard) -> float:
        if heard.level_db is None:
            return 0.0
        if self.quiet_db is None or heard.finding.time_s < _SETTLING_S:
            self.quiet_db = heard.level_db
        lowest_db = self.quiet_db - _QUIET_FALL_DB_PER_S * heard.duration_s
        self.quiet_db = min(self.quiet_db, max(heard.level_db, lowest_db))
        return heard.level_db - self.quiet_db

    def _displaces(self, found: Finding, shown: Finding) -> bool:
        """Worse news counts at once, another name once it recurs, and better news once it lasts."""
        if _gravity(found) > _gravity(shown):
            return True
        if _gravity(found) == _gravity(shown) and (
            found.interference == shown.interference or self.rival_blocks >= _NEW_NAME_BLOCKS
        ):
            return True
        since_s = max(shown.time_s, self.interfered_s * (found.interference == CLEAN))
        return found.time_s - since_s >= HOLD_S


def _gravity(found: Finding) -> tuple[int, bool, bool]:
    return SEVERITY[found.threat], found.interference != CLEAN, found.may_break_link
