"""CSV logs of EdgeTX, OpenTX and Ethos handsets.

The handset is the local end (`TRSS`, `TSNR`, `TQly`) and the aircraft the remote one. Radios give
the same headers different meanings, so the radio is settled before any column is read.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.errors import InputError
from ml.flight.radios import FULL_QUALITY_PCT, built_in_radios
from ml.flight.track import Floats
from ml.readers.flights.aircraft import add_aircraft, optional
from ml.readers.flights.clock import row_times, usable_rows
from ml.readers.flights.log import RECEIVER, RawLog, samples_of
from ml.readers.flights.shifted import HANDSET_BATTERY, realigned, sensor_name
from ml.readers.table import Records
from ml.readers.table.columns import split_unit
from ml.readers.table.layout import Table
from ml.readers.table.records import read_records
from ml.readers.table.units import key

# EdgeTX's names, and those of Ethos.
_SENSORS = {
    "1rss": ("rx rssi1",),
    "2rss": ("rx rssi2",),
    "rqly": ("rx quality",),
    "rsnr": ("rx snr",),
    "ant": ("antenna",),
    "rfmd": ("rf mode",),
    "trss": ("tx rssi",),
    "tqly": ("tx quality",),
    "tsnr": ("tx snr",),
    "rssi": (),
    "rssi 2.4g": (),
    "rssi 900m": (),
    "vfr": (),
    "vfr 2.4g": (),
    "vfr 900m": (),
}
COLUMNS = [replace(optional(name, *ethos), low=-255, high=255) for name, ethos in _SENSORS.items()]

_HEARD = ("1rss", "2rss", "rqly", "rssi", "vfr")
_BANDS = ("", " 2.4g", " 900m")
_STICKS = ("rud", "ele", "thr", "ail", "rudder", "elevator", "throttle", "aileron")
_CRSF_HEADERS = {"1rss", "2rss", "rxrssi1", "rxrssi2"}
_OWN_HEADERS = {*_CRSF_HEADERS, "rqly", "rxquality", "vfr", "rssi24g", "rssi900m"}
_NO_READING_DBM, _NO_SNR = -126, 127
_MLRS_MODES, _CROSSFIRE_MODES = {1, 19, 31, 111, 255}, {0, 1, 2, 3}
_LORA_SNR_CEILING_DB = 20
_CLEAR_OF_NOISE_DBM = -80  # where Crossfire's SNR is well over that ceiling
_FROZEN_S = 5.0
_CHANGES_BEFORE = 10
_STRONG_OWN_RSSI, _LEAST_MOVING_SENSORS = 50, 3
_FILLING_S = 15.0


def is_handset_log(table: Table, mapping: Mapping[str, str]) -> bool:
    """`RSSI` alone could head any table, so it counts only beside a stick or as FrSky heads it."""
    headers = set(table.headers.values())
    names = {
        *map(sensor_name, headers),
        *(key(meaning) for meaning in mapping if key(meaning) != "rssi"),
    }
    sticks = names & set(_STICKS) - {"thr", "throttle"}
    is_frsky = {"Date", "Time", "RSSI(dB)"} <= headers
    is_bare_rssi = "rssi" in names and not names & {"noise", "snr"}
    return bool(names & _OWN_HEADERS or (is_bare_rssi and (sticks or is_frsky)))


def read_handset_log(
    table: Table, radio: str | None, mapping: Mapping[str, str], of_link: Mapping[str, str]
) -> RawLog:
    """`of_link` is the part of `mapping` that names the link's sensors."""
    table, misplaced = realigned(table)
    table = _merged(table)
    times_s, zero_at = row_times(table, mapping, ticks=True)
    names = set(map(sensor_name, table.headers.values()))
    is_crsf = bool({*names, *map(key, of_link)} & _CRSF_HEADERS)
    # The other radios put words and other units in the remaining columns.
    columns = [c for c in COLUMNS if is_crsf or c.meaning.startswith(_HEARD)]
    records = read_records(table, columns, of_link)
    records.reject(misplaced, "TxBat is empty, so other cells may stand under the wrong headers")
    for name, values in records.values.items():
        if is_crsf and name in ("rqly", "tqly"):
            records.reject((values < 0) | (values > 100), f"{name} is no percentage")
        if is_crsf:
            records.reject(values % 1 > 0, f"{records.headers[name]} is not a whole number")
    good, times_s = usable_rows(records, times_s)

    found = _crsf_radio(records) if is_crsf else _other_radio(records, names)
    if found is None and radio is None:
        raise InputError(
            "ExpressLRS, Crossfire and mLRS log the same sensors, and this log lacks what tells "
            "them apart: RSNR and TSNR on a strong signal. Give `radio`: elrs, crossfire or mlrs.",
            code="radio_unknown",
        )
    kind = (radio if radio in built_in_radios() else found) or ""
    readings = _crsf(records, kind, times_s) if is_crsf else _other(records, kind)
    heard = [np.nan_to_num(records.numbers(n)) for n in _SENSORS if n.startswith(_HEARD)]
    frozen, silent = _frozen(table, times_s, readings), ~np.any(heard, axis=0)
    if (frozen & ~silent).any():
        records.notes.append("The handset repeated its last readings, as it does on a loss.")
    lost = (readings["remote_quality_pct"] == 0) | silent | frozen
    log = RawLog("edgetx", radio=found or radio, zero_at=zero_at, notes=records.notes)
    readings["tx_power_dbm"] = add_aircraft(log, table, mapping, times_s, good & ~lost)
    log.times_s = times_s[good].tolist()
    log.samples = samples_of({n: values[good] for n, values in (readings | {"lost": lost}).items()})
    return log


