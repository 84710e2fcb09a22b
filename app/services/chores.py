"""How a service declares what every worker does now and then, besides jobs."""

from collections.abc import Callable

from app.services.context import Context

Chore = Callable[[Context], None]

# Each with its interval in seconds. Several workers may run one at the same time.
chores: list[tuple[Chore, float]] = []


def chore(*, every_s: float) -> Callable[[Chore], Chore]:
    def register(run: Chore) -> Chore:
        chores.append((run, every_s))
        return run

    return register
