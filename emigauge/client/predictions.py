from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from emigauge.client.http import Calls, path
from emigauge.files import Target
from emigauge.options import PictureOptions, PredictionFilters
from emigauge.schemas.pictures import View
from emigauge.schemas.predictions import Prediction, PredictionSummary


class PredictionCalls(Calls):
    def list(self, **filters: Unpack[PredictionFilters]) -> Iterator[PredictionSummary]:
        return self._http.pages(PredictionSummary, path("predictions"), filters)

    def export(self, target: Target, **filters: Unpack[PredictionFilters]) -> Path:
        """Save what `list` finds as CSV."""
        return self._http.download(path("predictions") + ".csv", target, filters)

    def get(self, prediction_id: str) -> Prediction:
        return self._http.call(Prediction, "GET", path("predictions", prediction_id))

    def download(self, prediction_id: str, name: str, target: Target) -> Path:
        return self._http.download(path("predictions", prediction_id, "files", name), target)

    def picture(
        self, prediction_id: str, view: View, target: Target, **options: Unpack[PictureOptions]
    ) -> Path:
        """Save a PNG of an assessment's capture."""
        route = path("predictions", prediction_id, "pictures", f"{view}.png")
        return self._http.download(route, target, options)

    def delete(self, prediction_id: str) -> None:
        self._http.request("DELETE", path("predictions", prediction_id))
