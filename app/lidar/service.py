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
from ml.records.lidar.immunity import LIMITS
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
    from ml.readers.lidar import Playback
    from ml.records.lidar.reference import scene_of
    from ml.records.lidar.scans import compare_scans, read_scan

    scans, playback = [], Playback()
    with ctx.scratch.folder() as folder:
        for name, source in {"reference": reference, "exposed": exposed}.items():
            with Path(folder, name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
            scans.append(read_scan(Path(folder, name), name, playback))
    pair = compare_scans(scans[0], scans[1], query.align)
    setting = query.frequency_ghz, query.field_v_per_m
    if query.format == "png":
        from ml.plots import lidar, style

        title = f"{query.field_v_per_m:g} V/m at {query.frequency_ghz:g} GHz"
        return style.to_png(lidar.scene_figure(scene_of(pair.reference, pair.dwell.worst), title))
    header = (*INPUTS, "error_m")
    rows = [(distance, angle, *setting, error) for distance, angle, error in pair.records.tolist()]
    if query.format == "csv":
        return csv_bytes(header, rows)
    notes = [*filter(None, [pair.dwell.measured.note]), *sorted(playback.notes)]
    if pair.dwell.motion and not query.align:
        notes.append(
            "That explains most of these errors. Scan again with it fixed, or set `align`."
        )
    return to_json(
        {
            "measured": pair.dwell.measured.judged(LIMITS),
            "records": [dict(zip(header, row, strict=True)) for row in rows],
            "lost_count": pair.lost_count,
            "unmatched_count": pair.unmatched_count,
            "turn_deg": pair.turn_deg,
            "notes": notes + pair.reference.notes,
        }
    )
