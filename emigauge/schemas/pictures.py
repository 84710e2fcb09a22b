from typing import Literal

from pydantic import Field

from emigauge.schemas.common import Input

View = Literal["spectrogram", "constellation", "spectrum"]

MOST_PICTURED = 2**18


class PictureQuery(Input):
    start_s: float | None = Field(None, ge=0, le=1e9)
    """Where in the capture to start, in seconds. By default, at the window that led the answer."""
    sample_count: int | None = Field(None, ge=256, le=MOST_PICTURED)
    """How many samples to show at most. By default 4,096, and for a packet link the most."""
