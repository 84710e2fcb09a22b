from pathlib import Path
from typing import Annotated

import typer

from app.cli.service import open_context
from emigauge.cli import options
from emigauge.cli.output import printable


def backup(target: Path, data_dir: options.DataDir = None) -> None:
    """Save everything as one file, while the service runs.

    Give it the service's settings.
    """
    ctx = open_context(data_dir, prepared=False)
    from app.operations.backups import back_up

    back_up(ctx, target)
    print(f"Saved {target}")


def restore(
    source: options.ExistingPath,
    data_dir: options.DataDir = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard the data there.")] = False,
) -> None:
    """Load a backup into a service, running or not."""
    ctx = open_context(data_dir, prepared=True)
    from app.operations import backups

    notes = backups.restore(ctx, source, replace=replace)
    print(printable("\n".join([f"Restored {source}", *notes])))
