from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, Unpack

from emigauge.client.http import Calls, column_pairs, path
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import FlightFilters, FlightOptions, ReviewAgainOptions, TagOptions
from emigauge.schemas.flights import (
    Flight,
    FlightComparison,
    FlightSummary,
    FlightTrack,
    Reviewed,
    Timeline,
)

FlightFile = Literal["plot.png", "track.png", "events.geojson", "timeline.csv", "log"]


class FlightCalls(Calls):
    def review(
        self,
        log: Source,
        *,
        columns: Mapping[str, str] | None = None,
        **options: Unpack[FlightOptions],
    ) -> Flight:
        """Upload a flight log and wait for its review."""
        return self.get(self.review_many(log, columns=columns, **options).flight_id)

    def review_many(
        self,
        logs: Source,
        *,
        columns: Mapping[str, str] | None = None,
        **options: Unpack[FlightOptions],
    ) -> Reviewed:
        """Upload a folder or a zip of logs, and wait for their reviews."""
        params = {**column_pairs(columns), **options}
        return self._http.call(Reviewed, "POST", path("flights"), params=params, upload=logs)

    def review_again(
        self,
        flight_id: str,
        *,
        columns: Mapping[str, str] | None = None,
        **options: Unpack[ReviewAgainOptions],
    ) -> Flight:
        """Replace a flight's review with one of its kept log, by these options alone."""
        params = {**column_pairs(columns), **options}
        self._http.call(Reviewed, "POST", path("flights", flight_id, "reviews"), params=params)
        return self.get(flight_id)

    def tag(self, flight_id: str, **tags: Unpack[TagOptions]) -> Flight:
        """Set the site and the airframe. One that is left out is cleared."""
        return self._http.call(Flight, "PUT", path("flights", flight_id, "tags"), json=tags)

    def compare(self, **tags: Unpack[TagOptions]) -> FlightComparison:
        """Compare the flights that have these tags, or all: by airframe, site and place."""
        return self._http.call(FlightComparison, "GET", path("flights", "comparison"), params=tags)

    def get(self, flight_id: str) -> Flight:
        return self._http.call(Flight, "GET", path("flights", flight_id))

    def timeline(self, flight_id: str) -> Timeline:
        return self._http.call(Timeline, "GET", path("flights", flight_id, "timeline"))

    def track(self, flight_id: str) -> FlightTrack:
        return self._http.call(FlightTrack, "GET", path("flights", flight_id, "track"))

    def download(self, flight_id: str, name: FlightFile, target: Target) -> Path:
        return self._http.download(path("flights", flight_id, name), target)

    def list(self, **filters: Unpack[FlightFilters]) -> Iterator[FlightSummary]:
        return self._http.pages(FlightSummary, path("flights"), filters)

    def delete(self, flight_id: str) -> None:
        self._http.request("DELETE", path("flights", flight_id))
