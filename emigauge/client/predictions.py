from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emigauge.client.http import Calls, path
from emigauge.files import Target
from emigauge.schemas.pictures import View
from emigauge.schemas.predictions import Prediction, PredictionSummary


class Predictions(Calls):
    def list(self, **filters: Any) -> Iterator[PredictionSummary]:
        """Filters: `kind`, `model`, `label`, `threat`, `since`, `until`."""
        return self._http.pages(PredictionSummary, path("predictions"), filters)

    def export(self, target: Target, **filters: Any) -> Path:
        """Save what `list` finds as CSV."""
        return self._http.download(path("predictions") + ".csv", target, filters)

    def get(self, prediction_id: str) -> Prediction:
        return self._http.call(Prediction, "GET", path("predictions", prediction_id))

    def download(self, prediction_id: str, name: str, target: Target) -> Path:
        return self._http.download(path("predictions", prediction_id, "files", name), target)

    def picture(self, prediction_id: str, view: View, target: Target, **options: Any) -> Path:
        """Save a PNG of an assessment's capture. Options: `start_s`, `sample_count`."""
        route = path("predictions", prediction_id, "pictures", f"{view}.png")
        return self._http.download(route, target, options)

    def delete(self, prediction_id: str) -> None:
        self._http.request("DELETE", path("predictions", prediction_id))
