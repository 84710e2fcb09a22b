"""Which kind of file holds a table. The content decides, never the name."""

import re
import zipfile
from collections.abc import Callable

from ml.errors import InputError
from ml.readers.archive import is_zip, open_zip, read_member, zip_files
from ml.readers.span import Span
from ml.readers.table.delimited import read_delimited
from ml.readers.table.grid import EMPTY, Grid, HeaderScore, check_size
from ml.readers.table.workbook import read_sheets
from ml.readers.text import decode_start

TABLE_ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm")

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook or one with a password",
    b"version https://git-lfs": "a Git LFS pointer",
    b"<!doctype html": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b"%pdf": "a PDF",
    b"\x1f\x8b": "gzip-compressed",
}


def read_grids(span: Span, score: HeaderScore) -> list[Grid]:
    """One grid for each sheet of a workbook, and otherwise just one."""
    if is_zip(span) and not is_workbook(span):
        with open_zip(span.file()) as zipped:
            data = _only_table(zipped)
    else:
        check_size(size=span.size)
        data = span.read(0, span.size)
    if not data:
        raise InputError(EMPTY)
    if data.startswith(b"PK\x03\x04"):
        return read_sheets(data)
    for start, kind in _OTHER_FORMATS.items():
        if data[:64].lstrip().lower().startswith(start):
            raise InputError(f"The file is {kind}, not a table. Send CSV, TSV or XLSX.")
    return [read_delimited(data, score)]


def is_workbook(span: Span) -> bool:
    if not is_zip(span):
        return False
    with open_zip(span.file()) as zipped:
        return "xl/workbook.xml" in zipped.namelist()


def may_be_table(span: Span, is_header: Callable[[str], bool]) -> bool:
    """By the start of the file alone, since thousands of captures beside it may be CSV too."""
    if is_zip(span):
        return True
    cells = set(re.split(r'[\t;,|\r\n"]', decode_start(span).text.replace("\0", "")))
    words = [cell.strip() for cell in cells if re.search(r"[^\W\d_]{2}", cell)]
    return sum(map(is_header, words)) > 1


def _only_table(zipped: zipfile.ZipFile) -> bytes:
    if "content.xml" in zipped.namelist():
        raise InputError("The file is an OpenDocument spreadsheet. Save it as XLSX or CSV.")
    tables = [m for m in zip_files(zipped) if m.filename.lower().endswith(TABLE_ENDINGS)]
    tables = [m for m in tables if not m.filename.lower().endswith(".txt")] or tables
    if len(tables) != 1:
        names = ", ".join(member.filename for member in tables[:5]) or "none"
        raise InputError(f"The zip must hold one CSV, TSV or XLSX table, and holds: {names}.")
    check_size(size=tables[0].file_size)
    return read_member(zipped, tables[0])
