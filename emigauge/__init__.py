"""The emigauge client: `from emigauge import Client`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emigauge.client import ApiError, Client, JobError, UnreachableError

__all__ = ["ApiError", "Client", "JobError", "UnreachableError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without it.
    if name in __all__:
        from emigauge import client

        return getattr(client, name)
    raise AttributeError(name)
