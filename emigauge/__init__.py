"""The emigauge client: `from emigauge import Client`."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emigauge.client import ApiError, Client, JobError, UnreachableError

__all__ = ["ApiError", "Client", "JobError", "UnreachableError"]

# httpx does without its own `httpx` command where that cannot be imported. Loading it, with click,
# rich and pygments, takes longer than loading all the rest of httpx.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without it.
    if name in __all__:
        from emigauge import client

        return getattr(client, name)
    raise AttributeError(name)
