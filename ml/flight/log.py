"""A flight log in physical units, whatever its format was."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ml.flight.track import Aircraft
from ml.flight.types import Sample

Format = Literal["tlog", "ulog", "dataflash", "edgetx", "table"]
LinkEnd = Literal["aircraft", "ground"]

NO_RADIO = "none"


@dataclass(frozen=True)
class FlightLog:
    """Times are seconds from the first sample. A log of GNSS alone has samples with no readings."""

    format: Format
    radio: str
    samples: list[Sample]
    aircraft: Aircraft = field(default_factory=dict)
    local_end: LinkEnd = "ground"
    end_s: float = 0.0  # of the whole log, which may go on after its last sample
    started_at: datetime | None = None
    notes: list[str] = field(default_factory=list)
