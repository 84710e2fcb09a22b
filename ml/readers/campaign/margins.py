"""The margin of each row: as given, or from the level at which its sweep lost lock."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.errors import InputError
from ml.readers.campaign.columns import in_dbm
from ml.readers.table import Records
from ml.readers.table.units import key

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_AGREEMENT_DB = 0.51  # a margin rounded to a whole dB still agrees with its powers
_MAX_LEVELS = 12
_POWERS = ("power_dbm", "lock_loss_power_dbm", "max_power_dbm")
_PAIRS = (("power_dbm", "lock_loss_power_dbm"), ("jsr_db", "lock_loss_jsr_db"))


def has_margins(records: Records) -> bool:
    return "margin_db" in records or any(
        level in records and (loss in records or "lock_lost" in records) for level, loss in _PAIRS
    )


def read_margins(records: Records, jammed: Mask, sweeps: NDArray[np.int64]) -> tuple[Floats, Mask]:
    """Margins in dB, NaN where there is none, and which of them are only lower bounds."""
    given = np.where(jammed, records.numbers("margin_db"), np.nan)
    _refuse_reversed(records, given)
    _check_power_units(records)
    margin_db, bound = np.full(len(records), np.nan), np.zeros(len(records), bool)
    for level, loss in reversed(_PAIRS):
        if level in records:
            derived, open_ended = _derive(records, level, loss, jammed, sweeps, np.isinf(given))
            better = ~np.isnan(derived) & (~open_ended | bound | np.isnan(margin_db))
            margin_db[better], bound[better] = derived[better], open_ended[better]

    stated = np.isfinite(given)
    stated_bound = records.bounded.get("margin_db", False) & stated
    records.reject(
        stated & ~stated_bound & ~bound & (np.abs(given - margin_db) > _AGREEMENT_DB),
        "the margin is not the lock-loss level minus the injected level: correct one of them",
    )
    if derived_count := int((~stated & ~np.isnan(margin_db)).sum()):
        records.notes.append(
            f"The margin of {derived_count:,} rows is the lock-loss level minus the injected level."
        )
    # Where a sweep is marked as never losing lock, a number beside it is how far it was pushed.
    bound = np.where(stated, stated_bound | (bound & _marked_never(records, sweeps)), bound)
    margin_db = np.where(stated, given, margin_db)
    bound = (bound | (records.numbers("margin_is_lower_bound") == 1)) & ~np.isnan(margin_db)

    for where, what in (
        (bound, "belong to sweeps that never lost lock, so their margin is a lower bound"),
        (jammed & np.isnan(margin_db) & records.good, "have no margin, and teach the type only"),
        (
            ~jammed & np.isfinite(records.numbers("margin_db")) & records.good,
            "have no interference, so their margin was left out",
        ),
    ):
        if where.any():
            records.notes.append(f"{records.name_rows(where)} {what}.")
    return margin_db, bound


def count_levels(margin_db: Floats, bound: Mask) -> dict[str, int]:
    """Rows per margin, from the highest. Margins that vary freely are counted in steps."""
    measured = margin_db[~bound & ~np.isnan(margin_db)]
    levels, about = np.round(measured, 2), ""
    if len(np.unique(levels)) > _MAX_LEVELS:
        step_db = np.ceil(np.ptp(measured) / _MAX_LEVELS)
        levels, about = np.round(measured / step_db) * step_db, "about "
    found, counts = np.unique(levels + 0.0, return_counts=True)
    named = {f"{about}{db:g} dB": int(n) for db, n in zip(found[::-1], counts[::-1], strict=True)}
    rest = {"lower bound": int(bound.sum()), "no margin": int(np.isnan(margin_db).sum())}
    return named | {name: count for name, count in rest.items() if count}


def _derive(
    records: Records, level: str, loss: str, jammed: Mask, sweeps: NDArray[np.int64], never: Mask
) -> tuple[Floats, Mask]:
    frame = pl.DataFrame(
        {
            "sweep": sweeps,
            "level": np.where(jammed, records[level], np.nan),
            "loss": np.where(never, np.inf, np.where(jammed, records.numbers(loss), np.nan)),
            "above": records.bounded.get(loss, np.zeros(len(records), bool)),
            "lost": records.numbers("lock_lost"),
            "top": records.numbers("max_power_dbm" if level == "power_dbm" else ""),
        },
        nan_to_null=True,
    )
    own = pl.col("loss")
    # Labs often write a sweep's result once, beside its first or last row.
    shared = pl.when(own.count() == 1).then(own.max()).over("sweep")
    observed = pl.when(pl.col("lost") == 1).then("level").min().over("sweep")
    held = (pl.col("lost").max() == 0).over("sweep").fill_null(False)
    above = pl.when(own.is_null()).then(pl.col("above").any().over("sweep")).otherwise("above")
    frame = frame.with_columns(
        loss=pl.coalesce(own, shared, observed, pl.when(held | (loss in records)).then(np.inf)),
        above=above | held,
    )
    highest = pl.max_horizontal("level", "top").max().over("sweep", "loss")
    margin, bound = frame.select(
        margin=(pl.when(own.is_infinite()).then(highest).otherwise(own) - pl.col("level")).round(9),
        bound=(own.is_infinite() | pl.col("above")).fill_null(False),
    )
    return margin.to_numpy(), bound.to_numpy()


def _marked_never(records: Records, sweeps: NDArray[np.int64]) -> Mask:
    marked = np.zeros(len(records), bool)
    for _, loss in _PAIRS:
        marked |= np.isinf(records.numbers(loss)) | records.bounded.get(loss, False)
    return np.isin(sweeps, sweeps[marked])


def _check_power_units(records: Records) -> None:
    """A difference is a margin only between levels in dB of one reference."""
    powers = [meaning for meaning in _POWERS if meaning in records]
    if "power_dbm" not in powers or not (len(powers) > 1 or "lock_lost" in records):
        return
    scales = {"dbm" if in_dbm(records, m) else key(records.units[m]) for m in powers}
    headers = " and ".join(repr(records.headers[meaning]) for meaning in powers)
    could_be_watts = all(m in records.assumed and not (records[m] <= 0).any() for m in powers)
    if len(scales) > 1 or not scales.pop().startswith("db") or could_be_watts:
        raise InputError(
            f"A margin cannot be derived from {headers} without a common unit. Put dBm, dBW, W or "
            "mW in each header, or map it with its unit: power_dbm=HEADER (dBm).",
            code="unknown_unit",
        )


def _refuse_reversed(records: Records, given: Floats) -> None:
    if (given < -1).any() and not (given > 0).any():
        raise InputError(
            f"No value of {records.headers['margin_db']!r} is above zero. The margin is how much "
            "the interference may still grow, so 6 dB below lock loss is 6, not -6. Change the "
            "signs, or give the injected power and the lock-loss power in its place."
        )
