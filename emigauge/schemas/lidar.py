"""What labs and route planners ask of a LiDAR model."""

from typing import Literal

from pydantic import ConfigDict, Field

from emigauge.schemas.common import Input, Schema, example
from emigauge.schemas.immunity import MeasuredEffect
from emigauge.schemas.records import Effect, Exposure, LidarRecord, ModelQuery, Stored

MAX_ROUTE_POINTS = 20_000

Format = Literal["json", "csv", "png"]


class MapQuery(ModelQuery):
    distance_m: float | None = Field(None, ge=0, le=1e5)
    """To the target. By default, the worst case over the tested distances. In metres."""
    format: Format = "json"


class SafeFieldQuery(MapQuery):
    below: Literal["slight", "moderate", "severe"] = "slight"
    """The class to stay under."""
    confidence: float = Field(0.95, ge=0.5, le=0.99)
    """The least probability of staying under it, at the worst angle."""


class MapCell(Schema):
    frequency_ghz: float
    field_v_per_m: float
    effect: Effect
    """The worst over angle. Outside the tested range it is `unknown` or `severe`."""
    error_m: float | None
    """The median absolute range error at the worst angle. From a campaign of scans, lost returns
    and ghosts count as an error of their class. Null from `stacking`, or if untested. In metres."""


class _Chart(Schema):
    model: str
    version: int
    distances_m: list[float]
    """The distances that the worst case was taken over. In metres."""
    angle_arcs_deg: list[tuple[float, float]]
    """The tested angles, which it was taken over too. An arc through 0 ends past 360.
    In degrees."""


class SusceptibilityMap(_Chart):
    frequencies_ghz: list[float]
    """The map's frequencies. In GHz."""
    fields_v_per_m: list[float]
    """The map's field strengths. In V/m."""
    cells: list[MapCell]
    """All the fields of the first frequency, then those of the next."""


class SafeField(Schema):
    frequency_ghz: float
    field_v_per_m: float | None
    """Every tested field up to this one is safe. Null where none is. In V/m."""
    limited_by: Literal["effect", "tested_range"]
    """`tested_range` where nothing is known of stronger fields."""


class SafeFields(_Chart):
    below: Effect
    """The class that is stayed under."""
    confidence: float
    """The least probability of staying under it."""
    points: list[SafeField]
    """One for each frequency."""


class _GeoJson(Input):
    """Members that the service does not know come back as they were sent."""

    model_config = ConfigDict(extra="allow")


class Point(_GeoJson):
    type: Literal["Point"]
    coordinates: list[float] = Field(min_length=2, max_length=4, examples=[[8.54, 47.37]])
    """Longitude and latitude in degrees, and any altitude. They do not change the answer."""


class Conditions(Exposure, _GeoJson):
    model_config = ConfigDict(extra="allow")

    distance_m: float | None = Field(None, ge=0, le=1e5)
    """To the target. By default, the worst of the tested distances. In metres."""
    angle_deg: float | None = Field(None, ge=-1e6, le=1e6)
    """By default the worst tested angle, as a turning LiDAR passes them all. In degrees."""


class Waypoint(_GeoJson):
    type: Literal["Feature"]
    geometry: Point
    """Where it is."""
    properties: Conditions
    """The field there."""


class Route(_GeoJson):
    model_config = example(
        type="FeatureCollection",
        features=[
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [8.54, 47.37]},
                "properties": {"frequency_ghz": 1.8, "field_v_per_m": 120},
            }
        ],
    )

    type: Literal["FeatureCollection"]
    features: list[Waypoint] = Field(min_length=1, max_length=MAX_ROUTE_POINTS, fail_fast=True)
    """The points of the route."""


class AssessedRoute(Route, Stored):
    """Each point's properties gain its prediction, and the `assessed_at` distance and angle."""

    model_config = ConfigDict(extra="allow", json_schema_extra=None)  # not `Route`'s example

    worst_effect: Effect
    """Over all points. Only `severe` is worse than `unknown`."""
    outside_count: int
    """Points outside the tested range."""


class ScanQuery(Exposure):
    align: bool = False
    """Take out a turn or a shift of the LiDAR between the scans, where one is found."""
    format: Format = "json"


class MeasuredRecord(LidarRecord):
    error_m: float
    """The distance under exposure, less the quiet one. In metres."""


class ScanRecords(Schema):
    measured: MeasuredEffect
    """The effect, as a step of a campaign would have it."""
    records: list[MeasuredRecord]
    """One for each return that both scans have, and for lost ones and ghosts over their limit."""
    lost_count: int
    """Quiet returns that are missing under exposure."""
    unmatched_count: int
    """Returns under exposure at an edge or a gap of the quiet scan, which make no record."""
    turn_deg: float
    """How far the LiDAR seems to have turned between the scans. In degrees."""
    notes: list[str]