def _crsf_radio(records: Records) -> str | None:
    """Which of the radios that speak the CRSF protocol, or None if the log cannot tell.

    mLRS sends no SNR for the uplink, and a percentage as `2RSS`. ExpressLRS sends an SNR for both
    directions in its LoRa modes, and for neither in the others.
    """
    linked = records.good & (np.nan_to_num(records.numbers("1rss")) != 0)
    first, second, modes, up, down = (
        records.numbers(name)[linked] for name in ("1rss", "2rss", "rfmd", "rsnr", "tsnr")
    )

    def mostly(where: NDArray[np.bool_], share: float = 0.95) -> bool:
        return bool(where.sum() > share * len(where))

    if mostly(np.isin(modes, list(_MLRS_MODES))) and not np.nan_to_num(up).any():
        if mostly((first < 0) & (second > 0), 0.5) or mostly(modes == 111):
            return "mlrs"
        if "rsnr" in records and (np.nan_to_num(down).any() or mostly(modes == 1)):
            return "mlrs"
        if "rsnr" in records and "tsnr" in records:
            return "elrs"
        if not mostly(modes == 1):
            return None
    if "rfmd" in records and not mostly(np.isin(modes, list(_CROSSFIRE_MODES))):
        return "elrs"
    snr_db = np.fmax(_snr(up), _snr(down))
    if mostly(snr_db > _LORA_SNR_CEILING_DB, 0.02) or mostly(first > 0, 0.5):
        return "crossfire"
    clips = np.isfinite(snr_db) & (_dbm(first) > _CLEAR_OF_NOISE_DBM)
    return "elrs" if clips.any() or "rfmd" not in records or not linked.any() else None


def _other_radio(records: Records, names: set[str]) -> str:
    if names & {"frat", "rfmd", "tlat"}:
        return "ghost"
    if "rqly" in records and (names & {"rnse", "rsnr"} or not (records.numbers("rssi") > 0).any()):
        return "flysky"
    if (records.numbers("rssi") < 0).any():
        return "generic"
    return RECEIVER if records.units.get("rssi") == "%" else "frsky"


def _crsf(records: Records, radio: str, times_s: Floats) -> dict[str, Floats]:
    downlink = records.numbers("tqly")
    rssi = _dbm(records.numbers("1rss")) if radio == "mlrs" else _active_antenna(records)
    return {
        "remote_rssi_dbm": rssi,
        "remote_snr_db": _snr(records.numbers("rsnr")),
        "remote_quality_pct": _once_filled(records.numbers("rqly"), times_s),
        "rssi_dbm": _dbm(records.numbers("trss")),
        "snr_db": _snr(records.numbers("tsnr")),
        # With the uplink still reported, 0 is a window that has not filled yet.
        "quality_pct": np.where(downlink > 0, _once_filled(downlink, times_s), np.nan),
        "rf_mode": records.numbers("rfmd"),
    }


def _other(records: Records, radio: str) -> dict[str, Floats]:
    """Through a multi-module, FrSky's `RQly` is the chip's own indicator, and no percentage."""
    rssi, frames_pct = (
        np.fmax.reduce([records.numbers(name + band) for band in _BANDS])
        for name in ("rssi", "vfr")
    )
    if radio in ("frsky", RECEIVER):
        # A sensor that has timed out is logged as 0, while the others still show a link.
        rssi, frames_pct = (np.where(own > 0, own, np.nan) for own in (rssi, frames_pct))
        return {"receiver_rssi": rssi, "remote_quality_pct": frames_pct.clip(max=100)}
    readings = {"remote_quality_pct": records.numbers("rqly").clip(0, 100)}
    if radio != "flysky" or not (rssi > 0).any():  # FlySky's RSSI is in dBm only where negative
        readings["remote_rssi_dbm"] = _dbm(rssi)
    return readings


