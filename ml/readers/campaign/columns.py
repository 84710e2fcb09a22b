"""What the columns of a link table can mean, and what labs call them."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError
from ml.link.types import Telemetry
from ml.readers.table import Column, Records
from ml.readers.table.units import converts, key

NEVER = math.inf


def _phrases(*slots: str) -> tuple[str, ...]:
    """Every way to take one of the `|`-separated words from each slot."""
    return tuple(" ".join(parts) for parts in product(*(slot.split("|") for slot in slots)))


def _optional(meaning: str, aliases: Sequence[str], unit: str | None, **more: Any) -> Column:
    return Column(meaning, aliases, unit, required=False, blank_ok=True, **more)


_SOURCE = "interference|interferer|jammer|jamming|jam|emi"
_GENERATOR = f"{_SOURCE}|injected|injection|generator|gen|sig gen|applied"
_LOSS = "lock loss|loss of lock|lock lost|lost lock|losing lock|unlock|lol|lock threshold|failure"
_QUIET = "baseline|base|quiet|clean|reference|ref|idle"
_NEVER = _phrases(
    "never|no|none|not reached|inf|infinity|no loss|no lock loss|not lost|never lost|"
    "never lost lock|no effect|locked|held|lock held|stayed locked|did not lose lock"
)
_NEVER_LOST = dict.fromkeys(_NEVER, NEVER)
_YES_NO = dict.fromkeys(("yes", "y", "true", "x"), 1.0) | dict.fromkeys(("no", "n", "false"), 0.0)
_FLAG = {"low": 0, "high": 1, "named_values": _YES_NO}
_LEVEL = {"low": -300, "high": 300}
_OFF = dict.fromkeys(("off", "-inf"), math.nan)

_AGC = "agc|agc voltage|agc level|agc value|agc gain|vagc"
_SNR = "snr|s/n|sinr|signal to noise|signal to noise ratio"
_BER = "ber|bit error rate|bit error ratio"
_READINGS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "agc": (_AGC, "V", {"any_unit": True}),
    "snr_db": (_SNR, "dB", _LEVEL),
    "ber": (_BER, "ratio", {"low": 0, "high": 1, "bounds": "<"}),
    "quality_pct": (
        "link quality|lq|packets received|packet success rate",
        "%",
        {"low": 0, "high": 100},
    ),
    "rssi_dbm": ("rssi|received signal strength", "dBm", _LEVEL),
    "noise_dbm": ("noise|noise floor", "dBm", _LEVEL),
}

TELEMETRY = (
    *(
        _optional(meaning, _phrases("|measured|link|rx|jammed", names), unit, **more)
        for meaning, (names, unit, more) in _READINGS.items()
    ),
    *(
        _optional(
            f"baseline_{meaning}", _phrases(_QUIET, names) + _phrases(names, _QUIET), unit, **more
        )
        for meaning, (names, unit, more) in _READINGS.items()
    ),
    _optional(
        "lock_loss_snr_db", _phrases(_LOSS, _SNR) + _phrases(_SNR, "|at", _LOSS), "dB", **_LEVEL
    ),
)

CAPTURES = (
    _optional(
        "file",
        _phrases("|capture|recording|iq|data|sigmf", "file|file name|path|file path")
        + _phrases("capture|recording", "|name"),
        None,
        text=True,
    ),
    _optional("datatype", ("sample format", "iq format", "dtype"), None, text=True),
    _optional("sample_rate_hz", ("sampling rate", "samp rate", "fs"), "Hz", needs_unit=True, low=0),
    _optional("sample_start", ("start sample", "first sample"), None, low=0, high=2**53),
    _optional("sample_count", (), None, low=1, high=2**53),
)

_LABELS = (
    Column(
        "interference",
        _phrases(_SOURCE, "|type|kind|class|label|signal|waveform")
        + _phrases("type of", _SOURCE)
        + _phrases("type|kind|class|label|class name|category|signal type|waveform"),
        text=True,
    ),
    _optional("run", _phrases("run|sweep|trial", "|id|no|nr|number|name"), None, text=True),
    _optional(
        "margin_db",
        _phrases(f"|lock|{_SOURCE}|{_LOSS}", "margin")
        + _phrases("margin to|below", _LOSS)
        + ("headroom", "back off"),
        "dB",
        bounds=">",
        named_values=_NEVER_LOST,
        **_LEVEL,
    ),
    _optional(
        "margin_is_lower_bound", ("lower bound", "is lower bound", "censored"), None, **_FLAG
    ),
    _optional("lock_lost", ("lost lock", "unlocked"), "ratio", **_FLAG),
    _optional(
        "power_dbm",
        _phrases(_GENERATOR, "power|level|pwr") + _phrases("power|p inj|p jam|pj"),
        "dBm",
        vague_aliases=("level", "injected", "p"),
        any_unit=True,
        named_values=_OFF,
        **_LEVEL,
    ),
    _optional(
        "lock_loss_power_dbm",
        _phrases(_LOSS, "at|power|level|pwr|threshold")
        + _phrases("power|level|p", "|at", _LOSS)
        + ("lock loss",),
        "dBm",
        vague_aliases=_phrases(
            "loss of lock|lock lost|unlock|lol|loss|loss power|threshold|threshold power"
        ),
        any_unit=True,
        bounds=">",
        named_values=_NEVER_LOST,
        **_LEVEL,
    ),
    _optional(
        "max_power_dbm",
        _phrases("max|maximum|highest", f"|{_GENERATOR}|tested", "power|level", "|tested"),
        "dBm",
        any_unit=True,
        **_LEVEL,
    ),
    _optional(
        "signal_power_dbm",
        (),
        "dBm",
        vague_aliases=_phrases("signal|wanted|wanted signal|link|carrier", "power|level"),
        **_LEVEL,
    ),
    _optional(
        "jsr_db", ("j/s", "isr", "jamming to signal ratio"), "dB", named_values=_OFF, **_LEVEL
    ),
    _optional(
        "lock_loss_jsr_db",
        _phrases(_LOSS, "jsr|j/s") + _phrases("jsr|j/s", "|at", _LOSS),
        "dB",
        bounds=">",
        named_values=_NEVER_LOST,
        **_LEVEL,
    ),
    _optional(
        "offset_hz",
        _phrases(f"|{_SOURCE}", "|frequency|freq|carrier", "offset")
        + _phrases("offset frequency|detuning|delta f|Δf"),
        "Hz",
        needs_unit=True,
    ),
    _optional(
        "bandwidth_hz", _phrases(f"|{_SOURCE}", "bandwidth|bw"), "Hz", needs_unit=True, low=0
    ),
    _optional(
        "frequency_hz",
        _phrases(_GENERATOR, "frequency|freq"),
        "Hz",
        needs_unit=True,
        vague_aliases=("frequency", "freq", "f"),
    ),
    _optional(
        "link_frequency_hz",
        (),
        "Hz",
        needs_unit=True,
        vague_aliases=_phrases("link|carrier|channel|centre|center", "frequency|freq"),
    ),
)

CAMPAIGN = CAPTURES + _LABELS + TELEMETRY


def telemetry_of(records: Records) -> NDArray[np.float64]:
    """(rows, fields of Telemetry)."""
    units = [records.units.get(meaning, "") for meaning in ("agc", "baseline_agc")]
    if len({"v" if converts(unit, "V") else key(unit) for unit in units if unit}) > 1:
        raise InputError(
            f"AGC is in {units[0]} and its baseline in {units[1]}. Give both in one unit.",
            code="unknown_unit",
        )
    return np.column_stack([records.numbers(field) for field in Telemetry._fields])


def has_readings(telemetry: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each row of `telemetry_of`."""
    readings = telemetry[:, [Telemetry._fields.index(name) for name in _READINGS]]
    return np.asarray(~np.isnan(readings).all(1))


def in_dbm(records: Records, meaning: str) -> bool:
    """Not so for a level in dB of some other reference, which still gives true differences."""
    unit = records.units.get(meaning)
    return meaning in records and (not unit or converts(unit, "dBm"))


def has_telemetry(records: Records) -> bool:
    return any(meaning in records for meaning in _READINGS)
