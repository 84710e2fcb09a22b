"""A flight's events on a map (RFC 7946)."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

from ml.family import Json
from ml.flight.review import FlightEvent
from ml.flight.types import Sample


def events_geojson(
    events: Sequence[FlightEvent],
    samples: Sequence[Sample],
    positions: Sequence[tuple[float, float] | None],
) -> Json:
    """Each event is the track flown during it, or the last position known before it."""
    fixes = [(s.time_s, where) for s, where in zip(samples, positions, strict=True) if where]
    times_s = [time_s for time_s, _ in fixes]
    features = []
    for event in events:
        first = max(bisect_right(times_s, event.start_s) - 1, 0)
        # The fix that ends a silence may be far from where it began, and no one saw the way there.
        stop = max(bisect_left(times_s, event.end_s), bisect_right(times_s, event.start_s))
        track = [[lon, lat] for (lat, lon), _ in groupby(where for _, where in fixes[first:stop])]
        geometry: Json | None = None
        if len(track) > 1:
            geometry = {"type": "LineString", "coordinates": track}
        elif track:
            geometry = {"type": "Point", "coordinates": track[0]}
        features.append({"type": "Feature", "geometry": geometry, "properties": asdict(event)})
    return {"type": "FeatureCollection", "features": features}
