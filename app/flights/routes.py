from pathlib import PurePosixPath
from typing import Annotated

from fastapi import Depends, Query, Response
from fastapi.responses import FileResponse

from app.core.http.routing import Ctx, accepted, download, job_of, media, needs, new_router
from app.core.http.uploads import Uploaded
from app.flights import jobs
from app.flights import service as flights
from emigauge.schemas.common import Page
from emigauge.schemas.flights import (
    Flight,
    FlightComparison,
    FlightQuery,
    FlightSummary,
    FlightTags,
    FlightTrack,
    FlightUpload,
    Reviewed,
    ReviewOptions,
    Timeline,
)

router = new_router("/v1/flights", "Flights")


def _flight(ctx: Ctx, flight_id: str) -> Flight:
    return flights.get(ctx, flight_id)


Found = Annotated[Flight, Depends(_flight)]


@router.post(
    "",
    status_code=202,
    responses=job_of(Reviewed),
    openapi_extra=needs("predict", upload="required"),
)
def review_flight(ctx: Ctx, wanted: Annotated[FlightUpload, Query()], upload: Uploaded) -> Response:
    """Review the link in a flight log.

    It takes a MAVLink tlog, a PX4 ULog, an ArduPilot DataFlash log, a handset's CSV, a table of
    telemetry, or a zip of up to 1,000 of them. The job's result holds `flight_id`.
    """
    return accepted(jobs.start_review(ctx, wanted, upload))


@router.get("", openapi_extra=needs("read"))
def list_flights(ctx: Ctx, query: Annotated[FlightQuery, Query()]) -> Page[FlightSummary]:
    """List reviewed flights, newest first."""
    return flights.find(ctx, query)


@router.get("/comparison", openapi_extra=needs("read"))
def compare_flights(ctx: Ctx, tags: Annotated[FlightTags, Query()]) -> FlightComparison:
    """Compare the flights that have these tags, or all: by airframe, by site and by place."""
    return flights.compare(ctx, tags)


@router.get("/{flight_id}", openapi_extra=needs("read"))
def get_flight(ctx: Ctx, flight_id: str) -> Flight:
    """Fetch a flight's findings and events, and how early each loss was warned of."""
    return flights.get(ctx, flight_id)


@router.put("/{flight_id}/tags", openapi_extra=needs("predict"))
def tag_flight(ctx: Ctx, flight_id: str, tags: FlightTags) -> Flight:
    """Set a flight's site and airframe. One that is left out is cleared."""
    return flights.tag(ctx, flight_id, tags)


@router.post(
    "/{flight_id}/reviews",
    status_code=202,
    responses=job_of(Reviewed),
    openapi_extra=needs("predict"),
)
def review_flight_again(
    ctx: Ctx, flight_id: str, options: Annotated[ReviewOptions, Query()]
) -> Response:
    """Review the kept log again with these options. The flight keeps its id and its tags."""
    return accepted(jobs.start_review_again(ctx, flight_id, options))


@router.get(
    "/{flight_id}/log",
    response_class=Response,
    responses=media("application/octet-stream"),
    openapi_extra=needs("read"),
)
def download_flight_log(ctx: Ctx, flight: Found) -> Response:
    """Download the log as it was uploaded."""
    path = flights.file_of(ctx, flight, flights.LOG)
    name = PurePosixPath(flight.name).name
    return FileResponse(path, media_type="application/octet-stream", filename=name)


@router.get("/{flight_id}/track", response_model=FlightTrack, openapi_extra=needs("read"))
def get_flight_track(ctx: Ctx, flight: Found) -> Response:
    """Fetch the aircraft's position and state over time, with the margin and the signal."""
    path = flights.file_of(ctx, flight, flights.TRACK)
    return FileResponse(path, media_type="application/json")


@router.get(
    "/{flight_id}/track.png",
    response_class=Response,
    responses=media("image/png"),
    openapi_extra=needs("read"),
)
def get_flight_track_plot(ctx: Ctx, flight: Found) -> Response:
    """Fetch a map of the track, coloured by margin, and a plot of signal against distance."""
    return Response(flights.draw_track(ctx, flight), media_type="image/png")


@router.get("/{flight_id}/timeline", response_model=Timeline, openapi_extra=needs("read"))
def get_flight_timeline(ctx: Ctx, flight: Found) -> Response:
    """Fetch the monitor's verdict at each sample, up to about ten a second."""
    path = flights.file_of(ctx, flight, flights.TIMELINE_JSON)
    return FileResponse(path, media_type="application/json")


@router.get(
    "/{flight_id}/timeline.csv",
    response_class=Response,
    responses=media("text/csv"),
    openapi_extra=needs("read"),
)
def download_flight_timeline(ctx: Ctx, flight: Found) -> Response:
    """Download the timeline as CSV."""
    return download(flights.file_of(ctx, flight, flights.TIMELINE_CSV), flights.TIMELINE_CSV)


@router.get(
    "/{flight_id}/plot.png",
    response_class=Response,
    responses=media("image/png"),
    openapi_extra=needs("read"),
)
def get_flight_plot(ctx: Ctx, flight: Found) -> Response:
    """Fetch a plot of levels, margins and events."""
    return Response(flights.draw_plot(ctx, flight), media_type="image/png")


@router.get(
    "/{flight_id}/events.geojson",
    response_class=Response,
    responses={200: {"content": {"application/geo+json": {"schema": {"type": "object"}}}}},
    openapi_extra=needs("read"),
)
def get_flight_geojson(ctx: Ctx, flight: Found) -> Response:
    """Fetch the events as GeoJSON, where the log has positions."""
    path = flights.file_of(ctx, flight, flights.GEOJSON)
    return FileResponse(path, media_type="application/geo+json", filename=flights.GEOJSON)


@router.delete("/{flight_id}", status_code=204, openapi_extra=needs("admin"))
def delete_flight(ctx: Ctx, flight_id: str) -> None:
    """Delete a flight's review and its log."""
    flights.delete(ctx, flight_id)
