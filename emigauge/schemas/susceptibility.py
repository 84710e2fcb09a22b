from typing import Literal

from emigauge.schemas.common import Schema


class LockLossSweep(Schema):
    run: str
    """The run that the sweep belongs to."""
    interference: str
    """The kind of interferer."""
    offset_hz: float | None
    """Of the interferer from the link's centre frequency. In Hz."""
    bandwidth_hz: float | None
    """Of the interferer. In Hz."""
    lock_loss_level: float
    """In dB of JSR, or in dBm, as `quantity` says."""
    is_lower_bound: bool
    """The sweep ended at this level without losing lock."""


class LockLossCurve(Schema):
    """Medians over the sweeps that lost lock. The three lists have one entry per point."""

    interference: str
    """The kind of interferer."""
    frequency_hz: list[float]
    """The interferer's offset, or its bandwidth. In Hz."""
    lock_loss_level: list[float]
    """In dB of JSR, or in dBm, as `quantity` says."""
    sweep_count: list[int]
    """How many sweeps each point is the median of."""
    offset_range_hz: tuple[float, float] | None
    """For a curve against bandwidth: the least and greatest absolute offset of its sweeps.
    In Hz."""


class Susceptibility(Schema):
    """How strong each kind of interference was when the link lost lock."""

    quantity: Literal["jsr_db", "power_dbm"]
    """What the levels are: JSR, or injected power for a campaign that gives no JSR."""
    sweeps: list[LockLossSweep]
    """Every sweep that has a level, and an offset or a bandwidth. If none, `notes` says why."""
    against_offset: list[LockLossCurve]
    """One curve for each kind of interferer."""
    against_bandwidth: list[LockLossCurve]
    """Up to three curves for each kind that has a bandwidth, from near offsets to far."""
    notes: list[str]
    """What was left out or assumed."""
