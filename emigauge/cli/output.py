"""How the commands lay out text."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

# Controls but tab and newline, the marks that reorder text, and a file name's undecodable bytes.
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


options_in_use: set[str] = set()  # those of the running command that it passes to the service


def as_typed(text: str) -> str:
    """Where the service asks for `snr_db=4`, this command's user types `--snr-db 4`."""

    def option(named: re.Match[str]) -> str:
        name, value = named.groups()
        if name not in options_in_use:
            return named[0]
        return f"`--{name.replace('_', '-')}{f' {value}' if value else ''}`"

    return re.sub(r"`(\w+)(?:=([^`\s]+))?`", option, text)


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(_UNPRINTABLE, "\ufffd", text)


def warn(text: str) -> None:
    print(printable(as_typed(text)), file=sys.stderr)


def print_json(result: Any, indent: int | None = None) -> None:
    from pydantic_core import to_json

    print(to_json(result, indent=indent, ensure_ascii=True).decode(), flush=True)


def tabulate(items: Iterable[Any], columns: Sequence[str]) -> str:
    """A row for each item. A column is an attribute, such as `name` or `state.threat`."""
    rows = [[_cell(attrgetter(column)(item)) for column in columns] for item in items]
    headers = [column.rpartition(".")[2] for column in columns]
    return aligned([headers, *rows]) if rows else "There are none."


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cell(value: Any) -> str:
    match value:
        case None | []:
            return "-"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case dict():
            return _cell([f"{name}={item}" for name, item in value.items()])
        case list():
            return ",".join(map(str, value))
        case float():
            return f"{value:.1f}" if abs(value) >= 1e6 else f"{value:.6g}"
    return " ".join(str(value).split())
