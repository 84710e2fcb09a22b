"""Radio profiles: how each radio scales its readings, and where its link gives out."""

import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise, repeat
from operator import attrgetter, itemgetter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ml.errors import InputError
from ml.flight.types import RawStatus, Sample

FULL_QUALITY_PCT = 90.0  # from which no radio counts as losing packets

_StatusField = Literal["rssi", "remrssi", "noise", "remnoise"]
_Reading = Literal[
    "rssi_dbm",
    "noise_dbm",
    "snr_db",
    "quality_pct",
    "remote_rssi_dbm",
    "remote_noise_dbm",
    "remote_snr_db",
    "remote_quality_pct",
]
_Decibels = Annotated[float, Field(ge=-200, le=200)]
_Byte = Annotated[int, Field(ge=0, le=255)]
_STRICT = ConfigDict(
    frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
)


class Scaling(BaseModel):
    """reading = value * scale + offset"""

    model_config = _STRICT

    field: _StatusField
    """The field of `RADIO_STATUS` that holds the value."""
    scale: _Decibels = 1
    """Units of the reading per count."""
    offset: _Decibels = 0
    """The reading at a value of 0."""
    signed: bool = False
    """Whether the byte is an int8."""
    invalid: list[_Byte] = Field(default=[255], max_length=256)
    """Bytes that mean there is no reading."""

    def read(self, value: int) -> float | None:
        if value in self.invalid:
            return None
        return (value - 256 if self.signed and value > 127 else value) * self.scale + self.offset


class Radio(BaseModel):
    """The fade margin is the smaller of RSSI - sensitivity and SNR - lock-loss SNR."""

    model_config = _STRICT

    description: str = Field(default="", max_length=200, pattern=r"^[^\x00]*$")
    """Which radios the profile is for."""
    sensitivity_dbm: _Decibels | None = None
    """The weakest signal that holds the link on a quiet band. In dBm."""
    mode_sensitivity_dbm: dict[int, _Decibels] = Field(default={}, max_length=256)
    """The sensitivity in each `rf_mode` where it differs. In dBm."""
    lock_loss_snr_db: _Decibels | None = None
    """The SNR at which the link is lost. Without it, SNR and noise are not used. In dB."""
    snr_ceiling_db: _Decibels | None = None
    """The SNR at which the reading clips. In dB."""
    snr_dips: bool = False
    """Whether the SNR dips on single channels while packets get through. It then raises only
    `minor` until the link quality falls too, and only the noise can show interference."""
    repeats_rssi_as_noise: bool = False
    """Whether that is what it reports when it measures no noise, as some Wi-Fi cards do."""
    quiet_noise_dbm: _Decibels | None = None
    """The highest quiet noise floor in dBm, for links that start under interference."""
    cuts_db: tuple[_Decibels, _Decibels, _Decibels] = (10, 5, 2)
    """The fade margins below which the threat is minor, risky and losing_lock. In dB."""
    quality_cuts_pct: tuple[float, float, float] = (75, 55, 30)
    """The same for link quality. In percent."""
    ber_cuts: tuple[float, float, float] = (1e-3, 1e-2, 5e-2)
    """The bit error rates above which the threat is minor, risky and losing_lock."""
    receiver_rssi_cuts: tuple[float, float, float] = (30, 20, 10)
    """The values of `receiver_rssi`, on the receiver's own scale, below which they are."""
    error_counter: Literal["cumulative", "per_interval"] = "cumulative"
    """How `rx_errors` counts."""
    error_cut_per_s: float | None = Field(default=None, gt=0)
    """The rate of receive errors from which the threat is at least minor. In counts per second."""
    agc_db_per_unit: _Decibels = 25
    """Received power per unit of AGC, roughly. Negative where the reading is a gain."""
    smoothing_s: float = Field(default=1.4, ge=0, le=60)
    """Readings are medians over this long, and over 3 to 15 samples. In seconds."""
    settling_s: float = Field(default=0, ge=0, le=5)
    """For how long after the link comes up the far end's RSSI is out of date, in seconds."""
    tx_power_dbm: _Decibels | None = None
    """The transmit power for the free-space line, where the log holds none, in dBm."""
    frequency_hz: float | None = Field(default=None, ge=1e6, le=1e12)
    """The frequency for the free-space line, in Hz."""
    status: dict[_Reading, Scaling] = {}
    """How to get each reading from MAVLink's `RADIO_STATUS`."""
    lost_when: list[dict[_StatusField, _Byte]] = Field(default=[], max_length=16)
    """The link is lost when `RADIO_STATUS` has all the values of any one entry."""

    @model_validator(mode="after")
    def _cuts_are_ordered(self) -> Self:
        for cuts in (
            self.cuts_db,
            self.quality_cuts_pct,
            self.receiver_rssi_cuts,
            self.ber_cuts[::-1],
        ):
            if any(milder <= graver for milder, graver in pairwise(cuts)):
                raise ValueError("list each set of cuts from minor to losing_lock")
        if not all(self.lost_when):
            raise ValueError("each entry of lost_when needs a field")
        return self

    def sample(self, time_s: float, status: RawStatus) -> Sample:
        return self.samples([time_s], [status])[0]

    def samples(self, times_s: Sequence[float], statuses: Sequence[RawStatus]) -> list[Sample]:
        """Column by column, which is twice as quick as sample by sample."""
        if not self.status:
            raise InputError(
                "This radio's profile has no scaling for RADIO_STATUS. Name the radio that sent "
                "it (sik, elrs, mlrs, wfb or dbm), or add a profile with a `status` section."
            )
        columns: dict[str, Iterable[Any]] = dict.fromkeys(Sample._fields, repeat(None))
        for name, how in self.status.items():
            columns[name] = map(how.read, map(attrgetter(how.field), statuses))
        columns["time_s"] = times_s
        columns["rx_errors"] = [status.rxerrors for status in statuses]
        columns["lost"] = lost = [False] * len(statuses)
        for sign in self.lost_when:
            sent, meaning_lost = attrgetter(*sign), itemgetter(*sign)(sign)
            for index, status in enumerate(statuses):
                lost[index] |= sent(status) == meaning_lost
        return list(map(Sample._make, zip(*columns.values(), strict=False)))


