"""Which header means what, and in which unit."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from ml.errors import InputError
from ml.readers.table.units import converts, find_unit, key, symbols_like, words

_BRACKETED = re.compile(r"([^(\[{]*)[(\[{]([^)\]}]*)[)\]}]\s*")


@dataclass(frozen=True)
class Column:
    """A column that a caller wants. Case, spacing and punctuation never matter in names."""

    meaning: str  # the canonical header, such as `frequency_ghz`
    aliases: Sequence[str] = ()  # other names, without a unit
    unit: str | None = None  # values are converted to it; None takes numbers as they stand
    text: bool = False
    vague_aliases: Sequence[str] = ()  # names that count only beside a unit that converts
    required: bool = True
    blank_ok: bool = False  # an empty or `n/a` cell is then NaN or "", and no bad row
    needs_unit: bool = False  # refuse to assume `unit` where the table states none
    any_unit: bool = False  # take numbers as they stand where their unit does not convert
    low: float = -math.inf
    high: float = math.inf
    bounds: str = ""  # the signs that may lead a number, of "<" and ">"
    named_values: Mapping[str, float] = field(default_factory=dict)  # words in place of numbers

    @cached_property
    def names(self) -> frozenset[str]:
        own = words(self.meaning)
        stems = [
            "".join(own[:cut])
            for cut in range(1, len(own))
            if self.unit and converts("".join(own[cut:]), self.unit)
        ]
        return frozenset(
            [*(stems[:1] or ["".join(own)]), *map(key, (*self.aliases, *self.vague_aliases))]
        )

    def unit_in(self, header: str) -> str | None:
        """The unit that a header of this meaning states, "" for none, or None if it is not ours."""
        unit = self._unit_in(header)
        if unit is not None and not (unit and self.accepts(unit)):
            stem = key(split_unit(header)[0])
            if any(stem.removesuffix(key(unit)) == key(name) for name in self.vague_aliases):
                return None
        return unit

    def _unit_in(self, header: str) -> str | None:
        parts = words(header)
        if "".join(parts) in self.names:
            return ""
        name, unit = split_unit(header)
        if key(name) in self.names:
            return unit
        if name != header and (in_name := self.unit_in(name)):
            agree = key(unit) in ("", words(name)[-1]) or find_unit(unit) == find_unit(in_name)
            return in_name if agree else f"{in_name} or {unit}"
        for cut in range(1, len(parts)):
            if not self.text and "".join(parts[:cut]) in self.names:
                found = find_unit("".join(parts[cut:]).removeprefix("in"))
                if found and self.accepts(found.symbol):
                    return found.symbol
                if found and found.quantity in ("level", "power"):
                    return found.symbol  # so that `snr_dbm` is refused, not overlooked
        return None

    def accepts(self, unit: str) -> bool:
        return not unit or self.unit is None or converts(unit, self.unit)


class ColumnMatch(NamedTuple):
    column: Column
    position: int
    unit: str


def split_unit(header: str) -> tuple[str, str]:
    """A name and what follows it in brackets."""
    found = _BRACKETED.fullmatch(unicodedata.normalize("NFKC", header))
    return (found[1].strip(), found[2].strip(" -")) if found else (header, "")


def letter(position: int) -> str:
    """As a spreadsheet names its columns."""
    return (letter(position // 26 - 1) if position >= 26 else "") + chr(65 + position % 26)


def header_test(columns: Sequence[Column], mapping: Mapping[str, str]) -> Callable[[str], bool]:
    """Tells whether a cell reads as a wanted header."""
    named = {key(split_unit(header)[0]) for header in mapping.values()} - {""}
    names = tuple(named.union(*(column.names for column in columns)))
    has_numbers = any(not name[:1].isalpha() for name in names)

    @lru_cache(4096)
    def is_header(cell: str) -> bool:
        if not has_numbers and cell.lstrip("-")[:1].isdigit():  # the quick way out for most
            return False
        if len(cell) > 200 or not key(cell).startswith(names):
            return False
        return key(split_unit(cell)[0]) in named or any(
            c.unit_in(cell) is not None for c in columns
        )

    return is_header


def match_headers(
    headers: Mapping[int, str], columns: Sequence[Column], mapping: Mapping[str, str]
) -> list[ColumnMatch]:
    """`mapping` settles what it names, and the other headers are matched by meaning."""
    settled = dict(
        _mapped(meaning, header, headers, columns) for meaning, header in mapping.items()
    )
    taken = {match.position for match in settled.values() if match}
    candidates: dict[str, list[ColumnMatch]] = {column.meaning: [] for column in columns}
    for position, header in headers.items():
        readings = [
            ColumnMatch(column, position, unit)
            for column in columns
            if position not in taken
            and column.meaning not in settled
            and (unit := column.unit_in(header)) is not None
        ]
        if readings:
            best = max(readings, key=lambda match: match.column.accepts(match.unit))
            candidates[best.column.meaning].append(best)

    matches = [match for match in settled.values() if match]
    matches += [_only(found, headers) for found in candidates.values() if found]
    found = {match.column.meaning for match in matches}
    if missing := [c.meaning for c in columns if c.required and c.meaning not in found]:
        raise InputError(
            f"The table has no column for {', '.join(missing)}. Its headers are "
            f"{_listed(headers)}. Rename a column, or map it: {missing[0]}=HEADER.",
            code="missing_column",
        )
    return sorted(matches, key=lambda match: match.position)


def unit_refusal(match: ColumnMatch, header: str) -> InputError:
    unit = match.column.unit or ""
    cause = (
        f"is in {match.unit!r}, which does not convert to {unit}"
        if match.unit
        else "states no unit"
    )
    example = f"{split_unit(header)[0]} ({unit})"
    return InputError(
        f"The column {header!r} {cause}. Put one of {', '.join(symbols_like(unit))} in its "
        f"header, as in {example!r}, or map it with its unit: {match.column.meaning}={example}.",
        code="unknown_unit",
    )


def _only(found: list[ColumnMatch], headers: Mapping[int, str]) -> ColumnMatch:
    meaning = found[0].column.meaning
    found = [m for m in found if key(headers[m.position]) == key(meaning)] or found
    found = [m for m in found if m.column.accepts(m.unit)] or found
    if len(found) > 1:
        rivals = " and ".join(
            f"{headers[m.position]!r} (column {letter(m.position)})" for m in found
        )
        raise InputError(
            f"{rivals} could each be {meaning}. Rename one, or map the right one: "
            f"{meaning}=column {letter(found[0].position)}.",
            code="ambiguous_column",
        )
    return found[0]


def _mapped(
    meaning: str, header: str, headers: Mapping[int, str], columns: Sequence[Column]
) -> tuple[str, ColumnMatch | None]:
    column = next((c for c in columns if c.meaning == meaning), None) or next(
        (c for c in columns if c.unit_in(meaning) is not None), None
    )
    if column is None:
        raise InputError(
            f"The column mapping names {meaning!r}, which has no meaning here. "
            f"Use one of {', '.join(c.meaning for c in columns)}."
        )
    if not header.strip():
        return column.meaning, None
    name, unit = split_unit(header)
    positions = (
        [p for p, h in headers.items() if h == header.strip()]
        or [p for p, h in headers.items() if key(h) == key(header)]
        or [
            p
            for p, h in headers.items()
            if key(name) in (key(split_unit(h)[0]), key(f"column {letter(p)}"))
        ]
    )
    if len(positions) != 1:
        raise InputError(
            f"The column mapping gives {header!r} for {meaning}, but the table has "
            f"{len(positions) or 'no'} such columns. Its headers are {_listed(headers)}. "
            f"Give one of them, or a letter: {meaning}=column A.",
            code="missing_column",
        )
    unit = unit or _trailing_unit(headers[positions[0]], column)
    if not unit and meaning != column.meaning:
        unit = column.unit_in(meaning) or ""
    return column.meaning, ColumnMatch(column, positions[0], unit)


def _trailing_unit(header: str, column: Column) -> str:
    parts = words(header)
    endings = (find_unit("".join(parts[cut:])) for cut in range(1, len(parts)))
    stated = (unit.symbol for unit in endings if unit and column.accepts(unit.symbol))
    return split_unit(header)[1] or next(stated, "")


def _listed(headers: Mapping[int, str]) -> str:
    shown = [repr(header[:40]) for header in list(headers.values())[:30]]
    return ", ".join(shown) + (" and more" if len(headers) > 30 else "")
