from pathlib import Path
from typing import Unpack

from emigauge.client.http import Calls, path
from emigauge.client.models import version_path
from emigauge.files import Target
from emigauge.options import ImmunityOptions


class ReportCalls(Calls):
    """Each saves a printable report as one self-contained HTML file, and returns its path."""

    def dataset(self, dataset_id: str, target: Target, **query: Unpack[ImmunityOptions]) -> Path:
        return self._http.download(path("datasets", dataset_id, "report"), target, query)

    def version(self, reference: str, target: Target) -> Path:
        """`reference` is `name`, `name@3` or `name@alias`."""
        return self._http.download(version_path(reference, "report"), target)

    def flight(self, flight_id: str, target: Target) -> Path:
        return self._http.download(path("flights", flight_id, "report"), target)

    def survey(self, survey_id: str, target: Target) -> Path:
        return self._http.download(path("surveys", survey_id, "report"), target)
