"""One link's row, opened inside a transaction: samples, captures and silence move it on."""

from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, select

from app.services.monitor import radios
from app.services.monitor.links import stale_state
from app.store.tables.links import link_samples
from emigauge.schemas.links import LinkSample, LinkSettings
from emigauge.schemas.links import RadioStatus as PostedStatus
from ml.errors import InputError
from ml.family import Json
from ml.monitor.monitor import Memory, Monitor
from ml.monitor.radios import Radio, built_in_radios, identify_radio
from ml.monitor.types import Finding, RadioStatus, Sample, Verdict

_TICK_S = 1e-3
_CLOCK_SKEW_S = 60.0
_readings = attrgetter(*Sample._fields[1:])
_status_fields = attrgetter(*RadioStatus._fields)


@cache
def _memory_json() -> TypeAdapter[Memory]:
    return TypeAdapter(Memory)


def _in_physical_units(
    posted: Sequence[LinkSample], times_s: Sequence[float], radio: Radio
) -> list[Sample]:
    """A radio's profile scales many statuses at once far quicker than one by one."""
    timed = list(zip(posted, times_s, strict=True))
    raw = [(time_s, _status(one.radio_status)) for one, time_s in timed if one.radio_status]
    scaled = iter(radio.samples(*zip(*raw, strict=True)) if raw else ())
    return [
        next(scaled) if one.radio_status else Sample(time_s, *_readings(one))
        for one, time_s in timed
    ]


def _status(posted: PostedStatus) -> RadioStatus:
    return RadioStatus._make(_status_fields(posted))


