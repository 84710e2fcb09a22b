"""A lab's questions, each answered as JSON, CSV or a picture. Nothing here is stored."""

import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO

from pydantic_core import to_json

from app.core.context import Context
from app.core.types import Json
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.lidar import Format, MapQuery, SafeFieldQuery, ScanQuery
from ml.csv_export import csv_bytes
from ml.records.lidar.coverage import in_words
from ml.records.lidar.effects import INPUTS
from ml.records.lidar.maps import SusceptibilityGrid, susceptibility
from ml.records.lidar.model import LidarModel


def _as_text(format: Format, answer: Json, rows: Sequence[Json]) -> bytes:
    """The whole answer as JSON, or its rows as CSV."""
    if format == "json":
        return to_json(answer)
    return csv_bytes(list(rows[0]), (list(row.values()) for row in rows))


@lru_cache(maxsize=8)
def _chart(served: Served[LidarModel], distance_m: float | None) -> SusceptibilityGrid:
    return susceptibility(served.model, distance_m)


def _about(ctx: Context, query: MapQuery) -> tuple[SusceptibilityGrid, Json, str]:
    served = serving.resolve(ctx, query.model, "lidar")
    chart = _chart(served, query.distance_m)
    about = {
        "model": served.name,
        "version": served.version,
        "distances_m": chart.distances_m.tolist(),
        "angle_arcs_deg": chart.angle_arcs_deg,
    }
    angles = in_words(chart.angle_arcs_deg, "degrees")
    where = "and distance" if query.distance_m is None else f"at {query.distance_m:g} m"
    return chart, about, f"{served.name}@{served.version}, worst angle ({angles}) {where}"


def susceptibility_map(ctx: Context, query: MapQuery) -> bytes:
    chart, answer, title = _about(ctx, query)
    if query.format == "png":
        from ml.plots import lidar, style

        return style.to_png(lidar.map_figure(chart, title))
    cells = chart.cells()
    answer |= {
        "frequencies_ghz": chart.frequencies_ghz.tolist(),
        "fields_v_per_m": chart.fields_v_per_m.tolist(),
        "cells": cells,
    }
    return _as_text(query.format, answer, cells)


def safe_fields(ctx: Context, query: SafeFieldQuery) -> bytes:
    chart, answer, title = _about(ctx, query)
    points = chart.safe_fields(query.below, query.confidence)
    if query.format == "png":
        from ml.plots import lidar, style

        claim = f"Under {query.below} with {query.confidence:.0%} confidence"
        return style.to_png(lidar.safe_field_figure(points, f"{claim}\n{title}"))
    answer |= {"below": query.below, "confidence": query.confidence, "points": points}
    return _as_text(query.format, answer, points)


def records_from_scans(
    ctx: Context, query: ScanQuery, reference: IO[bytes], exposed: IO[bytes]
) -> bytes:
    from ml.readers.lidar_scan import read_scan
    from ml.records.lidar.scans import match_scans

    with ctx.scratch.folder() as folder:
        for name, source in {"reference": reference, "exposed": exposed}.items():
            with Path(folder, name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
        quiet, disturbed = (
            read_scan(Path(folder, name), name) for name in ("reference", "exposed")
        )
    matched = match_scans(quiet, disturbed, align=query.align)
    if query.format == "png":
        from ml.plots import lidar, style

        return style.to_png(lidar.scans_figure(quiet, disturbed, matched))
    setting = query.frequency_ghz, query.field_v_per_m
    measured = matched.distance_m.tolist(), matched.angle_deg.tolist(), matched.error_m.tolist()
    records = [
        dict(zip((*INPUTS, "error_m"), (distance_m, angle_deg, *setting, error_m), strict=True))
        for distance_m, angle_deg, error_m in zip(*measured, strict=True)
    ]
    notes = []
    if matched.turn_deg and not query.align:
        notes.append(
            f"The LiDAR seems to have turned {matched.turn_deg:g} degrees between the scans, which "
            "explains most of these errors. Scan again with it fixed, or set `align`."
        )
    if matched.lost_count:
        notes.append(
            f"{matched.lost_count} quiet returns were lost. {matched.blinded_count} of them are "
            "more than flicker, and are records whose error is the whole distance."
        )
    answer = {
        "records": records,
        "lost_count": matched.lost_count,
        "unmatched_count": matched.unmatched_count,
        "turn_deg": matched.turn_deg,
        "notes": notes,
    }
    return _as_text(query.format, answer, records)
