from pydantic import Field

from emigauge.schemas.common import Id, SamplesQuery, Schema, Text
from emigauge.schemas.live_links import LinkState

MAX_BLOCK_SAMPLES = 2**22


class BlockQuery(SamplesQuery):
    datatype: Text = Field(examples=["cf32_le"])
    """The SigMF datatype of the samples, such as `cu8`."""
    sample_rate_hz: float = Field(gt=0, le=1e12, examples=[20e6])
    """In samples per second."""
    stream_id: Id = Field(examples=["rtl-sdr-1"])
    """The same for all blocks of one run of a receiver, and new for each run."""
    start_sample: int = Field(ge=0, le=2**53, examples=[0])
    """How many samples came before this block in its stream, with those that were dropped."""


class Judged(Schema):
    state: LinkState
    prediction_id: str | None = None
    """The stored assessment, where this block changed the interferer or the threat."""
    notes: list[str] = []
    """Why its capture was not kept."""
