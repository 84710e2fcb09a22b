"""Shares one progress bar between the steps of a job."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from ml.family import Progress

Item = TypeVar("Item")


def part(progress: Progress, start: float, end: float) -> Progress:
    """`progress` for one step of a job, which takes it from `start` to `end`."""

    def report(fraction: float, stage: str = "", **curves: float) -> None:
        progress(start + fraction * (end - start), stage, **curves)

    return report


def steps(progress: Progress, items: Sequence[Item]) -> Iterator[tuple[Item, Progress]]:
    """Each item, with its equal part of `progress`."""
    for done, item in enumerate(items):
        yield item, part(progress, done / len(items), (done + 1) / len(items))
