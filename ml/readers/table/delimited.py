"""CSV and TSV as a grid.

Lines are split here, since Polars' reader neither says how many cells a row had, nor accepts what
people type, such as an inch mark or a space before a quote.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from ml.errors import InputError
from ml.readers.table.grid import (
    EMPTY,
    HEADER_SEARCH_ROWS,
    MAX_COLUMNS,
    Grid,
    HeaderScore,
    check_size,
    stripped,
)
from ml.readers.text import decode

_SEPARATORS = "\t;,|"
_ENCODING_NOTE = "The table was read as {}. If its names look wrong, save it as CSV UTF-8."


def read_delimited(data: bytes, score: HeaderScore) -> Grid:
    check_size(rows=data.rstrip(b"\r\n").count(b"\n"))
    text, encoding = decode(data)
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", text[:4096])) > 2:
        raise InputError("The file is not text, so not a table. Send CSV, TSV or XLSX.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    text = text.lstrip("\ufeff").rstrip("\n\x1a")
    if not text or text.isspace():
        raise InputError(EMPTY)
    check_size(rows=text.count("\n"))

    # Excel obeys this line and does not show it, so it has no row number.
    if hint := re.match(r'"?sep=([\t;,|])"?[\t;,|]*\n', text, re.IGNORECASE):
        text, separator = text[hint.end() :], hint[1]
    else:
        separator = max(_SEPARATORS, key=lambda s: _fit(text[: 1 << 18], s, score))
    if '"' in text:
        text, separator = "\n".join(_unquoted_lines(text, separator)), "\0"

    lines = pl.Series([text]).str.split("\n").explode(empty_as_null=True)
    widths = lines.str.count_matches(separator, literal=True).to_numpy().astype(np.int64) + 1
    check_size(len(lines), int(widths.max()))
    cells = lines.str.split_exact(separator, int(widths.max()) - 1).struct.unnest()
    cells = cells.select(stripped(pl.col(name)).alias(name) for name in cells.columns)
    notes = () if encoding.startswith("utf") else (_ENCODING_NOTE.format(encoding),)
    return Grid(cells, widths, notes=notes)


def _fit(start: str, separator: str, score: HeaderScore) -> tuple[int, int]:
    """The right separator shows the wanted headers, and gives most rows one length."""
    lines = islice(io.StringIO(start), HEADER_SEARCH_ROWS)
    rows = [
        re.sub(r'"([^"]*)"', lambda m: m[1].replace(separator, " "), line).split(separator)
        for line in lines
    ]
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    known = max(score([cell.strip() for cell in row[:MAX_COLUMNS]]) for row in rows)
    return known, max(lengths.values(), default=0)


def _unquoted_lines(text: str, separator: str) -> Iterator[str]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    row_number = 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield "\0".join(row).replace("\n", " ")
            row_number += 1
    except csv.Error as error:
        raise InputError(
            f"Row {row_number} has a quotation mark that is not closed where its cell ends "
            f"({error}). Remove the mark, or save the table again from a spreadsheet."
        ) from None
