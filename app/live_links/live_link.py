"""One link's row, opened inside a transaction: samples, captures and silence move it on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, bindparam, select

from app.core.types import Json
from app.live_links.receiver import Receiver
from app.live_links.service import SAME_STAMP_S, clock_of, is_silent, stale_state
from app.live_links.tables import link_samples
from app.radios import service as radios
from emigauge.schemas.assessments import Assessment
from emigauge.schemas.live_links import LinkSample, LinkSettings, LinkState, Posted
from emigauge.schemas.live_links import RadioStatus as PostedStatus
from ml.errors import InputError
from ml.flight.listener import Heard
from ml.flight.monitor import Memory, Monitor
from ml.flight.radios import Radio, built_in_radios, identify_radio
from ml.flight.types import Finding, RawStatus, Sample, Verdict
from ml.link.policy import WARNINGS

_NUDGE_S = 1e-6
_LEVELS = ("rssi_dbm", "noise_dbm", "remote_rssi_dbm", "remote_noise_dbm")
_URGENCY = {threat: rank for rank, threat in enumerate((*WARNINGS, "lost"), 1)}
NOTES = {
    "late": "Late samples were stored without a verdict, since newer ones had been judged. They "
    "can only raise a warning.",
    "repeated": "Repeats of stored samples were dropped.",
    "blank": "Samples that hold no reading were stored but not judged.",
    "old": "By `time_s` the samples are old, so they can warn but cannot show that the link is "
    "stable now. If they are current, set the sender's clock, or leave `time_s` out.",
    "set": "The sender's clock went back. The link follows it from here.",
}
_OWN = link_samples.c.link_id == bindparam("id")
_TAKEN = select(link_samples).where(
    _OWN, link_samples.c.time_s.in_(bindparam("times_s", expanding=True))
)
_BETWEEN = select(link_samples).where(
    _OWN, link_samples.c.time_s.between(bindparam("from_s"), bindparam("to_s"))
)
_readings = attrgetter(*Sample._fields[1:])
_status_fields = attrgetter(*RawStatus._fields)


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


def _status(posted: PostedStatus) -> RawStatus:
    return RawStatus._make(_status_fields(posted))


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value


def _as_stored(posted: LinkSample) -> Json:
    readings = posted.model_dump(exclude_unset=True, exclude={"time_s"})
    return {"sample": readings, "threat": None, "fade_margin_db": None}


class _Arrival(NamedTuple):
    sample: Sample
    finding: Finding | None
    row: Json


class LiveLink:
    """Nothing is written here. `row`, `samples` and `events` hold what the caller must write."""

    def __init__(self, row: Row[Any], now_s: float, delay_s: float, *, has_room: bool) -> None:
        """`delay_s` is how long the service may have kept what arrives waiting."""
        self.has_room, self._delay_s = has_room, delay_s
        self.give_way: Callable[[], None] = lambda: None  # for a caller that holds no lock
        self.id, self.name, self.settings = row.id, row.name, LinkSettings(**row.settings)
        self.radio: str | None = row.radio
        self.state: Json = {k: v for k, v in row.state.items() if k in Verdict._fields}
        self._receiver = Receiver(**kept) if (kept := row.state.get("listening")) else None
        self._levels: Json = row.state.get("levels", {})
        self.samples: dict[float, Json] = {}
        self.events: list[Json] = []
        self._old, self._now_s = row, now_s
        self._clock = clock_of(row._mapping)
        self._stale_at_s: float | None = row.stale_at_s
        memory = _memory_json().validate_json(row.memory)
        self.monitor = Monitor(self._profile(row.radio), self.settings.stale_after_s, memory)
        if is_silent(row._mapping, now_s, delay_s):
            self._stale_at_s = None
            self._move_to(stale_state(self.state, self.settings.stale_after_s))

    @property
    def row(self) -> Json:
        clock = vars(self._clock).copy()
        stamp_s, received_s = clock.pop("stamp_s"), clock.pop("received_s")
        listening = self._receiver and self._receiver.model_dump()
        return {
            "link_id": self.id,
            "radio": self.radio,
            "memory": _memory_json().dump_json(self.monitor.memory).decode(),
            "state": self.state | {"clock": clock, "levels": self._levels, "listening": listening},
            "last_time_s": stamp_s,
            "last_received_s": received_s,
            "stale_at_s": self._stale_at_s,
            "sample_count": self._old.sample_count + len(self.samples),
            "event_count": self._old.event_count + len(self.events),
        }

    @property
    def shown_state(self) -> Json:
        if self._receiver is None:
            return self.state
        return self._receiver.add_to(self.state, self._now_s, self.settings.stale_after_s)

    def read(self, posted: Sequence[LinkSample]) -> list[Sample]:
        """In physical units. If any cannot be read, the link stays as it was."""
        name, radio = self.radio, self.monitor.radio
        if name is None and (raw := [p.radio_status for p in posted if p.radio_status]):
            name = identify_radio(list(map(_status, raw)), raw[0].system_id)
            radio = self._profile(name)
        if len(posted) > 1 and any(p.time_s is None for p in posted):
            raise InputError("Each sample of a batch needs `time_s`, in Unix seconds.")
        times_s = [self._now_s if p.time_s is None else p.time_s for p in posted]
        samples = _in_physical_units(posted, times_s, radio)
        self.radio, self.monitor.radio = name, radio
        return samples

    def add_samples(
        self,
        connection: Connection,
        posted: Sequence[LinkSample],
        findings: Sequence[Finding | None],
    ) -> Posted:
        samples = self.read(posted)
        read = map(_Arrival, samples, findings or repeat(None), map(_as_stored, posted))
        arrivals = sorted(read, key=attrgetter("sample.time_s"))
        is_timed = posted[0].time_s is not None
        new = self._store_new(connection, arrivals, is_timed)
        notes = {"repeated": len(posted) - len(new)}
        judged = self._place(new, is_timed, notes) if new else []
        notes["late"] = len(new) - len(judged)
        notes["blank"] = [self._judge(arrival, is_timed) for arrival in judged].count(False)
        return Posted(
            accepted=len(judged),
            late=notes["late"],
            repeated=notes["repeated"],
            state=LinkState(**self.shown_state),
            notes=[note for name, note in NOTES.items() if notes.get(name)],
        )

    def add_capture(self, assessment: Assessment) -> None:
        stamp_s = self._clock.read(self._now_s)
        time_s = stamp_s + self._clock.offset_s
        if self.monitor.silence_before(time_s):
            self._clock.is_old = False  # those samples no longer count
        finding = Finding(
            time_s,
            assessment.threat,
            assessment.interference,
            assessment.margin_db,
            assessment.may_break_link,
        )
        self._publish(self.monitor.add_capture(finding), stamp_s, assessment.id)

    def listen(self, stream_id: str, heard: Heard) -> tuple[Finding, bool] | None:
        """Returns any change, with whether to keep its capture. It waits for `show_listening`."""
        receiver = self._receiver = self._receiver or Receiver()
        change = receiver.hear(stream_id, heard, self._now_s, self.settings.stale_after_s)
        if not change:
            self.show_listening(None)
        return change

    def show_listening(self, prediction_id: str | None) -> None:
        """Where a link has a radio, only that radio ends a silence."""
        if not (self._receiver and (shown := self._receiver.listener.shown)):
            return
        stamp_s, monitor, stale_at_s = self._clock.read(self._now_s), self.monitor, self._stale_at_s
        finding = replace(shown, time_s=stamp_s + self._clock.offset_s)
        if monitor.memory.heard_s is None:
            self._publish(monitor.add_capture(finding), stamp_s, prediction_id)
        elif prediction_id and stale_at_s:
            self._publish(monitor.add_capture(finding), stamp_s, prediction_id)
            self._stale_at_s = self._stale_at_s and stale_at_s
        else:
            monitor.memory.capture = finding  # for the radio's next sample
            if prediction_id:
                self._move_to(self.state | {"time_s": stamp_s}, prediction_id)

    def _profile(self, name: str | None) -> Radio:
        own = self._old.profile
        radio = radios.parse(own) if own else built_in_radios()[name or "generic"]
        if self.settings.lock_loss_snr_db is None:
            return radio
        return radio.model_copy(update={"lock_loss_snr_db": self.settings.lock_loss_snr_db})

    def _store_new(
        self, connection: Connection, arrivals: Sequence[_Arrival], is_timed: bool
    ) -> list[_Arrival]:
        """A repeat has a stored sample's stamp and readings. Any other gets a time of its own."""
        clock, stamps_s = self._clock, [arrival.sample.time_s for arrival in arrivals]
        passed_s = [s for s in stamps_s if clock.highest_s is not None and s <= clock.highest_s]
        # A clock that restarted passes its old stamps again, and a steady link its old readings.
        since_s = clock.restarted_at_s if clock.is_next(stamps_s[0]) else 0

        def stored(query: Any, **bounds: Any) -> dict[float, Any]:
            found = connection.execute(query, {"id": self.id, **bounds}).mappings()
            return {row["time_s"]: row for row in found}

        def repeats(arrival: _Arrival, rival: Any) -> bool:
            is_same = rival["sample"] == arrival.row["sample"]
            return is_timed and is_same and rival["received_s"] >= since_s

        new, taken = [], stored(_TAKEN, times_s=passed_s) if passed_s else {}
        for arrival, time_s in zip(arrivals, stamps_s, strict=True):
            rivals = {}
            if first := taken.get(time_s):
                if repeats(arrival, first):  # a backlog that is sent again needs no more queries
                    continue
                rivals = stored(_BETWEEN, from_s=time_s, to_s=time_s + SAME_STAMP_S)
            while rival := rivals.get(time_s) or self.samples.get(time_s):
                if repeats(arrival, rival):
                    break
                time_s += _NUDGE_S
            else:
                arrival.row.update(link_id=self.id, time_s=time_s, received_s=self._now_s)
                self.samples[time_s] = arrival.row
                new.append(arrival)
        return new

    def _place(self, new: list[_Arrival], is_timed: bool, notes: dict[str, int]) -> list[_Arrival]:
        """Those to judge. Stamps that go back are late, or else from a clock that was set.

        Old ones could be either. They are late unless that would hide a warning.
        """
        clock, newest_s = self._clock, new[-1].sample.time_s
        patience_s = self.settings.stale_after_s + self._delay_s
        is_old = clock.observe(newest_s, self._now_s, patience_s) and is_timed
        notes["old"] = is_old
        if is_timed and not (is_old and clock.is_behind(newest_s)):
            self._heed([one for one in new if clock.was_overtaken(one.sample.time_s)], newest_s)
        if not clock.is_behind(newest_s):
            new = [arrival for arrival in new if not clock.is_behind(arrival.sample.time_s)]
        elif is_timed:
            if is_old:
                is_late = not any(map(self._is_worse, self._alone(new)[-1:]))
            else:
                is_late = clock.was_overtaken(newest_s)
            if is_late:
                return []
            notes["set"] = True
            if any(arrival.row["time_s"] != arrival.sample.time_s for arrival in new):
                clock.restarted_at_s = self._now_s
        clock.join([arrival.sample.time_s for arrival in new], self._now_s, is_timed=is_timed)
        clock.is_old = is_old
        return new

    def _heed(self, overtaken: Sequence[_Arrival], newest_s: float) -> None:
        """A clock that steps back a little looks like requests that overtake each other.

        So where late samples are worse than the state, the monitor takes them as the next ones.
        They change the state only for the worse.
        """
        if not overtaken:
            return
        alone, shown_db = self._alone(overtaken), self.state.get("fade_margin_db")
        margins_db = [one.fade_margin_db for one in alone if one.fade_margin_db is not None]
        is_weaker = shown_db is not None and min(margins_db, default=shown_db) < shown_db
        if not (is_weaker or any(map(self._is_worse, alone))):
            return
        stamps_s = [arrival.sample.time_s for arrival in overtaken]
        times_s = self._clock.insert(stamps_s, newest_s, self._now_s)
        for arrival, time_s in zip(overtaken, times_s, strict=True):
            if (verdict := self._update(arrival, time_s)) and self._is_worse(verdict):
                self._publish(verdict, self._clock.read(self._now_s))

    def _alone(self, arrivals: Sequence[_Arrival]) -> list[Verdict]:
        """What a monitor that knows nothing else makes of these."""
        trial = Monitor(self.monitor.radio, self.settings.stale_after_s)
        return [verdict for one in arrivals if (verdict := trial.update(one.sample, one.finding))]

    def _is_worse(self, verdict: Verdict) -> bool:
        return _URGENCY.get(verdict.threat, 0) > _URGENCY.get(self.state["threat"], 0)

    def _update(self, arrival: _Arrival, time_s: float) -> Verdict | None:
        finding = arrival.finding and replace(arrival.finding, time_s=time_s)
        return self.monitor.update(arrival.sample._replace(time_s=time_s), finding)

    def _judge(self, arrival: _Arrival, is_timed: bool) -> bool:
        self.give_way()
        sample, _, row = arrival
        time_s = self._clock.advance(sample.time_s, self._now_s, self.settings.stale_after_s)
        # Samples without a time are spaced by when the service got to them.
        silence = self.monitor.silence_before(time_s - self._delay_s * (not is_timed))
        if not (verdict := self._update(arrival, time_s)):
            return False
        if silence:
            self._move_to(silence._asdict() | {"time_s": silence.time_s - self._clock.offset_s})
        self._publish(verdict, sample.time_s)
        self._levels = {name: _rounded(getattr(sample, name)) for name in _LEVELS}
        row.update(threat=verdict.threat, fade_margin_db=_rounded(verdict.fade_margin_db))
        return True

    def _publish(self, verdict: Verdict, stamp_s: float, prediction_id: str | None = None) -> None:
        """Old samples can warn, but say nothing else of the present."""
        self._stale_at_s = self._now_s + self.settings.stale_after_s
        if self._clock.is_old and verdict.threat not in _URGENCY:
            verdict, self._stale_at_s = Verdict(stamp_s, "stale", "unknown"), None
        state = {name: _rounded(value) for name, value in verdict._asdict().items()}
        self._move_to(state | {"time_s": stamp_s}, prediction_id)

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
        self.events.append(dict.fromkeys(Verdict._fields) | self.shown_state | about)
