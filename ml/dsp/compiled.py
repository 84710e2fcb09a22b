"""Compiles the loops of a live assessment.

A window is so short that NumPy spends longer on its calls than on the arithmetic. Compiled code
checks no index, so each one must stay in range whatever the samples hold, NaN included.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from llvmlite.binding import add_symbol
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime._nrt_python import c_helpers

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "no_cfunc_wrapper": True,
}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


class _LeanCache(FunctionCache):
    """Loads machine code without starting the compiler, which would take 45 MB in each process."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for name, address in c_helpers.items():  # the allocator, as `rtsys.initialize` names it
            add_symbol(name if name.startswith("_") else f"NRT_{name}", address)
        try:
            return self._load_overload(sig, target_context)
        except (EOFError, UnpicklingError):  # the power failed while it was written
            self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk here is no reason to refuse an assessment
            self._save_overload(sig, data)


def compiled(function: _Function) -> _Function:
    """For Python to call. Other threads run meanwhile, and the machine code is kept on disk."""
    # Numba names what it keeps after the function, and misses a change in the files that it calls.
    function.__qualname__ += f"_{_SOURCES:x}"
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # with no folder to write to, each process compiles for itself
        dispatcher._cache = _LeanCache(function)
    return cast(_Function, dispatcher)


def inner(function: _Function) -> _Function:
    """For compiled functions alone to call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(_Function, njit(**options)(function))
