"""The sheets of an XLSX workbook as grids of the text that a spreadsheet shows.

fastexcel reads the values. It reports neither errors, percentages nor merged cells, and it
allocates a sheet's whole extent at once, so the XML is surveyed for those first.
benchmarks/workbook.py compares the libraries that could do both.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

import fastexcel
import numpy as np
import polars as pl
from defusedxml import ElementTree

from ml.errors import InputError, LimitError
from ml.readers.archive import open_zip, read_member
from ml.readers.table.columns import letter
from ml.readers.table.grid import Grid, check_size, stripped
from ml.readers.table.numbers import ambiguous

MAX_WORKBOOK_BYTES = 256 << 20
MAX_SHEETS = 100

_SHEET_COLUMNS = 16_384
_POSITIONS = {letter(position): position for position in range(_SHEET_COLUMNS)}
_PERCENT_FORMATS = {"9", "10"}  # the built-in 0% and 0.00%


def read_sheets(data: bytes) -> list[Grid]:
    try:
        with open_zip(io.BytesIO(data)) as zipped:
            if sum(member.file_size for member in zipped.infolist()) > MAX_WORKBOOK_BYTES:
                raise LimitError(
                    f"The workbook unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB. Save it as CSV."
                )
            surveys = list(_survey(zipped))
        workbook = fastexcel.read_excel(data)
        return [_grid(workbook, *survey) for survey in surveys]
    except (fastexcel.FastExcelError, ParseError, KeyError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The workbook cannot be opened ({cause}). Save it again as XLSX or CSV."
        ) from None


def _survey(zipped: zipfile.ZipFile) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    """Each visible sheet's name, its cells that are no plain numbers, and its merged cells."""
    parts = {member.filename.lower(): member for member in zipped.infolist()}

    def read(name: str) -> bytes:
        member = parts.get(name.lower())
        return read_member(zipped, member) if member else b"<none/>"

    def tree(name: str) -> Element:
        return ElementTree.fromstring(read(name))

    targets = {rel.get("Id"): rel.attrib["Target"] for rel in tree("xl/_rels/workbook.xml.rels")}
    sheets = tree("xl/workbook.xml").findall("{*}sheets/{*}sheet")
    if len(sheets) > MAX_SHEETS:
        raise LimitError(f"The workbook has over {MAX_SHEETS} sheets. Save the table as CSV.")
    percent_styles = _percent_styles(tree("xl/styles.xml"))
    string_sizes = _elements(read("xl/sharedStrings.xml"), "si").str.len_bytes().to_list()
    area = size = 0
    for sheet in sheets:
        if sheet.get("state", "visible") != "visible":
            continue
        target = targets[next((v for k, v in sheet.items() if k.endswith("}id")), None)]
        xml = read(posixpath.join("/xl", target)[1:])
        cells = _cells(xml)
        rows, columns = cells.select(pl.col("row", "column").max().fill_null(0) + 1).row(0)
        shared = cells.filter(type="s")["value"].cast(pl.Int64, strict=False)
        sizes = shared.replace_strict(range(len(string_sizes)), string_sizes, default=0)
        area, size = area + rows * columns, size + len(xml) + int(sizes.sum())
        check_size(rows, columns, size, cells=area)
        yield sheet.attrib["name"], _shown(cells, percent_styles), _merged(xml, rows)


def _elements(xml: bytes, tag: str) -> pl.Series:
    """Those with content."""
    pattern = rf"(?s)<(?:\w+:)?{tag}(?:\s[^>]*[^/>])?>.*?</(?:\w+:)?{tag}>"
    return _find_all(xml, pattern)


def _find_all(xml: bytes, pattern: str) -> pl.Series:
    found = pl.Series("xml", [xml.decode()]).str.extract_all(pattern)
    return found.explode(empty_as_null=False)


def _cells(xml: bytes) -> pl.DataFrame:
    def attribute(name: str, pattern: str) -> pl.Expr:
        return pl.col("xml").str.extract(rf"""^[^>]*\s{name}=["']{pattern}""")

    return (
        _elements(xml, "c")
        .to_frame()
        .select(
            row=attribute("r", r"[A-Z]+(\d{1,12})").cast(pl.Int64, strict=False) - 1,
            column=attribute("r", "([A-Z]+)").replace_strict(_POSITIONS, default=None),
            style=attribute("s", r"(\d+)"),
            type=attribute("t", r"(\w+)").fill_null("n"),
            value=pl.col("xml").str.extract(r"[<:]v>([^<]+)<"),
            formula=pl.col("xml").str.contains(r"<(\w+:)?f[\s>]"),
        )
        .drop_nulls(["row", "column"])
    )


