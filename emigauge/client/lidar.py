import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from emigauge.client.http import Answer, Params, path, prefer
from emigauge.client.table import RecordCalls
from emigauge.files import Target, save
from emigauge.options import ExposureOptions, SafeFieldOptions
from emigauge.schemas.lidar import AssessedRoute, SafeFields, ScanRecords, SusceptibilityMap
from emigauge.schemas.records import LidarPredictions


class LidarCalls(RecordCalls[LidarPredictions]):
    """`save_to` names files to write the answer to. Each ends in .json, .csv or .png."""

    _kind, _answer = "lidar", LidarPredictions

    def assess_route(
        self, model: str, route: Mapping[str, Any], *, in_worker: bool = False
    ) -> AssessedRoute:
        """`route` is a GeoJSON FeatureCollection of points with a frequency and a field."""
        request = {"params": {"model": model}, "json": route, "headers": prefer(in_worker)}
        return self._http.call(AssessedRoute, "POST", path("lidar", "routes"), **request)

    def susceptibility(
        self, model: str, *, distance_m: float | None = None, save_to: Iterable[Target] = ()
    ) -> SusceptibilityMap:
        query = {"model": model, "distance_m": distance_m}
        return self._fetch(SusceptibilityMap, "GET", "susceptibility", query, save_to)

    def safe_fields(
        self, model: str, *, save_to: Iterable[Target] = (), **query: Unpack[SafeFieldOptions]
    ) -> SafeFields:
        return self._fetch(SafeFields, "GET", "safe-fields", {"model": model, **query}, save_to)

    def records_from_scans(
        self,
        reference: Target,
        exposed: Target,
        *,
        save_to: Iterable[Target] = (),
        **query: Unpack[ExposureOptions],
    ) -> ScanRecords:
        files = {"reference": Path(reference).read_bytes(), "exposed": Path(exposed).read_bytes()}
        return self._fetch(ScanRecords, "POST", "scan-records", query, save_to, files=files)

    def _fetch(
        self,
        result: type[Answer],
        method: str,
        name: str,
        query: Params,
        save_to: Iterable[Target],
        files: dict[str, bytes] | None = None,
    ) -> Answer:
        route = path("lidar", name)
        for target in [save_to] if isinstance(save_to, str | os.PathLike) else save_to:
            params = {**query, "format": Path(target).suffix[1:].lower()}
            save(target, self._http.request(method, route, params=params, files=files).content)
        return self._http.call(result, method, route, params=query, files=files)
