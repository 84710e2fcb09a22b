"""Compiles the loops of a live assessment.

A window is so short that NumPy spends longer on its calls than on the arithmetic. Compiled code
checks no index, so each one must stay in range whatever the samples hold, NaN included.
"""

import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

from ml.capture import Samples

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def compiled(function: _Function) -> _Function:
    """For Python to call. Other threads run meanwhile, and the machine code is kept on disk."""
    # Numba names what it keeps after the function, and misses a change in the files that it calls.
    function.__qualname__ += f"_{_SOURCES:x}"
    try:
        dispatcher = njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # with no folder to write to, each process compiles for itself
        dispatcher = njit(nogil=True, **_OPTIONS)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except (EOFError, UnpicklingError):  # the power failed while the cache was written
            dispatcher.recompile()
        except OSError:  # the disk is full, but the machine code is in memory by now
            pass
        return dispatcher(*arguments)

    return cast(_Function, call)


def read_only(samples: Samples) -> Samples:
    """A view in the one form that all samples can take, so that a function is compiled once."""
    view = np.ascontiguousarray(samples, np.complex64).view()
    view.flags.writeable = False
    return view


def inner(function: _Function) -> _Function:
    """For compiled functions to call."""
    return register_jitable(**_OPTIONS)(function)
