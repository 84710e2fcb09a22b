"""A table's columns about the aircraft. They only explain the link, so none can spoil a row."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.flight.track import Floats
from ml.readers.flights.log import RawLog
from ml.readers.table import Column
from ml.readers.table.columns import letter
from ml.readers.table.layout import Table
from ml.readers.table.records import read_records

YES_OR_NO = {"true": 1, "yes": 1, "false": 0, "no": 0}
# How Betaflight, INAV and ArduPilot mark a flight mode over CRSF.
_DISARMED_MODE, _FAILSAFE_MODE = r"[*?]$|^\w+!$|^(OK|WAIT|!ERR)$", "!FS!"


def optional(meaning: str, *aliases: str, unit: str | None = None) -> Column:
    return Column(meaning, aliases, unit, required=False, blank_ok=True)


# Those that are read as they stand, under the names that `Track` gives them.
_PLAIN = [
    optional("height_m", "relative alt", "rel alt", "agl", unit="m"),
    optional("roll_deg", "bank", unit="deg"),
    optional("heading_deg", "yaw", "hdg", unit="deg"),
    optional("current_a", "current", "curr", "amperage latest"),
    optional("satellites", "sats"),
    optional("jamming_indicator", "jam ind"),
    optional("noise_per_ms"),
    *(replace(optional(name), named_values=YES_OR_NO) for name in ("armed", "failsafe")),
]
COLUMNS = [
    *_PLAIN,
    optional("latitude_deg", "lat", "gps coord 0", unit="deg"),
    optional("longitude_deg", "lon", "lng", "long", "gps coord 1", unit="deg"),
    replace(optional("gps"), text=True),
    replace(optional("flight_mode", "fm"), text=True),
    optional("altitude_m", "alt", "galt", "gps alt", unit="m"),
    optional("throttle_pct", "throttle", "thr", "rc command 3"),
    optional("tx_power_dbm", "tpwr", "transmit power", unit="dBm"),
]


def add_aircraft(
    log: RawLog,
    table: Table,
    mapping: Mapping[str, str],
    times_s: Floats,
    fresh: NDArray[np.bool_],
) -> Floats:
    """Adds what the `fresh` rows hold, and returns each row's transmit power in dBm."""
    chosen = {c.meaning: h for m, h in mapping.items() for c in COLUMNS if c.unit_in(m) is not None}
    for column in COLUMNS:
        units = {position: column.unit_in(header) for position, header in table.headers.items()}
        own = [p for p, unit in units.items() if unit is not None and column.accepts(unit)]
        # A handset logs some names twice, as `Thr` for a stick and `THR` for a switch.
        chosen.setdefault(column.meaning, f"column {letter(own[0])}" if own else "")
    records = read_records(replace(table, notes=[]), COLUMNS, chosen)
    times_s = times_s[fresh]
    values = {c.meaning: records.numbers(c.meaning)[fresh] for c in COLUMNS if not c.text}
    for column in _PLAIN:
        log.add(column.meaning, times_s, values[column.meaning])  # type: ignore[arg-type]
    log.add("throttle_pct", times_s, _throttle_pct(values["throttle_pct"]))
    pairs, modes = (
        pl.Series(records.texts(name)[fresh].tolist(), dtype=pl.String)
        for name in ("gps", "flight_mode")
    )
    log.add_positions(times_s, values["latitude_deg"], values["longitude_deg"])
    parts = pairs.str.replace_all(",", ".").str.extract_groups(r"^(-?\d+\.\d+) +(-?\d+\.\d+)$")
    log.add_positions(times_s, *parts.struct.unnest().cast(pl.Float64, strict=False).to_numpy().T)

    modes = modes.str.normalize("NFKC").str.to_uppercase()
    named = modes.str.contains("[A-Z]").to_numpy()
    disarmed = modes.str.contains(_DISARMED_MODE).to_numpy()
    log.add("failsafe", times_s[named], modes.str.starts_with(_FAILSAFE_MODE).to_numpy()[named])
    if disarmed.any():  # not every firmware marks it
        log.add("armed", times_s[named], ~disarmed[named])
    # An altitude from GPS is 0 until the first fix, and Betaflight changes its datum on arming.
    first_fix_s = fixes.times_s[0] if (fixes := log.aircraft.get("latitude_deg")) else -np.inf
    unsound = disarmed | ((times_s < first_fix_s) & (values["altitude_m"] == 0))
    log.add_altitudes(times_s[~unsound], values["altitude_m"][~unsound])
    return records.numbers("tx_power_dbm")


def _throttle_pct(logged: Floats) -> Floats:
    """A stick runs from -1,024 to 1,024, a pulse from 1,000 to 2,000 us, and a share up to 1."""
    known = logged[np.isfinite(logged)]
    if (known < -100).any():
        return np.interp(logged, (-1024, 1024), (0, 100))
    if (known > 900).all():
        return np.interp(logged, (1000, 2000), (0, 100))
    return logged if (known > 1).any() else 100 * logged