def _percent_styles(styles: Element) -> list[str]:
    formats = _PERCENT_FORMATS | {
        custom.get("numFmtId")
        for custom in styles.findall("{*}numFmts/{*}numFmt")
        if "%" in re.sub(r'"[^"]*"|\\.', "", custom.get("formatCode", ""))
    }
    cell_styles = enumerate(styles.findall("{*}cellXfs/{*}xf"))
    return [str(index) for index, style in cell_styles if style.get("numFmtId") in formats]


def _shown(cells: pl.DataFrame, percent_styles: list[str]) -> pl.DataFrame:
    kind, value = pl.col("type"), pl.col("value")
    # Under the header `BER (%)`, a cell that shows 0.1% holds 0.001, which is no percentage.
    percent = _as_text((value.cast(pl.Float64, strict=False) * 100).round_sig_figs(15)) + "%"
    text = (
        pl.when(kind == "e")
        .then(value)
        .when((kind == "n") & pl.col("formula") & value.is_null())
        .then(pl.lit("#UNCALCULATED!"))
        .when((kind == "n") & pl.col("style").is_in(percent_styles))
        .then(percent)
    )
    typed = kind.is_in(["s", "str", "inlineStr"])
    return cells.select("row", "column", text=text, typed=typed).filter(
        pl.col("text").is_not_null() | pl.col("typed")
    )


def _merged(xml: bytes, row_count: int) -> pl.DataFrame:
    """Cells merged downwards, whose one value holds for each of their rows."""
    pattern = (
        r"""mergeCell\s+ref=["']"""
        r"(?<column>[A-Z]+)(?<top>[0-9]{1,7}):(?<right>[A-Z]+)(?<end>[0-9]{1,7})"
    )
    return (
        _find_all(xml, pattern)
        .str.extract_groups(pattern)
        .struct.unnest()
        .filter(pl.col("column") == pl.col("right"))
        .select(
            pl.col("column").replace_strict(_POSITIONS, default=None),
            top=pl.col("top").cast(pl.Int64) - 1,
            end=pl.col("end").cast(pl.Int64).clip(upper_bound=row_count),
        )
    )


def _grid(
    workbook: fastexcel.ExcelReader, name: str, shown: pl.DataFrame, merged: pl.DataFrame
) -> Grid:
    # As text, numbers come rounded to nine decimals, which would make a BER of 1e-12 zero.
    as_texts, as_numbers = (
        workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        for dtype in ("string", "float")
    )
    positions = [column.absolute_index for column in as_texts.selected_columns]
    found = dict(
        zip(positions, zip(as_texts.to_polars(), as_numbers.to_polars(), strict=True), strict=True)
    )
    rows = np.arange(as_texts.height)
    cells = {}
    for position in range(max(positions, default=-1) + 1):
        if position not in found:
            cells[str(position)] = pl.Series(dtype=pl.String).clear(len(rows))
            continue
        special = shown.filter(pl.col("row").is_between(0, len(rows) - 1), column=position)
        texts, numbers = found[position]
        texts = _exact(texts, numbers.scatter(special.filter("typed")["row"], None))
        special = special.drop_nulls()
        texts = texts.scatter(special["row"], special["text"])
        spans = merged.filter(pl.col("top") >= 0, column=position).sort("top")
        if spans.height:
            span = np.searchsorted(spans["top"], rows, side="right") - 1
            inside = (span >= 0) & (rows < spans["end"].to_numpy()[span])
            texts = texts.gather(np.where(inside, spans["top"].to_numpy()[span], rows))
        cells[str(position)] = texts
    return Grid(pl.DataFrame(cells), np.full(len(rows), len(cells)), name)


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    text, number = pl.col("text"), pl.col("number")
    rounded = text.str.contains(r"^-?(0|\d+\.\d+)$") & number.is_not_null()
    # A time of day comes on the day before a spreadsheet's calendar begins.
    other = stripped(text.str.replace(r"^(1899-12-3[01]|1904-01-01) ", ""))
    frame = pl.DataFrame({"text": texts, "number": numbers})
    return frame.select(pl.when(rounded).then(_as_text(number)).otherwise(other)).to_series()


def _as_text(number: pl.Expr) -> pl.Expr:
    """A stored 1.234 is never a thousand, whatever the cells typed as text look like."""
    text = number.cast(pl.String).str.strip_suffix(".0")
    return pl.when(ambiguous(text, ".")).then(text + "0").otherwise(text)
