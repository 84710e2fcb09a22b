"""CSV that opens in a spreadsheet as it was meant: text stays text, and is never a formula."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from numbers import Real
from pathlib import Path

# A spreadsheet set to split at semicolons or tabs starts a new cell there, quotes or not.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_ROWS_PER_CHUNK = 2000


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """UTF-8 with a byte order mark, which Excel needs. None and NaN become empty cells."""
    yield b"\xef\xbb\xbf"
    lines = chain([header], rows)
    while batch := list(islice(lines, _ROWS_PER_CHUNK)):
        text = io.StringIO()
        csv.writer(text).writerows([_cell(value) for value in row] for row in batch)
        yield text.getvalue().encode(errors="replace")


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    return b"".join(csv_chunks(header, rows))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("wb") as file:
        file.writelines(csv_chunks(header, rows))


def as_text(cell: str) -> str:
    if cell[:1].isalnum() and cell.isprintable() and ";" not in cell:  # far quicker to tell
        return cell
    return _FORMULA_START.sub(r"\1'", cell)


def _cell(value: object) -> object:
    if type(value) is float:  # most cells, and checking against Real is slow
        return None if math.isnan(value) else value
    if value is None or type(value) is int:
        return value
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, bool):
        return str(value).lower()
    return None if isinstance(value, Real) and math.isnan(value) else value
