from pathlib import Path

from emigauge.client.http import Calls, path
from emigauge.files import Target
from emigauge.schemas.common import parse_reference


class Reports(Calls):
    """Each saves a printable report as one self-contained HTML file, and returns its path."""

    def dataset(self, dataset_id: str, target: Target) -> Path:
        return self._http.download(path("datasets", dataset_id, "report"), target)

    def version(self, reference: str, target: Target) -> Path:
        """`reference` is `name`, `name@3` or `name@alias`."""
        name, version = parse_reference(reference)
        return self._http.download(path("models", name, "versions", version, "report"), target)

    def flight(self, flight_id: str, target: Target) -> Path:
        return self._http.download(path("flights", flight_id, "report"), target)
