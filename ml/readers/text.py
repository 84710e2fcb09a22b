"""Where the bytes of a user's file become text."""

import re
from typing import NamedTuple

from ml.readers.span import Span

_START_BYTES = 1 << 14
# In UTF-8 and UTF-16 alike, a character ends where an aligned run of four ASCII bytes does.
_WHOLE_CHARACTERS = re.compile(rb"(?:.{4})*[\0-\x7f]{4}", re.DOTALL)


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    from bs4.dammit import UnicodeDammit  # slow to import, and binary captures have no need of it

    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return Decoded(found.unicode_markup or "", found.original_encoding or "utf-8")


def decode_start(span: Span) -> Decoded:
    """A glance at a file that may be long."""
    start = _WHOLE_CHARACTERS.match(span.read(0, _START_BYTES))
    return decode(start[0] if start else b"")