class LiveLink:
    """Nothing is written here. `row`, `samples` and `events` hold what the caller must write."""

    def __init__(self, row: Row[Any], now_s: float) -> None:
        self.id, self.name, self.settings = row.id, row.name, LinkSettings(**row.settings)
        self.radio: str | None = row.radio
        self.state: Json = row.state
        self.samples: dict[float, Json] = {}
        self.events: list[Json] = []
        self._old, self._now_s = row, now_s
        self._last_time_s: float | None = row.last_time_s
        self._last_received_s: float | None = row.last_received_s
        self._stale_at_s: float | None = row.stale_at_s
        memory = _memory_json().validate_json(row.memory)
        self.monitor = Monitor(self._profile(row.radio), self.settings.stale_after_s, memory)
        if row.stale_at_s is not None and row.stale_at_s < now_s:
            self._stale_at_s = None
            self._move_to(stale_state(self.state, self.settings.stale_after_s))

    @property
    def row(self) -> Json:
        return {
            "link_id": self.id,
            "radio": self.radio,
            "memory": _memory_json().dump_json(self.monitor.memory).decode(),
            "state": self.state,
            "last_time_s": self._last_time_s,
            "last_received_s": self._last_received_s,
            "stale_at_s": self._stale_at_s,
            "sample_count": self._old.sample_count + len(self.samples),
            "event_count": self._old.event_count + len(self.events),
        }

    def read(self, posted: Sequence[LinkSample]) -> list[Sample]:
        """In physical units. If any cannot be read, the link stays as it was."""
        name, radio = self.radio, self.monitor.radio
        if name is None and (raw := [p.radio_status for p in posted if p.radio_status]):
            name = identify_radio(list(map(_status, raw)), raw[0].system_id)
            radio = self._profile(name)
        arrival_s = max(self._now_s, (self._last_time_s or 0) + _TICK_S)
        if len(posted) > 1 and any(p.time_s is None for p in posted):
            raise InputError("Each sample of a batch needs `time_s`, in Unix seconds.")
        times_s = [arrival_s if p.time_s is None else p.time_s for p in posted]
        samples = _in_physical_units(posted, times_s, radio)
        self.radio, self.monitor.radio = name, radio
        return samples

    def add_samples(
        self,
        connection: Connection,
        posted: Sequence[LinkSample],
        findings: Sequence[Finding | None],
    ) -> Json:
        samples = self.read(posted)
        self._follow_corrected_clock(max(sample.time_s for sample in samples))
        stored = self._stored_times(connection, samples)
        counts = {"accepted": 0, "late": 0, "repeated": 0}
        for i in sorted(range(len(samples)), key=lambda i: samples[i].time_s):
            time_s, verdict = samples[i].time_s, None
            if time_s in stored or time_s in self.samples:
                counts["repeated"] += 1
                continue
            if self._last_time_s is not None and time_s <= self._last_time_s:
                counts["late"] += 1
            else:
                counts["accepted"] += 1
                verdict = self._advance(samples[i], findings[i] if findings else None)
            self.samples[time_s] = {
                "link_id": self.id,
                "time_s": time_s,
                "received_s": self._now_s,
                "sample": posted[i].model_dump(exclude_unset=True, exclude={"time_s"}),
                "threat": verdict and verdict.threat,
                "fade_margin_db": self.state.get("fade_margin_db") if verdict else None,
            }
        return {**counts, "state": self.state}

    def add_capture(self, assessment: Json) -> None:
        time_s = self._now_s
        if self._last_time_s is not None and self._last_received_s is not None:
            time_s += self._last_time_s - self._last_received_s
        found = (assessment[name] for name in ("threat", "interference", "margin_db"))
        self._hear(self.monitor.add_capture(Finding(time_s, *found)), assessment["id"])

    def _profile(self, name: str | None) -> Radio:
        own = self._old.profile
        radio = radios.parse(own) if own else built_in_radios()[name or "generic"]
        if self.settings.lock_loss_snr_db is None:
            return radio
        return radio.model_copy(update={"lock_loss_snr_db": self.settings.lock_loss_snr_db})

    def _follow_corrected_clock(self, newest_s: float) -> None:
        """Samples from a clock that ran ahead must not make every later one late."""
        if (
            self._last_time_s is not None
            and self._last_time_s > max(newest_s, self._now_s) + self.settings.stale_after_s
            and abs(newest_s - self._now_s) < _CLOCK_SKEW_S
            and self.state["threat"] == "stale"
        ):
            self._last_time_s, self.monitor.memory = None, Memory()

    def _stored_times(self, connection: Connection, samples: Sequence[Sample]) -> set[float]:
        newest_s = self._old.last_time_s
        if not (
            old := [s.time_s for s in samples if newest_s is not None and s.time_s <= newest_s]
        ):
            return set()
        query = select(link_samples.c.time_s).filter_by(link_id=self.id)
        return set(connection.scalars(query.where(link_samples.c.time_s.in_(old))))

    def _advance(self, sample: Sample, finding: Finding | None) -> Verdict | None:
        self._last_time_s, self._last_received_s = sample.time_s, self._now_s
        silence = self.monitor.silence_before(sample.time_s)
        if verdict := self.monitor.update(sample, finding):
            if silence:
                self._move_to(silence._asdict())
            self._hear(verdict)
        return verdict

    def _hear(self, verdict: Verdict, prediction_id: str | None = None) -> None:
        self._stale_at_s = self._now_s + self.settings.stale_after_s
        state = {
            k: round(v, 3) if isinstance(v, float) else v for k, v in verdict._asdict().items()
        }
        self._move_to(state | {"time_s": verdict.time_s}, prediction_id)

    def _move_to(self, state: Json, prediction_id: str | None = None) -> None:
        before, self.state = self.state, state
        if before["threat"] != state["threat"]:
            kind = "threat"
        elif prediction_id:
            kind = "capture"
        elif before["cause"] != state["cause"]:
            kind = "cause"
        else:
            return
        about = {
            "link": self.name,
            "number": self._old.event_count + len(self.events) + 1,
            "kind": kind,
            "previous_threat": before["threat"],
            "prediction_id": prediction_id,
        }
        self.events.append(dict.fromkeys(Verdict._fields) | state | about)
