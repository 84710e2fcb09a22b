from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from emigauge.client.http import Calls, path
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import SurveyFilters, SurveyOptions
from emigauge.schemas.surveys import (
    ChannelPlans,
    Survey,
    Surveyed,
    SurveyFile,
    SurveySpectrum,
    SurveySummary,
)


class SurveyCalls(Calls):
    def create(self, source: "Source | None" = None, **options: Unpack[SurveyOptions]) -> Survey:
        """Survey an I/Q file, a complex array, a sweep CSV, or the capture of `capture_id`."""
        done = self._http.call(Surveyed, "POST", path("surveys"), params=options, upload=source)
        return self.get(done.survey_id)

    def get(self, survey_id: str) -> Survey:
        return self._http.call(Survey, "GET", path("surveys", survey_id))

    def spectrum(self, survey_id: str) -> SurveySpectrum:
        return self._http.call(SurveySpectrum, "GET", path("surveys", survey_id, "spectrum"))

    def download(self, survey_id: str, name: SurveyFile, target: Target) -> Path:
        return self._http.download(path("surveys", survey_id, "files", name), target)

    def plans(self) -> ChannelPlans:
        return self._http.call(ChannelPlans, "GET", path("channel-plans"))

    def list(self, **filters: Unpack[SurveyFilters]) -> Iterator[SurveySummary]:
        return self._http.pages(SurveySummary, path("surveys"), filters)

    def delete(self, survey_id: str) -> None:
        self._http.request("DELETE", path("surveys", survey_id))
