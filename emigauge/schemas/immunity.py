"""What a LiDAR's radiated immunity test measured."""

from typing import Literal

from pydantic import Field

from emigauge.schemas.common import Input, Schema
from emigauge.schemas.records import Effect

Verdict = Literal["pass", "fail", "incomplete"]


class ImmunityQuery(Input):
    """For LiDAR data. An effect is slight from its limit, and a class worse at each multiple."""

    required_v_per_m: float | None = Field(None, gt=0, le=1e7)
    """The field that the LiDAR must withstand. Without it there is no verdict. In V/m."""
    max_error_m: float | None = Field(None, ge=1e-4, le=1000)
    """The limit of the range error, 0.03 by default. In metres."""
    max_lost_pct: float | None = Field(None, ge=0.01, le=100)
    """The limit of the returns lost, 5 by default. In percent."""
    max_ghost_pct: float | None = Field(None, ge=0.01, le=100)
    """The limit of the ghosts, 1 by default. In percent."""


class MeasuredEffect(Schema):
    """Each figure is beyond what the quiet reference shows, and null where it is not known."""

    effect: Effect
    """The worst of the three. It is `unknown` where the step could not be scored: see `note`."""
    over_limit: list[Literal["range_error", "lost_returns", "ghosts"]]
    """Which of them reached their limit."""
    error_m: float | None
    """The median absolute range error. In metres."""
    bias_m: float | None
    """The median range error with its sign. In metres."""
    peak_error_m: float | None
    """What is judged: the worst median by sector or frame, or the 95th percentile. In metres."""
    lost_pct: float | None
    """Of the steady quiet returns. In percent."""
    peak_lost_pct: float | None
    """What is judged: the same in the worst second, or 100 if the LiDAR stopped. In percent."""
    ghost_pct: float | None
    """Returns with no quiet surface nearby, against the number of quiet returns. In percent."""
    peak_ghost_pct: float | None
    """What is judged: the same in the worst second. In percent."""
    blind_deg: float | None
    """The width of the sectors that lost nine returns in ten, which is severe. In degrees."""
    frame_count: int | None
    """The whole turns or messages that were compared."""
    note: str
    """What else happened, such as that the LiDAR was moved or stopped sending."""


class _Sweep(Schema):
    frequency_ghz: float
    """Of the field. In GHz."""
    polarisation: str | None
    """As the log has it, with H and V spelled out."""
    modulation: str | None
    """As the log has it."""


class ImmunityStep(MeasuredEffect, _Sweep):
    field_v_per_m: float
    """The field's strength. In V/m."""
    row: int | None
    """Of the log, as a spreadsheet numbers it."""
    file: str | None
    """The recording."""


class Threshold(_Sweep):
    threshold_v_per_m: float | None
    """The weakest field with an effect. Null where none had one. In V/m."""
    immune_v_per_m: float | None
    """The strongest field up to which every step was negligible. In V/m."""
    verdict: Verdict | None
    """For this frequency, polarisation and modulation alone."""


class Immunity(Schema):
    """What each field did to a LiDAR, as measured. No model takes part."""

    verdict: Verdict | None
    """`fail` if a step up to the required field had an effect. `pass` if none did or went unscored,
    and every frequency has a negligible step at or over it. Null with no required field."""
    required_v_per_m: float | None
    """The field that was asked for. In V/m."""
    limits: dict[str, float]
    """The three limits that were applied."""
    thresholds: list[Threshold]
    """One for each frequency, polarisation and modulation."""
    steps: list[ImmunityStep]
    """In the order of the log, without the quiet rows."""
    conditions: dict[str, str]
    """The recordings, the quiet reference, and each column of the log that holds one value."""
    pictured_row: int | None
    """The worst step under the default limits, which `scene.png` shows."""
    notes: list[str]
    """What was left out or assumed."""
