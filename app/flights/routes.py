from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import FileResponse

from app.core.http.routing import Ctx, accepted, download, job_of, media, needs, new_router
from app.core.http.uploads import Uploaded
from app.flights import service as flights
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.flights import Flight, FlightSummary, FlightUpload, Reviewed, Timeline

router = new_router("/v1/flights", "Flights")


@router.post(
    "",
    status_code=202,
    responses=job_of(Reviewed),
    openapi_extra=needs("predict", upload="required"),
)
def review_flight(ctx: Ctx, wanted: Annotated[FlightUpload, Query()], upload: Uploaded) -> Response:
    """Review the link in a flight log.

    It takes a MAVLink tlog, a PX4 ULog, an ArduPilot DataFlash log, an EdgeTX or OpenTX CSV, or a
    table of telemetry. The job's result holds `flight_id`.
    """
    return accepted(flights.start_review(ctx, wanted, upload))


@router.get("", openapi_extra=needs("read"))
def list_flights(ctx: Ctx, paging: Annotated[Paging, Query()]) -> Page[FlightSummary]:
    """List reviewed flights, newest first."""
    return flights.find(ctx, paging)


@router.get("/{flight_id}", openapi_extra=needs("read"))
def get_flight(ctx: Ctx, flight_id: str) -> Flight:
    """Fetch a flight's events with their causes, and how early each loss was warned of."""
    return flights.get(ctx, flight_id)


@router.get("/{flight_id}/timeline", response_model=Timeline, openapi_extra=needs("read"))
def get_flight_timeline(ctx: Ctx, flight_id: str) -> Response:
    """Fetch the monitor's verdict at each sample, up to about ten a second."""
    path = flights.file_of(ctx, flight_id, flights.TIMELINE_JSON)
    return FileResponse(path, media_type="application/json")


@router.get(
    "/{flight_id}/timeline.csv",
    response_class=Response,
    responses=media("text/csv"),
    openapi_extra=needs("read"),
)
def download_flight_timeline(ctx: Ctx, flight_id: str) -> Response:
    """Download the timeline as CSV."""
    return download(flights.file_of(ctx, flight_id, flights.TIMELINE_CSV), flights.TIMELINE_CSV)


@router.get(
    "/{flight_id}/plot.png",
    response_class=Response,
    responses=media("image/png"),
    openapi_extra=needs("read"),
)
def get_flight_plot(ctx: Ctx, flight_id: str) -> Response:
    """Fetch a plot of levels, margins and events."""
    return download(flights.file_of(ctx, flight_id, flights.PLOT), flights.PLOT)


@router.get(
    "/{flight_id}/events.geojson",
    response_class=Response,
    responses={200: {"content": {"application/geo+json": {"schema": {"type": "object"}}}}},
    openapi_extra=needs("read"),
)
def get_flight_geojson(ctx: Ctx, flight_id: str) -> Response:
    """Fetch the events as GeoJSON, where the log has positions."""
    path = flights.file_of(ctx, flight_id, flights.GEOJSON)
    return FileResponse(path, media_type="application/geo+json", filename=flights.GEOJSON)


@router.delete("/{flight_id}", status_code=204, openapi_extra=needs("admin"))
def delete_flight(ctx: Ctx, flight_id: str) -> None:
    """Delete a flight's review."""
    flights.delete(ctx, flight_id)
