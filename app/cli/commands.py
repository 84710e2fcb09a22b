"""What the `emigauge` command finds through the entry point: see `emigauge.full_package`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from app.cli import backups, reproduce, service, simulate
from app.core.errors import EXPECTED_ERRORS
from emigauge.cli.parser import Commands

__all__ = ["COMMANDS", "EXPECTED_ERRORS", "replay"]

COMMANDS: Commands = {
    "serve": service.serve,
    "worker": service.worker,
    "private-service": service.serve_privately,
    "demo": service.demo,
    "backup": backups.backup,
    "restore": backups.restore,
    "simulate": (
        "Write a simulated campaign or flight log.",
        {"link": simulate.link, "flight": simulate.flight, "lidar": simulate.lidar},
    ),
    "build-starter": simulate.build_starter,
    "reproduce": (
        "Run a paper's comparisons on your data, with no service.",
        {"link": reproduce.link},
    ),
}


def replay(log: Path, speed: float) -> Iterator[Any]:
    from app.cli.replay import paced, read_reports

    return paced(read_reports(log), speed)
