"""What every command that talks to a service shares: its options, its client and its output."""

import gc
import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emigauge.cli import options
from emigauge.cli.exits import end
from emigauge.cli.output import print_json, printable, tabulate

if TYPE_CHECKING:
    from emigauge.client import Client

_SHARED = {
    "url": (options.Url, None),
    "data_dir": (options.DataDir, None),
    "as_json": (options.AsJson, False),
}


class Session:
    def __init__(self, url: str | None, data_dir: Path | None, as_json: bool) -> None:
        self._url, self._data_dir, self.as_json = url, data_dir, as_json

    @cached_property
    def client(self) -> "Client":
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # spares a scan of every package
        from emigauge.client import Client

        client = Client(self._url, data_dir=self._data_dir, progress=True)
        gc.freeze()  # spares the exit a collection of all that was imported
        return client

    def show(self, result: Any, text: str | None = None) -> None:
        """Print `text`, or under --json (and where there is no text) the result itself."""
        if self.as_json or text is None:
            print_json(result, indent=2)
        else:
            print(printable(text))

    def show_line(self, result: Any, text: str) -> None:
        """Like `show`, for one result of many."""
        if self.as_json:
            print_json(result)
        else:
            print(printable(text), flush=True)

    def saved(self, path: Path) -> None:
        self.show({"saved": path}, f"Saved {path}")

    def table(self, items: Iterable[Any], columns: Sequence[str], limit: int | None = None) -> None:
        """Print the named attributes of each item, or under --json all of them."""
        found = list(islice(items, limit))
        self.show(found, tabulate(found, columns))


def remote(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --url, --data-dir and --json, and a `Session` as its first argument."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        session = Session(*(arguments.pop(name) for name in _SHARED))
        try:
            command(session, **arguments)
        except KeyboardInterrupt as interrupt:  # typer would drop the notes about a running job
            end(130, interrupt)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in _SHARED.items()
    ]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return run
