"""What every command that talks to a service shares: its options, its client and its output."""

import gc
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emigauge.cli import options
from emigauge.cli.output import as_typed, print_json, printable, tabulate
from emigauge.cli.parser import Command

if TYPE_CHECKING:
    from emigauge.client import Client

Method = Callable[["Client"], Callable[..., Any]]


@dataclass
class Session:
    url: Annotated[str | None, options.URL_HELP] = None
    data_dir: Annotated[Path | None, options.DATA_DIR_HELP] = None
    json: Annotated[bool, "Print JSON."] = False

    @cached_property
    def client(self) -> "Client":
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # spares a scan of every package
        from emigauge.client import Client

        client = Client(self.url, data_dir=self.data_dir, progress=True)
        gc.freeze()  # spares the exit a collection of all that was imported
        return client

    def show(self, result: Any, text: str | None = None, *, one_line: bool = False) -> None:
        """Print `text`, or under --json (and where there is no text) the result itself."""
        if self.json or text is None:
            print_json(result, indent=None if one_line else 2)
        else:
            print(printable(as_typed(text)), flush=True)

    def saved(self, path: Path) -> None:
        self.show({"saved": path}, f"Saved {path}")

    def table(self, items: Iterable[Any], columns: Sequence[str], limit: int | None = None) -> None:
        """Print the named attributes of each item, or under --json all of them."""
        found = list(islice(items, limit))
        self.show(found, tabulate(found, columns))


def calling(method: Method, help: str, argument: str = "ID") -> Command:
    """A command that passes its one argument to a method of the client, and prints any result."""

    def command(session: Session, which: Annotated[str, typer.Argument(metavar=argument)]) -> None:
        if result := method(session.client)(which):
            session.show(result)

    command.__doc__ = help
    return command


def saving(method: Method, help: str, argument: str = "ID") -> Command:
    """The same for a method that saves a file."""

    def command(
        session: Session,
        which: Annotated[str, typer.Argument(metavar=argument)],
        out: options.OutFile,
    ) -> None:
        session.saved(method(session.client)(which, out))

    command.__doc__ = help
    return command
