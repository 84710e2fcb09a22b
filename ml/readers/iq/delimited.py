"""I and Q as two columns of text. They are parsed once, in batches, into a temporary file."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from ml.capture import CaptureOptions
from ml.errors import InputError, LimitError
from ml.readers.iq.raw import interleaved
from ml.readers.iq.settings import apply_settings
from ml.readers.iq.stream import Stream, parse_datatype, to_float
from ml.readers.span import Span, spooled
from ml.readers.text import decode_start

MAX_TEXT_BYTES = 256 << 20
MAX_LINE_CHARACTERS = 10_000
HEAD_LINES = 500
BATCH_LINES = 1 << 15
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
SPREADSHEET_ERROR = re.compile(r"#[^\sa-z]+[!?]|#N[/.]?[ABDV]")  # in any language
PARTS = (
    re.compile(r"(.*[\W_])?(i|re|real|in[\W_]?phase)([\W_].*)?", re.IGNORECASE),
    re.compile(r"(.*[\W_])?(q|im|imag|imaginary|quad|quadrature)([\W_].*)?", re.IGNORECASE),
)
NOT_PARTS = re.compile(
    r"(t|n|time.*|sec.*|index|freq.*|mag.*|amp.*|phase.*|angle.*|power.*|level.*)([\W_].*)?",
    re.IGNORECASE,
)
SETTING_LINE = re.compile(
    r"[#%\"]*([^\t;,:=]{1,60})[\t;,:=][ \"]*([\d.,eE+-]*\d) ?([a-zA-Z]{0,4})[\t;,\"]*"
)

Row = tuple[int, list[str]]  # a line's number and its cells


def open_delimited(span: Span, options: CaptureOptions) -> Stream:
    if span.size > MAX_TEXT_BYTES:
        raise LimitError(f"The CSV is over {MAX_TEXT_BYTES >> 20} MiB. Save it in a binary format.")
    lines = _lines(span)
    head = list(islice(lines, HEAD_LINES))
    separator = max("\t;,| ", key=lambda s: sum(_is_data(cells) for _, cells in _rows(head, s)))
    rows = _rows(chain(head, lines), separator)
    top = list(islice(rows, HEAD_LINES))
    first = next((index for index, (_, cells) in enumerate(top) if _is_data(cells)), None)
    if first is None:
        raise InputError(
            "The file is text without two columns of numbers, so it is not a capture. A CSV "
            "capture has one sample in each row: I, then Q.",
            code="not_a_capture",
        )
    columns, width = _columns([cells for _, cells in top[:first]], top[first:])
    _refuse_thousands([cells[at] for _, cells in top[first:] for at in columns if at < len(cells)])
    headed = first > 1 and all(any(map(part.fullmatch, top[first - 2][1])) for part in PARTS)
    if first and _is_damaged(top[first - 1][1], columns, width, headed):
        first -= 1  # to be refused, and not skipped as a title
    blocks = _parsed(chain(top[first:], rows), columns, width)
    stream = interleaved(spooled(blocks), "csv", parse_datatype("cf32_le"), 1, options.channel)
    stream.dataset = None
    settings = (SETTING_LINE.fullmatch(line) for line in head[: top[first][0] - 1])
    apply_settings(stream, ((s[1] + s[3], s[2].replace(",", ".")) for s in settings if s))
    return stream


def _lines(span: Span) -> Iterator[str]:
    text = io.TextIOWrapper(span.file(), decode_start(span).encoding, "replace")
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError("The CSV has very long lines. Save one sample in each row: I, then Q.")
        yield line.strip(" \n\ufeff\x1a\0").replace("\u2212", "-")


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    for number, line in enumerate(lines, start=1):
        if '"' in line or separator == " ":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        else:
            cells = line.split(separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _is_data(cells: list[str]) -> bool:
    return sum(map(bool, map(NUMBER.fullmatch, cells))) > 1 and not _is_comment(cells)


def _is_comment(cells: list[str]) -> bool:
    is_error = len(cells) > 1 and SPREADSHEET_ERROR.fullmatch(cells[0])
    return cells[0].startswith("#") and not is_error


def _refuse_thousands(cells: list[str]) -> None:
    """Whole numbers, of which the large ones have a separator, would read as small fractions."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    if marked and all(map(THOUSANDS.fullmatch, marked)) and len(marked) < len(cells):
        raise InputError(
            f"In the CSV, {marked[0]} could have decimals or thousands. Save the numbers without "
            "a thousands separator."
        )


def _is_damaged(cells: list[str], columns: tuple[int, int], width: int, headed: bool) -> bool:
    """One number where two should be. Only under no header can it be a setting: `fs,2e7`."""
    numbers = [at for at in columns if at < len(cells) and NUMBER.fullmatch(cells[at])]
    setting = re.fullmatch(r"(# ?)?[^\W\d][\w ()\[\]]+", cells[0]) and not headed
    failed = len(cells) > 1 and SPREADSHEET_ERROR.fullmatch(cells[0])
    return bool(failed or (numbers and len(cells) <= width and not setting))


def _columns(above: list[list[str]], data: list[Row]) -> tuple[tuple[int, int], int]:
    """Where I and Q stand, by their headers or as the only two columns, and the most cells."""
    first = data[0][1]
    for header in reversed(above[-3:]):
        i, q = ([at for at, name in enumerate(header) if part.fullmatch(name)] for part in PARTS)
        if len(i) == len(q) == 1 and i != q and len(header) >= len(first):
            return (i[0], q[0]), len(header)
    filled = [at for at, cell in enumerate(first) if cell]
    if len(filled) != 2:
        raise InputError(
            f"The CSV has {len(filled)} columns. Keep two, or head the two that matter I and Q."
        )
    header = above[-1] if above and len(above[-1]) == len(first) else []
    leading = [row[filled[0]] for _, row in data if len(row) == len(first)]
    steps = np.diff([float(c.replace(",", ".")) for c in leading if NUMBER.fullmatch(c)])
    counts_up = len(steps) >= 8 and steps[0] > 0 and np.allclose(steps, steps[0], 0.01, 0)
    if counts_up or any(map(NOT_PARTS.fullmatch, header)):
        raise InputError(
            "The CSV's columns look like time, frequency, magnitude or phase, not I and Q. Export "
            "I/Q samples, or head the columns I and Q if that is what they are."
        )
    return (filled[0], filled[1]), len(first)


def _parsed(rows: Iterator[Row], columns: tuple[int, int], width: int) -> Iterator[bytes]:
    while batch := list(islice(rows, BATCH_LINES)):
        values = []
        for number, cells in batch:
            try:
                if not max(columns) < len(cells) <= width:
                    raise ValueError
                values += [float(cells[at].replace(",", ".")) for at in columns]
            except ValueError:
                if _is_comment(cells):
                    continue
                raise InputError(
                    f"Line {number:,} of the CSV is not a sample: {' | '.join(cells)[:60]!r}. "
                    "Correct or remove it."
                ) from None
        yield to_float(np.array(values)).astype("<f4").tobytes()
