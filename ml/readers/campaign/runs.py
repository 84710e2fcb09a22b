"""Which rows belong together, and so must fall on one side of a split."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ml.link.types import CLEAN
from ml.readers.campaign.classes import unify
from ml.readers.table import Records

Groups = NDArray[np.int64]

_SETTINGS = ("offset_hz", "bandwidth_hz", "frequency_hz", "link_frequency_hz")
_LOSS_LEVELS = ("lock_loss_power_dbm", "lock_loss_jsr_db")
_BASELINES = ("baseline_agc", "baseline_snr_db", "baseline_ber")
_MIN_GROUPS = 5


class Runs(NamedTuple):
    names: NDArray[np.str_]
    sweeps: Groups  # rows that share a run, a kind and every generator setting
    basis: str


def group_ids(*columns: NDArray[Any]) -> Groups:
    """For each row, the first row with the same values. NaN equals NaN."""
    frame = pl.DataFrame([pl.Series(str(i), values) for i, values in enumerate(columns)])
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns))
    return first.to_series().to_numpy().astype(np.int64)


def read_runs(records: Records, kinds: NDArray[np.str_]) -> Runs:
    jammed, alone = kinds != CLEAN, np.arange(len(records))
    spellings = unify(records, "run", {})
    named = np.array([spellings[text] for text in records.texts("run")], str)
    settings = [records[meaning] for meaning in _SETTINGS if meaning in records]

    # A column that never repeats numbers the rows, and says nothing of sweeps.
    if 0 < len(np.unique(named[named != ""])) < (named != "").sum():
        records.reject(
            jammed & (records["run"] == ""),
            f"{records.headers['run']} is empty: give every row of a sweep its run",
        )
        names = np.where(named == "", _row_names(alone), named)
        basis = f"whole runs, as the column {records.headers['run']!r} names them"
        return Runs(names, group_ids(names, kinds, *settings), basis)

    groups, basis = _group(records, kinds, jammed, (_SETTINGS, _LOSS_LEVELS, ("file",), _BASELINES))
    quiet_groups, quiet_basis = _group(records, kinds, ~jammed, (("file",), _BASELINES))
    if not basis:
        basis = (
            "single rows, as nothing says which belong to one sweep "
            "(scores may be too good: add a run column)"
        )
    if (~jammed).any():
        basis += f"; rows without interference: {quiet_basis or 'each on its own'}"
    groups = np.where(jammed, groups, quiet_groups)
    return Runs(_row_names(groups), groups, basis)


def join_runs(names: NDArray[np.str_], originals: Groups) -> NDArray[np.str_]:
    """Make one run of those that share a capture, or a model is scored on what it was taught."""
    distinct, run = np.unique(names, return_inverse=True)
    copies = coo_array((np.ones(len(run)), (run, run[originals])), shape=(len(distinct),) * 2)
    _, component = connected_components(copies, directed=False)
    return distinct[group_ids(component)][run]


def _group(
    records: Records,
    kinds: NDArray[np.str_],
    among: NDArray[np.bool_],
    choices: Sequence[Sequence[str]],
) -> tuple[Groups, str]:
    """By the first choice of columns that tells sweeps apart."""
    for meanings in choices:
        present = [meaning for meaning in meanings if meaning in records]
        groups = group_ids(kinds, *(records[meaning] for meaning in present))
        count = len(np.unique(groups[among]))
        # Settings define the sweeps, however few. The other columns are only hints, and so is a
        # frequency that never changes, which may be the link's own.
        if meanings is _SETTINGS:
            stated = np.fmax(records.numbers("offset_hz"), records.numbers("bandwidth_hz"))
            informative = count > len(np.unique(kinds[among])) or not np.isnan(stated[among]).all()
        else:
            informative = _MIN_GROUPS <= count < among.sum()
        if present and informative:
            headers = ", ".join(records.headers[meaning] for meaning in present)
            what = "generator settings" if meanings is _SETTINGS else "rows alike"
            return groups, f"{count:,} groups of {what} in type, {headers}"
    return np.arange(len(records)), ""


def _row_names(groups: Groups) -> NDArray[np.str_]:
    return np.array([f"group {group + 1}" for group in groups.tolist()])
