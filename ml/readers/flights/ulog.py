"""PX4 ULog: the `radio_status` topic."""

import io
from pathlib import Path
from typing import Any

from pyulog import ULog

from ml.errors import InputError
from ml.flight.types import RadioStatus
from ml.readers.flights.log import Position, RawLog, check_count, latest_before, position_at

_FIELDS = ("rssi", "remote_rssi", "noise", "remote_noise", "rxerrors")
# Before PX4 1.9 these fields were part of `telemetry_status`.
_RADIO_TOPICS = ("radio_status", "telemetry_status")
_POSITION_TOPIC = "vehicle_global_position"


class _OneWay(io.BufferedReader):
    """pyulog goes round in circles where a damaged message claims to run past the end."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._size, self._returns = path.stat().st_size, 0

    def seek(self, offset: int, whence: int = 0, /) -> int:
        if self.tell() >= self._size:
            self._returns += 1
            if self._returns > 20:
                return super().seek(0, io.SEEK_END)
        return super().seek(offset, whence)


def read_ulog(path: Path) -> RawLog:
    try:
        with _OneWay(path) as file:
            log = ULog(file, [*_RADIO_TOPICS, _POSITION_TOPIC])
    except Exception as error:  # pyulog lets whatever a damaged file causes through
        raise InputError(
            f"The ULog is damaged or encrypted ({error}). Download it from the aircraft again."
        ) from None
    radios = [
        topic.data
        for topic in log.data_list
        if topic.name in _RADIO_TOPICS
        and {"timestamp", *_FIELDS} <= topic.data.keys()
        and (topic.name == "radio_status" or topic.data["rssi"].any())
    ]
    if not radios:
        raise InputError(
            "The ULog has no radio_status topic, so it says nothing of the link. PX4 logs it when "
            "a telemetry radio reports RADIO_STATUS. Send the ground station's tlog instead.",
            code="no_link_samples",
        )
    radio = max(radios, key=lambda data: len(data["timestamp"]))
    check_count(len(radio["timestamp"]))
    times_s = (radio["timestamp"] / 1e6).tolist()
    notes = []
    if len(radios) > 1:
        notes.append(f"The log has {len(radios)} radios, and the one with most samples was read.")
    if log.file_corruption:
        notes.append("Parts of the file are damaged, and were skipped.")
    return RawLog(
        "ulog",
        times_s,
        [RadioStatus(*row) for row in zip(*(radio[f].tolist() for f in _FIELDS), strict=True)],
        positions=_positions(log, times_s),
        notes=notes,
    )


def _positions(log: Any, times_s: list[float]) -> list[Position | None]:
    for topic in log.data_list:
        if topic.name == _POSITION_TOPIC and {"timestamp", "lat", "lon"} <= topic.data.keys():
            fixes = list(map(position_at, topic.data["lat"].tolist(), topic.data["lon"].tolist()))
            return latest_before(times_s, topic.data["timestamp"] / 1e6, fixes)
    return []
