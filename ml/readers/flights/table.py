"""A plain telemetry table: a time, and readings in physical units or as in RADIO_STATUS."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ml.errors import InputError
from ml.flight.track import GNSS_READINGS
from ml.flight.types import RawStatus
from ml.readers.flights import aircraft, handset
from ml.readers.flights.aircraft import optional
from ml.readers.flights.clock import DATE, TIME, row_times, usable_rows
from ml.readers.flights.log import RECEIVER, RawLog, check_count, samples_of
from ml.readers.table import Column, Records
from ml.readers.table.columns import split_unit
from ml.readers.table.records import open_table, read_records
from ml.readers.table.units import key


def _both_ends(stem: str, ending: str, unit: str, *aliases: str, **more: Any) -> list[Column]:
    names = (stem, *aliases)
    local = [*names, *(f"local {name}" for name in names)]
    remote = [f"{end} {name}" for name in names for end in ("remote", "rem")]
    return [
        replace(optional(f"{stem}_{ending}", *local, unit=unit), **more),
        replace(optional(f"remote_{stem}_{ending}", *remote, unit=unit), **more),
    ]


_READINGS = [
    *_both_ends("rssi", "dbm", "dBm", "signal", "signal strength", "rx power"),
    *_both_ends("noise", "dbm", "dBm", "noise floor", "noise level"),
    *_both_ends("snr", "db", "dB", "sinr"),
    *_both_ends("quality", "pct", "%", "link quality", "lq", "lqi", low=0, high=100),
    optional("agc", "agc voltage"),
    replace(optional("ber", "bit error rate", unit="ratio"), low=0, high=1),
    optional("rx_errors"),
    optional("receiver_rssi", "rc rssi", "rx rssi"),
    replace(optional("lost"), named_values=aircraft.YES_OR_NO),
    optional("rx_signal_received"),  # in a blackbox log
]
_LEVELS = ("rssi_dbm", "remote_rssi_dbm", "noise_dbm", "remote_noise_dbm")
_LARGEST_READING = 1e6
_MESSAGE_NAME = re.compile(r"^(RADIO_STATUS|RADIO|RAD|VFR_HUD)\.")  # as mavlogdump.py heads them
_BLACKBOX_FULL_RSSI = 1023
_BLACKBOX_STEP_S = 0.1


def read_telemetry_table(path: Path, radio: str | None, mapping: Mapping[str, str]) -> RawLog:
    others = [TIME, DATE, *aircraft.COLUMNS]
    table = open_table(path, [*others, *_READINGS, *handset.COLUMNS], mapping)
    check_count(len(table.rows))
    of_link = {m: h for m, h in mapping.items() if all(c.unit_in(m) is None for c in others)}
    maps_readings = any(
        column.unit_in(name) is not None for column in _READINGS for name in of_link
    )
    if not maps_readings and handset.is_handset_log(table, mapping):
        return handset.read_handset_log(table, radio, mapping, of_link)

    table = replace(table, headers={p: _plain(header) for p, header in table.headers.items()})
    is_blackbox = "loopIteration" in table.headers.values()
    own_scale = (h for h in table.headers.values() if _is_own_scale(h, radio, is_blackbox))
    if not maps_readings and (header := next(own_scale, None)):
        of_link = {"receiver_rssi": header}
    times_s, zero_at = row_times(table, mapping)
    records = read_records(table, _READINGS, of_link)
    for meaning, values in records.values.items():
        if meaning != "rx_errors":
            records.reject(np.abs(values) > _LARGEST_READING, f"{meaning} is out of range")
    good, times_s = usable_rows(records, times_s)
    log = RawLog("table", zero_at=zero_at, notes=records.notes)
    if is_blackbox:  # which logs a thousand rows a second
        good &= np.diff(times_s // _BLACKBOX_STEP_S, prepend=np.nan) != 0
    powers_dbm = aircraft.add_aircraft(log, table, mapping, times_s, good)
    if not records.values:
        if log.aircraft.keys() & GNSS_READINGS:
            return log
        raise InputError(
            "The table has no column of link readings. Head them rssi_dbm, noise_dbm, snr_db, "
            "quality_pct, agc or ber, with remote_ in front for the far end, or map them: "
            "rssi_dbm=HEADER.",
            code="missing_column",
        )
    records.values = {meaning: values[good] for meaning, values in records.values.items()}
    records.rows, log.times_s = records.rows[good], times_s[good].tolist()
    if _in_device_units(records):
        log.statuses = _statuses(records)
        return log
    for meaning in _LEVELS:  # 0 dBm is what loggers write for no reading
        levels_dbm = records.numbers(meaning)
        records.values[meaning] = np.where(levels_dbm == 0, np.nan, levels_dbm)
    for meaning in ("quality_pct", "remote_quality_pct"):
        if not records.units.get(meaning) and not (records.numbers(meaning) > 1).any():
            records.values[meaning] = 100 * records.numbers(meaning)
    log.radio = RECEIVER if "receiver_rssi" in records and radio != "frsky" else "generic"
    own = records.numbers("receiver_rssi") * (100 / _BLACKBOX_FULL_RSSI if is_blackbox else 1)
    own = handset.if_reported(own)
    lost = (records.numbers("lost") > 0) | (own == 0) | (records.numbers("rx_signal_received") == 0)
    log.samples = samples_of(
        records.values | {"receiver_rssi": own, "lost": lost, "tx_power_dbm": powers_dbm[good]}
    )
    return log


def _plain(header: str) -> str:
    header = _MESSAGE_NAME.sub("", header)
    if any(c.meaning in _LEVELS and c.unit_in(header) is not None for c in _READINGS):
        return header.replace("dB)", "dBm)").replace("dB]", "dBm]")  # loggers head dBm as dB
    return header


def _is_own_scale(header: str, radio: str | None, is_blackbox: bool) -> bool:
    name, unit = split_unit(header)
    is_receiver = radio in ("frsky", RECEIVER) or is_blackbox or unit == "%"
    return key(header) in ("rssipct", "rssi%") or (key(name) == "rssi" and is_receiver)


def _in_device_units(records: Records) -> bool:
    signal = "rssi_dbm" if "rssi_dbm" in records else "remote_rssi_dbm"
    rssi = records.numbers(signal)
    if (rssi > 20).sum() <= (rssi < 0).sum():
        return False
    if records.units[signal] or not all(meaning in records for meaning in _LEVELS):
        raise InputError(
            f"{records.headers[signal]!r} is positive, so it is not in dBm. Convert it, or give "
            "RADIO_STATUS as it was sent: rssi, remrssi, noise and remnoise. If it is on an RC "
            "receiver's own scale, give `radio`: frsky, or receiver for a percentage.",
            code="unknown_unit",
        )
    return True


def _statuses(records: Records) -> list[RawStatus]:
    levels = [np.nan_to_num(records[meaning], nan=255) for meaning in _LEVELS]
    errors = np.nan_to_num(records.numbers("rx_errors")).clip(0, 65535)
    return [RawStatus(*row) for row in np.array([*levels, errors]).T.astype(int).tolist()]
