"""Numbers as people and their spreadsheets write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.readers.table.columns import Column
from ml.readers.table.units import convert, find_unit, key

BLANKS = ["n/a", "na", "n.a.", "#n/a", "nan", "null", "none", "-", "--", "---", "\u2013", "\u2014"]

_PROOF_CELLS = 1000
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_NO_WORD = re.compile(r"(^-)|[\W_]")  # -inf is not inf
_UNSURE = "could have decimals or thousands: remove the separator, or add a fourth decimal"
_CELL = (
    r"^(?<bound>[<>])?=?\s*(?<open>\()?(?<sign>[+-])?\s*"
    r"(?<digits>\d{1,3}(?:[ '\x{2019}]\d{3})+(?:[.,]\d+)?|[\d.,]*\d[.,]?)"
    r"(?<exponent>[eE][+-]?\d+)?(?<close>[)-])?\s*(?<unit>[\p{L}%°][\p{L}/]*)?$"
)


@dataclass(frozen=True)
class Numbers:
    values: NDArray[np.float64]  # NaN where blank or faulty
    faults: pl.Series  # what is wrong with each cell, or null
    bounded: NDArray[np.bool_]
    bare: bool  # some number has no unit beside it


def ambiguous(digits: pl.Expr, mark: str) -> pl.Expr:
    """Such as 1,234: a little over one, or over a thousand."""
    return digits.str.contains(rf"^-?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")


def decimal_marks(columns: Iterable[pl.Series]) -> set[str]:
    """The decimal marks that cells prove to be in use."""
    columns = list(columns)
    if not any(cells.str.contains(r",|\.\d{3}\.").any() for cells in columns):
        return set()
    marks: set[str] = set()
    for cells in columns:
        cell = pl.col("cell")
        for mark in ".,":
            informative = cell.str.contains(mark, literal=True) & ~ambiguous(cell, mark)
            sample = cells.to_frame("cell").filter(informative).head(_PROOF_CELLS).to_series()
            marks.update(_split(sample)["mark"].drop_nulls().unique())
    return marks


def parse_numbers(cells: pl.Series, column: Column, unit: str, table_marks: set[str]) -> Numbers:
    """`unit` is the header's, and yields to one typed in a cell."""
    commas = table_marks == {","} and not cells.str.contains(".", literal=True).any()
    plain = cells.str.replace(",", ".", literal=True) if commas else cells
    plain = plain.cast(pl.Float64, strict=False)
    if (commas or "," not in table_marks) and plain.is_finite().sum() == cells.count():
        faults = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        values = plain.to_numpy()
        if unit and column.unit:
            values = convert(values, unit, column.unit)
        if np.isfinite(values).sum() == cells.count():
            return Numbers(values, faults, np.zeros(len(cells), bool), bool(cells.count()))

    # Taking a cell apart is slow, so it is done once for each distinct cell.
    frame = cells.to_frame("cell").with_row_index()
    first = frame.select(pl.col("index").first().over("cell")).to_series().to_numpy()
    distinct, at = np.unique(first, return_inverse=True)
    found = _parse_written(cells.gather(distinct), column, unit, table_marks)
    return Numbers(found.values[at], found.faults.gather(at), found.bounded[at], found.bare)


def _parse_written(cells: pl.Series, column: Column, unit: str, table_marks: set[str]) -> Numbers:
    parts = _with_values(_split(cells), table_marks)
    values = parts["value"].to_numpy().copy()
    wrong_unit = np.zeros(len(cells), bool)
    numbers = parts.filter(pl.col("value").is_not_null())
    usual = unit or numbers["unit"].drop_nulls().mode().min() or ""
    for typed, rows in numbers.group_by("unit").agg("index").iter_rows():
        source = typed or unit
        if column.unit and source and column.accepts(source):
            values[rows] = convert(values[rows], source, column.unit)
        elif typed:
            # Letters that are no unit, as in 12a, make the cell a name and not a number.
            known = bool(unit or find_unit(typed))
            wrong_unit[rows] = bool(column.unit) or not (known and _is_same(typed, str(usual)))

    named = {_NO_WORD.sub(r"\1", word.lower()): v for word, v in column.named_values.items()}
    word = pl.col("cell").str.to_lowercase().str.replace_all(_NO_WORD.pattern, "${1}")
    parts = parts.with_columns(
        wrong_unit=wrong_unit,
        finite=np.isfinite(values),
        named=word.replace_strict(named, default=None, return_dtype=pl.Float64),
    )
    faults = parts.select(_fault(column)).to_series()
    values = np.where(parts["named"].is_null().to_numpy(), values, parts["named"].to_numpy())
    values[faults.is_not_null().to_numpy()] = np.nan
    bare = (parts["value"].is_not_null() & parts["unit"].is_null()).any()
    return Numbers(values, faults, parts["bound"].is_not_null().to_numpy(), bare)


