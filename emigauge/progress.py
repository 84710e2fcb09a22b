"""A progress bar on standard error, where that is a terminal."""

import sys
from typing import Any


class Bars:
    def __init__(self, is_wanted: bool = True) -> None:
        self._is_shown = is_wanted and sys.stderr.isatty()
        self._progress: Any = None  # rich's, which is slow to import

    def update(self, fraction: float, stage: str = "", **curves: float) -> None:
        if not self._is_shown:
            return
        if self._progress is None:
            from rich import console, progress

            self._progress = progress.Progress(
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
            )
            self._progress.add_task("", total=1)
            self._progress.start()
        self._progress.update(self._progress.task_ids[0], completed=fraction, description=stage)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None
