"""What the full package adds to the client, which finds it through an entry point."""

from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Protocol

_GROUP = "emigauge.commands"


class FullPackage(Protocol):
    COMMANDS: Mapping[str, Any]
    EXPECTED_ERRORS: tuple[type[Exception], ...]

    def replay(self, log: Path, speed: float) -> Iterator[Any]: ...


class ClientOnlyError(RuntimeError):
    def __init__(self, wanted: str) -> None:
        super().__init__(
            f"{wanted} needs the full package, so on Linux or macOS uninstall emigauge-client and "
            "run `pip install .` in a clone of emigauge."
        )


def is_installed() -> bool:
    return bool(entry_points(group=_GROUP))


def load(wanted: str = "This") -> FullPackage:
    for entry_point in entry_points(group=_GROUP):
        return entry_point.load()
    raise ClientOnlyError(wanted)