@cache
def built_in_radios() -> Mapping[str, Radio]:
    profiles = tomllib.loads(files(__package__).joinpath("radios.toml").read_text("utf-8"))
    return {name: Radio.model_validate(profile) for name, profile in profiles.items()}


def identify_radio(statuses: Sequence[RawStatus], system_id: int | None = None) -> str:
    """The radio that sent these, by what each puts in `remnoise` and by its default system id."""
    seen = Counter(statuses)
    votes = {name: sum(seen[s] for s in filter(sign, seen)) for name, sign in _SIGNS.items()}
    if system_id == _SIK_AND_MLRS_SYSTEM:
        return "mlrs" if votes["mlrs"] > len(statuses) / 2 else "sik"
    if sum(seen[s] for s in filter(_is_signed_dbm, seen)) > 0.95 * votes["sik"] > 0:
        votes["dbm"] = votes.pop("sik")
    leader = max(votes, key=votes.__getitem__)
    is_clear = votes[leader] > 0.8 * sum(votes.values())
    if is_clear and (system_id is None or leader in ("mlrs", "dbm")):
        return leader
    if system_id in _DEFAULT_SYSTEMS:
        name, could_be = _DEFAULT_SYSTEMS[system_id]
        if sum(seen[s] for s in filter(could_be, seen)) > 0.8 * len(statuses):
            return name
    raise InputError(
        "The RADIO_STATUS values fit no radio that is known, and each radio scales them its own "
        "way. Give `radio`: sik, elrs, mlrs, wfb, dbm or a profile of your own.",
        code="radio_unknown",
    )


def _is_signed_dbm(status: RawStatus) -> bool:
    """As SiK counts, these would be noise of over -60 dBm at both ends."""
    return 128 <= status.noise < 255 and 128 <= status.remnoise < 255


def _is_snr(byte: int) -> bool:
    return not 40 < byte < 226


_SIK_AND_MLRS_SYSTEM = 51
_Sign = Callable[[RawStatus], bool]
_SIGNS: dict[str, _Sign] = {
    "mlrs": lambda s: s.remnoise == 255 and not 127 < s.noise < 226 and s.noise != 255,
    "elrs": lambda s: s.remnoise == s.rxerrors == 0 and 0 < s.remrssi <= 130,
    "wfb": lambda s: s.remnoise <= 3 and min(s.rssi, s.remrssi) >= 128 and not 0 < s.noise < 128,
    # With no far end, a SiK goes on measuring its own noise.
    "sik": lambda s: (
        0 < s.noise < 255
        and (3 < s.remnoise < 255 or (s.remrssi == s.remnoise == 0 and 0 < s.rssi < 128))
    ),
}
# With a radio's default id, its values need only be possible. Anything may send as system 255.
_DEFAULT_SYSTEMS: dict[int, tuple[str, _Sign]] = {
    255: ("elrs", lambda s: not s.rxerrors and not 130 < s.remrssi < 255 and _is_snr(s.noise)),
    3: ("wfb", lambda s: s.remnoise <= 3 and s.rssi >= 128),
}
