"""An interference event, and what a model's answers for its windows say of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf, log10

import numpy as np

from ml.link.policy import SEVERITY
from ml.link.types import CLEAN, LinkAssessment, Threat


@dataclass(frozen=True)
class Event:
    start_sample: int
    end_sample: int  # the first one after it
    interference: str
    confidence: float  # the share of the windows examined that bear it out
    low_offset_hz: float
    high_offset_hz: float
    power_db: float  # the mean while it is on, without the link and the noise
    worst_margin_db: float | None
    margin_is_lower_bound: bool
    threat: Threat


def new_event(
    span: tuple[int, int],
    band_hz: tuple[float, float],
    power: float,
    answers: Sequence[LinkAssessment],
    kind: str | None = None,
) -> Event:
    """`kind` is the name of an interferer other than the one that the answers speak of."""
    found = [answer for answer in answers if answer.interference != CLEAN]
    name = kind or commonest_kind(found)
    agreeing = len(found) if kind else sum(answer.interference == name for answer in found)
    worst = _worst(found)
    return Event(
        *span,
        name,
        agreeing / len(answers),
        *band_hz,
        round(10 * log10(power), 2),
        worst.margin_db,
        worst.margin_is_lower_bound,
        worst.threat,
    )


def is_interfered(answers: Sequence[LinkAssessment]) -> bool:
    return 2 * sum(answer.interference != CLEAN for answer in answers) >= len(answers)


def commonest_kind(answers: Sequence[LinkAssessment]) -> str:
    """Of the answers that found interference. The surer ones settle a tie."""
    votes: Counter[str] = Counter()
    for answer in answers:
        if (kind := answer.interference) != CLEAN:
            votes[kind] += 1000 + round(100 * answer.probabilities.get(kind, 0))
    return votes.most_common(1)[0][0]


def _gravity(threat: Threat, margin_db: float | None) -> tuple[int, float]:
    return SEVERITY[threat], -inf if margin_db is None else -margin_db


def _worst(answers: Sequence[LinkAssessment]) -> LinkAssessment:
    """Of the medians of three in a row: the lowest of many single answers is mostly noise."""

    def gravity(answer: LinkAssessment) -> tuple[int, float]:
        return _gravity(answer.threat, answer.margin_db)

    if len(answers) < 3:
        return max(answers, key=gravity)
    triples = zip(answers, answers[1:], answers[2:], strict=False)
    return max((sorted(triple, key=gravity)[1] for triple in triples), key=gravity)


def merged(events: Iterable[Event], gap_samples: float) -> list[Event]:
    """In order of time, with the events of one kind joined where they meet in time and band."""
    done: list[Event] = []
    recent: list[Event] = []
    for event in sorted(events, key=lambda event: event.start_sample):
        since, earlier, recent = event.start_sample - gap_samples, recent, []
        for other in earlier:
            if other.end_sample < since:
                done.append(other)
            elif other.interference == event.interference and _bands_meet(event, other):
                event = joined(other, event)
            else:
                recent.append(other)
        recent.append(event)
    return sorted(done + recent, key=lambda event: (event.start_sample, event.low_offset_hz))


def _bands_meet(a: Event, b: Event) -> bool:
    return a.low_offset_hz <= b.high_offset_hz and b.low_offset_hz <= a.high_offset_hz


def joined(a: Event, b: Event) -> Event:
    """Two parts of one interferer. Their powers add where they are on together."""
    lengths = np.array([e.end_sample - e.start_sample for e in (a, b)])
    start, end = min(a.start_sample, b.start_sample), max(a.end_sample, b.end_sample)
    energy = lengths @ 10 ** (np.array([a.power_db, b.power_db]) / 10)
    return replace(
        max(a, b, key=lambda event: _gravity(event.threat, event.worst_margin_db)),
        start_sample=start,
        end_sample=end,
        confidence=float(np.average([a.confidence, b.confidence], weights=lengths)),
        low_offset_hz=min(a.low_offset_hz, b.low_offset_hz),
        high_offset_hz=max(a.high_offset_hz, b.high_offset_hz),
        power_db=round(10 * log10(energy / min(lengths.sum(), end - start)), 2),
    )
