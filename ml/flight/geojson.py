"""A flight's events on a map (RFC 7946)."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

import numpy as np

from ml.family import Json
from ml.flight.explain import ExplainedEvent
from ml.flight.track import Track


def events_geojson(events: Sequence[ExplainedEvent], track: Track) -> Json:
    """Each event is the track flown during it, or the last position known before it."""
    fixed = np.isfinite(track["latitude_deg"])
    times_s = track.times_s[fixed]
    points = np.c_[track["longitude_deg"], track["latitude_deg"]][fixed].round(7).tolist()
    features = []
    for event in events:
        after, stop = np.searchsorted(times_s, (event.start_s + 1e-3, event.end_s)).tolist()
        # The fix that ends a silence may be far from where it began, and no one saw the way there.
        line = [point for point, _ in groupby(points[max(after - 1, 0) : max(stop, after)])]
        geometry: Json | None = None
        if len(line) > 1:
            geometry = {"type": "LineString", "coordinates": line}
        elif line:
            geometry = {"type": "Point", "coordinates": line[0]}
        features.append({"type": "Feature", "geometry": geometry, "properties": asdict(event)})
    return {"type": "FeatureCollection", "features": features}