def _is_same(typed: str, stated: str) -> bool:
    return (find_unit(typed) or key(typed)) == (find_unit(stated) or key(stated))


def _split(cells: pl.Series) -> pl.DataFrame:
    """Each cell's parts, and the decimal mark that it alone proves."""
    tidy = (
        pl.col("cell")
        .str.replace(rf"[\x{{207a}}\x{{207b}}]?[{_SUPERSCRIPTS}]+", "^${0}")
        .str.normalize("NFKC")
        .str.replace_many(["\u2212", "\u2013", "\u2265", "\u2264"], ["-", "-", ">", "<"])
        .str.replace(r"\s*[x\x{d7}*\x{b7}]\s*10(?:\^([+-]?\d+)|(-\d+))", "e${1}${2}")
        .str.replace(r"^([<>]?=?\s*)10\^", "${1}1e")
    )
    digits = pl.col("digits")

    def proves(mark: str, other: str) -> pl.Expr:
        fraction = digits.str.contains(
            rf"^([\d '\x{{2019}}]*|\d{{1,3}}([{other}]\d{{3}})+)[{mark}]\d*$"
        )
        grouped = digits.str.contains(rf"^\d{{1,3}}([{other}]\d{{3}}){{2,}}$")
        return (fraction & (~ambiguous(digits, mark) | pl.col("exponent").is_not_null())) | grouped

    return (
        cells.to_frame("cell")
        .with_row_index()
        .with_columns(parts=tidy.str.extract_groups(_CELL))
        .unnest("parts")
        .with_columns(
            mark=pl.when(proves(".", ","))
            .then(pl.lit("."))
            .when(proves(",", "."))
            .then(pl.lit(","))
        )
    )


def _with_values(parts: pl.DataFrame, table_marks: set[str]) -> pl.DataFrame:
    """A cell such as 1,234 is read as its column proves, or else as its table does."""
    digits, close = pl.col("digits"), pl.col("close")
    marks = set(parts["mark"].drop_nulls().unique()) or table_marks
    unsure = pl.col("mark").is_null() & (ambiguous(digits, ",") | ambiguous(digits, "."))
    usual = pl.lit(next(iter(marks)) if len(marks) == 1 else None, pl.String)
    if not marks:
        usual = pl.when(ambiguous(digits, ".")).then(pl.lit("."))
    mark = pl.when(unsure).then(usual).otherwise("mark")
    plain = (
        pl.when(mark == ",")
        .then(digits.str.replace_all(r"[^\d,]", "").str.replace(",", ".", literal=True))
        .when(mark == ".")
        .then(digits.str.replace_all(r"[^\d.]", ""))
        .when(~digits.str.contains("[.,]"))
        .then(digits.str.replace_all(r"\D", ""))
    )
    size = (plain + pl.col("exponent").fill_null("")).cast(pl.Float64, strict=False)
    balanced = (pl.col("open").is_not_null() == close.eq_missing(")")) & (
        close.is_null() | pl.col("sign").is_null()
    )
    negative = pl.col("sign").eq_missing("-") | close.is_not_null()
    return parts.with_columns(
        value=pl.when(balanced & size.is_finite()).then(
            pl.when(negative).then(-size).otherwise(size)
        ),
        unsure=unsure & mark.is_null(),
    )


def _fault(column: Column) -> pl.Expr:
    cell, bound = pl.col("cell"), pl.col("bound")
    blank = cell.is_null() | cell.str.to_lowercase().is_in(BLANKS)
    return (
        pl.when(blank | pl.col("named").is_not_null())
        .then(None)
        .when("unsure")
        .then(pl.lit(_UNSURE))
        .when(pl.col("value").is_null())
        .then(pl.lit("is not a number"))
        .when("wrong_unit")
        .then(pl.lit(f"is not in {column.unit or 'the unit of its column'}"))
        .when(~pl.col("finite"))
        .then(pl.lit(f"is not a finite number of {column.unit}"))
        .when(bound.is_not_null() & ~pl.lit(column.bounds).str.contains(bound, literal=True))
        .then(pl.lit("is a bound, where a value is needed"))
    )
