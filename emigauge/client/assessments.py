from collections.abc import Mapping
from typing import Unpack

from emigauge.client.http import Calls, column_pairs, path, prefer
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import AssessmentOptions, BatchOptions
from emigauge.schemas.assessments import Assessment, BatchResult


class AssessmentCalls(Calls):
    def assess(
        self,
        capture: "Source | None" = None,
        *,
        in_worker: bool = False,
        **query: Unpack[AssessmentOptions],
    ) -> Assessment:
        """Assess a file, bytes or a complex array, or telemetry, or both."""
        route = path("link", "assessments")
        return self._http.call(
            Assessment, "POST", route, params=query, upload=capture, headers=prefer(in_worker)
        )

    def assess_batch(
        self,
        source: "Source | None" = None,
        *,
        save_to: Target | None = None,
        columns: Mapping[str, str] | None = None,
        **query: Unpack[BatchOptions],
    ) -> BatchResult:
        """Assess a zip or folder of captures, a table of telemetry, or a stored `dataset_id`."""
        params = {**column_pairs(columns), **query}
        route = path("link", "batches")
        result = self._http.call(BatchResult, "POST", route, params=params, upload=source)
        if save_to:
            self._http.download(path("predictions", result.id, "files", "results.csv"), save_to)
        return result