def _merged(table: Table) -> Table:
    """One column per sensor, though a later header may give it another unit.

    A model keeps the sensors of its earlier receivers, which log nothing but 0. Those give way to
    a live one of the same name, and CRSF's give way to another radio's.
    """
    live = [p for p, cells in table.cells.items() if cells.str.contains("[^0.,]").any()]
    heard = {sensor_name(table.headers[p]) for p in live}
    is_other_radio = not heard & _CRSF_HEADERS and any(n.startswith(("rssi", "vfr")) for n in heard)
    first: dict[str, int] = {}
    cells: dict[int, pl.Series] = {}
    for position, header in table.headers.items():
        name, column = sensor_name(header), table.cells[position]
        is_replaced = name in heard or (is_other_radio and _is_link(header))
        if position in live or not is_replaced:
            kept = first.setdefault(name, position)
            cells[kept] = cells[kept].fill_null(column) if kept in cells else column
    return replace(table, headers={p: table.headers[p] for p in cells}, cells=cells)


def if_reported(values: Floats) -> Floats:
    """A sensor that measures nothing logs nothing but 0."""
    return values if np.nan_to_num(values).any() else np.full_like(values, np.nan)


def _once_filled(quality: Floats, times_s: Floats) -> Floats:
    """Quality counts the last so many packets, so it climbs from 0 when the link first comes up."""
    first, full = np.argmax(quality > 0), np.argmax(quality >= FULL_QUALITY_PCT)
    climbs = (np.diff(quality[first:full]) >= 0).all()
    if 0 < first < full and climbs and times_s[full] - times_s[first] < _FILLING_S:
        return np.r_[quality[:first], np.full(full - first, np.nan), quality[full:]]
    return quality


def _dbm(logged: Floats) -> Floats:
    """RSSI is logged negative, positive, or as an unsigned byte."""
    dbm = np.where(logged > 130, logged - 256, -np.abs(logged))
    return np.where((dbm == 0) | (dbm <= _NO_READING_DBM), np.nan, dbm)


def _snr(logged: Floats) -> Floats:
    return if_reported(np.where(logged == _NO_SNR, np.nan, logged))


def _active_antenna(records: Records) -> Floats:
    """The idle antenna's column is out of date. Crossfire puts other things in `ANT`."""
    logged = records.numbers("1rss"), records.numbers("2rss")
    antenna, rssi = records.numbers("ant"), np.fmax(*map(_dbm, logged))
    used = set(antenna[np.isfinite(rssi) & np.isfinite(antenna)].tolist())
    changes = [np.count_nonzero(np.nan_to_num(np.diff(values))) for values in logged]
    # Newer EdgeTX counts from 1. Where only 1 is seen, it is the antenna whose column moves.
    first = int(2 in used or (used == {1} and changes[0] > changes[1]))
    if used <= {first, first + 1}:
        for index, values in enumerate(logged, first):
            rssi = np.where((antenna == index) & (np.abs(values) > 0), _dbm(values), rssi)
    return rssi


def _frozen(table: Table, times_s: Floats, readings: Mapping[str, Floats]) -> NDArray[np.bool_]:
    """Rows in which no sensor has moved for far longer than was usual just before.

    A healthy link on a parked aircraft can hold still too, so that takes more evidence. FrSky's
    RSSI does so readily, and there several sensors must have stopped together.
    """
    healthy, least_moving = readings["remote_quality_pct"] >= FULL_QUALITY_PCT, 1
    if "receiver_rssi" in readings:
        healthy = ~(readings["receiver_rssi"] < _STRONG_OWN_RSSI)
        least_moving = _LEAST_MOVING_SENSORS
    sensors = (table.cells[p] for p, header in table.headers.items() if _is_telemetry(header))
    changed = np.array([cells.ne_missing(cells.shift()) for cells in sensors], bool)
    changed = changed.reshape(-1, len(times_s))
    starts = np.flatnonzero(changed.any(axis=0)).tolist()
    frozen = np.zeros(len(times_s), bool)
    stillest_rows = 0  # in rows, since a pause in the log is no freeze
    for count, (start, stop) in enumerate(pairwise([*starts, len(times_s)])):
        if not times_s[stop - 1] - times_s[start] >= _FROZEN_S:
            continue
        if count >= _CHANGES_BEFORE // (1 if stillest_rows else 2):
            before = starts[max(count - _CHANGES_BEFORE, 0) : count + 1]
            usual_rows = np.median(np.diff(before))
            least_rows = 5 * (max(2 * usual_rows, stillest_rows) if healthy[start] else usual_rows)
            is_telling = changed[:, before[1:]].any(axis=1).sum() >= least_moving * healthy[start]
            frozen[start + 1 : stop] = is_telling and stop - start >= least_rows
        if healthy[start] and not frozen[stop - 1]:
            stillest_rows = max(stillest_rows, stop - start)
    return frozen


def _is_telemetry(header: str) -> bool:
    """Sticks and switches, whose names vary, have no unit. Clocks and channels count time."""
    name, unit = sensor_name(header), split_unit(header)[1]
    is_measured = unit not in ("", "s", "ms", "us") and name != HANDSET_BATTERY
    return is_measured or name == "gps" or _is_link(header)


def _is_link(header: str) -> bool:
    return any(column.unit_in(header) is not None for column in COLUMNS)
