from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Unpack

from emigauge.client.http import Calls, path
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import FlightOptions, Period
from emigauge.schemas.flights import Flight, FlightSummary, Reviewed, Timeline


class FlightCalls(Calls):
    def review(self, log: Source, **options: Unpack[FlightOptions]) -> Flight:
        """Upload a flight log and wait for its review."""
        done = self._http.call(Reviewed, "POST", path("flights"), params=options, upload=log)
        return self.get(done.flight_id)

    def get(self, flight_id: str) -> Flight:
        return self._http.call(Flight, "GET", path("flights", flight_id))

    def timeline(self, flight_id: str) -> Timeline:
        return self._http.call(Timeline, "GET", path("flights", flight_id, "timeline"))

    def download(
        self,
        flight_id: str,
        name: Literal["plot.png", "events.geojson", "timeline.csv"],
        target: Target,
    ) -> Path:
        return self._http.download(path("flights", flight_id, name), target)

    def list(self, **filters: Unpack[Period]) -> Iterator[FlightSummary]:
        return self._http.pages(FlightSummary, path("flights"), filters)

    def delete(self, flight_id: str) -> None:
        self._http.request("DELETE", path("flights", flight_id))
