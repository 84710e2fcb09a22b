"""A plain telemetry table: a time, and readings in physical units or as in RADIO_STATUS."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ml.errors import InputError
from ml.flight.types import RadioStatus
from ml.readers.flights import edgetx
from ml.readers.flights.clock import DATE, TIME, row_times, usable_rows
from ml.readers.flights.log import RawLog, check_count, position_at, samples_of
from ml.readers.table import Column, Records
from ml.readers.table.records import open_table, read_records


def _column(meaning: str, *aliases: str, unit: str | None = None, **more: Any) -> Column:
    return Column(meaning, aliases, unit, required=False, blank_ok=True, **more)


def _both_ends(stem: str, ending: str, unit: str, *aliases: str, **more: Any) -> list[Column]:
    names = (stem, *aliases)
    local = [*names, *(f"local {name}" for name in names)]
    remote = [f"{end} {name}" for name in names for end in ("remote", "rem")]
    return [
        _column(f"{stem}_{ending}", *local, unit=unit, **more),
        _column(f"remote_{stem}_{ending}", *remote, unit=unit, **more),
    ]


_READINGS = [
    *_both_ends("rssi", "dbm", "dBm", "signal", "signal strength", "rx power"),
    *_both_ends("noise", "dbm", "dBm", "noise floor", "noise level"),
    *_both_ends("snr", "db", "dB", "sinr"),
    *_both_ends("quality", "pct", "%", "link quality", "lq", "lqi", low=0, high=100),
    _column("agc", "agc voltage"),
    _column("ber", "bit error rate", unit="ratio", low=0, high=1),
    _column("rx_errors"),
    _column("lost", named_values={"true": 1, "yes": 1, "false": 0, "no": 0}),
]
_POSITION = [
    _column("latitude_deg", "lat", unit="deg"),
    _column("longitude_deg", "lon", "lng", "long", unit="deg"),
]
_LEVELS = ("rssi_dbm", "remote_rssi_dbm", "noise_dbm", "remote_noise_dbm")
_LARGEST_READING = 1e6


def read_telemetry_table(path: Path) -> RawLog:
    table = open_table(path, [TIME, DATE, *_READINGS, *_POSITION, *edgetx.COLUMNS])
    check_count(len(table.rows))
    if edgetx.is_handset_log(table):
        return edgetx.read_edgetx(table)

    times_s, started_at = row_times(table)
    # Loggers head dBm as dB, too.
    headers = {
        position: header.replace("dB)", "dBm)").replace("dB]", "dBm]")
        if any(c.meaning in _LEVELS and c.unit_in(header) is not None for c in _READINGS)
        else header
        for position, header in table.headers.items()
    }
    records = read_records(replace(table, headers=headers), [*_READINGS, *_POSITION], {})
    if not any(column.meaning in records for column in _READINGS):
        raise InputError(
            "The table has no column of link readings. Head them rssi_dbm, noise_dbm, snr_db, "
            "quality_pct, agc or ber, with remote_ in front for the far end.",
            code="missing_column",
        )
    for meaning, values in records.values.items():
        if meaning not in ("latitude_deg", "longitude_deg", "rx_errors"):
            records.reject(np.abs(values) > _LARGEST_READING, f"{meaning} is out of range")
    good, notes = usable_rows(records, times_s), records.notes
    records.values = {meaning: values[good] for meaning, values in records.values.items()}
    records.rows = records.rows[good]

    latitudes, longitudes = (records.numbers(column.meaning).tolist() for column in _POSITION)
    log = RawLog("table", times_s[good].tolist(), started_at=started_at, notes=notes)
    log.positions = list(map(position_at, latitudes, longitudes))
    if _in_device_units(records):
        log.statuses = _statuses(records)
        return log
    for meaning in _LEVELS:  # 0 dBm is what loggers write for no reading
        levels_dbm = records.numbers(meaning)
        records.values[meaning] = np.where(levels_dbm == 0, np.nan, levels_dbm)
    for meaning in ("quality_pct", "remote_quality_pct"):
        if not records.units.get(meaning) and not (records.numbers(meaning) > 1).any():
            records.values[meaning] = 100 * records.numbers(meaning)
    log.samples, log.radio = samples_of(records.values), "generic"
    return log


def _in_device_units(records: Records) -> bool:
    signal = "rssi_dbm" if "rssi_dbm" in records else "remote_rssi_dbm"
    rssi = records.numbers(signal)
    if (rssi > 20).sum() <= (rssi < 0).sum():
        return False
    if records.units[signal] or not all(meaning in records for meaning in _LEVELS):
        raise InputError(
            f"{records.headers[signal]!r} is positive, so it is not in dBm. Convert it, or "
            "give RADIO_STATUS as it was sent: rssi, remrssi, noise and remnoise. A percentage, "
            "as FrSky receivers report, says nothing of the margin.",
            code="unknown_unit",
        )
    return True


def _statuses(records: Records) -> list[RadioStatus]:
    levels = [np.nan_to_num(records[meaning], nan=255) for meaning in _LEVELS]
    errors = np.nan_to_num(records.numbers("rx_errors")).clip(0, 65535)
    return [RadioStatus(*row) for row in np.array([*levels, errors]).T.astype(int).tolist()]
