"""MATLAB files: which variable holds the samples. The header decides the version."""

import re

import numpy as np

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq import mat5, mat73
from ml.readers.iq.array import Array, Variable, as_stream
from ml.readers.iq.settings import apply_settings
from ml.readers.iq.stream import Stream
from ml.readers.span import Span

MIN_SAMPLES = 16  # anything shorter is a setting
ANALYSER_CHANNEL = re.compile(r"(Ch\d+_)Data")  # Rohde & Schwarz


def open_mat(span: Span, options: CaptureOptions) -> Stream:
    is_hdf5 = span.read(124, 4) in (b"\0\2IM", b"\2\0MI")
    variables = (mat73 if is_hdf5 else mat5).variables(span)
    names = _choose(variables, options.variable)
    arrays = [variables[name].load() for name in names]
    array = arrays[0] if len(arrays) == 1 else _paired(*arrays)
    channel = ANALYSER_CHANNEL.fullmatch(names[0])
    known_real = channel is not None and array.column_count == 1
    stream = as_stream(array, "mat", options, known_real=known_real)

    own = channel[1] if channel else names[0][: names[0].rfind(".") + 1]
    apply_settings(
        stream,
        (
            (name.removeprefix(own), variable.load().read(0, 0, 1)[0, 0])
            for name, variable in variables.items()
            if variable.size == 1
        ),
    )
    return stream


def _choose(variables: dict[str, Variable], asked: str | None) -> list[str]:
    found = [name for name, variable in variables.items() if variable.size >= MIN_SAMPLES]
    if asked is not None:
        names = [name.strip() for name in asked.split(",")]
        if len(names) <= 2 and set(names) <= set(variables):
            return names
        cause = f"The MATLAB file has no numeric variable {asked[:80]!r}."
    elif len(found) == 1:
        return found
    elif sorted(name.lower() for name in found) == ["i", "q"]:
        return sorted(found, key=str.lower)
    else:
        cause = "The MATLAB file holds several arrays."
    if not found:
        raise InputError("The MATLAB file holds no array of samples. Save a numeric vector in it.")
    raise InputError(
        f"{cause} Name the samples with `variable`, or I and Q as `variable=a,b`. There are: "
        f"{', '.join(found[:20])}.",
        code="variable_needed",
    )


def _paired(i: Array, q: Array) -> Array:
    if (i.number, i.length) != (q.number, q.length) or {
        i.column_count,
        i.parts,
        q.column_count,
        q.parts,
    } != {1}:
        raise InputError("I and Q must be real vectors of one length and class. Save them so.")
    return i._replace(parts=2, read=lambda *where: np.hstack([i.read(*where), q.read(*where)]))
