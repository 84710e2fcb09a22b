"""One name for each kind of interference, however the table spells it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError
from ml.link.types import CLEAN
from ml.readers.table import Records

MAX_CLASSES = 256
MAX_NAME_CHARACTERS = 100

_SPELLINGS = {
    CLEAN: "clean, clear, quiet, baseline, off, no, no interference, no interferer, no jamming, "
    "no jammer, no jam, no emi, unjammed, reference, normal, interference free",
    "cw": "c.w, tone, single tone, cw tone, continuous wave, sine, sine wave, sinusoid, carrier",
    "wgn": "awgn, noise, white noise, gaussian, gaussian noise, white gaussian noise, "
    "additive white gaussian noise, band limited noise",
    "bpsk": "2psk, binary psk",
    "sweep": "swept, chirp, frequency sweep, swept tone, swept cw, lfm",
    "pulse": "pulsed, pulses",
    "fsk": "2fsk",
    "ofdm": "",
    "fm": "",
}


def spelling_key(name: str) -> str:
    """Equal for names that differ only as typing does: `Run 1.`, `run_1`, and `1.0` with `1`."""
    name = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    name = re.sub(r"^(\d+)[.,]0+$", r"\1", name)
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=\w)|(?<=\d)[\s_-]+(?=[^\W\d_])", "", name)


_KNOWN = {
    spelling_key(spelling): name
    for name, spellings in _SPELLINGS.items()
    for spelling in (name, *filter(None, spellings.split(", ")))
}


def read_classes(records: Records) -> NDArray[np.str_]:
    """Known kinds take the project's names. Users' own keep their most frequent spelling."""
    names = unify(records, "interference", _KNOWN)
    if len(kinds := set(names.values()) - {""}) > MAX_CLASSES:
        raise InputError(
            f"The column {records.headers['interference']!r} has {len(kinds):,} different values, "
            f"and {MAX_CLASSES} classes is the limit. Map the right one: interference=HEADER."
        )
    if renamed := [f"{old!r} as {new}" for old, new in names.items() if old != new and new]:
        records.notes.append(f"Class names were read so: {', '.join(renamed[:30])}.")
    if own := sorted(kinds - set(_SPELLINGS)):
        records.notes.append(f"These are kept as classes of your own: {', '.join(own[:30])}.")
    return np.array([names[text] for text in records["interference"]], str)


def unify(records: Records, meaning: str, known: Mapping[str, str]) -> dict[str, str]:
    """The name to store for each spelling in a column."""
    texts = records.texts(meaning)
    counts = Counter(texts)
    too_long = {text for text in counts if len(text) > MAX_NAME_CHARACTERS}
    records.reject(
        np.array([text in too_long for text in texts]),
        f"{records.headers.get(meaning)} is longer than {MAX_NAME_CHARACTERS} characters",
    )
    chosen = dict(known)
    return {
        text: "" if text in too_long else chosen.setdefault(spelling_key(text), text)
        for text, _ in counts.most_common()
    }
