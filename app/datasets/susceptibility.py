"""What a campaign measured: where its link lost lock, or which fields disturbed its LiDAR."""

import numpy as np

from app.core.context import Context
from app.core.types import Json
from app.datasets import service as datasets
from emigauge.schemas.immunity import Immunity, ImmunityQuery, ImmunityStep
from emigauge.schemas.susceptibility import Susceptibility
from ml.csv_export import csv_bytes
from ml.errors import InputError
from ml.link.susceptibility import susceptibility
from ml.records.lidar.immunity import SCENE_FILE, Limits, judge, load_test


def _is_lidar(ctx: Context, dataset_id: str, query: ImmunityQuery) -> bool:
    """Any limit in the query asks for LiDAR data, so that none is ignored."""
    is_asked = bool(query.model_dump(exclude_none=True))
    return datasets.get(ctx, dataset_id, "lidar" if is_asked else None).kind == "lidar"


def _judged(ctx: Context, dataset_id: str, query: ImmunityQuery) -> Json:
    test = load_test(datasets.files_of(ctx, dataset_id, "lidar"))
    return judge(test, Limits(**query.model_dump(exclude_none=True)), query.required_v_per_m)


def get(ctx: Context, dataset_id: str, query: ImmunityQuery) -> Susceptibility | Immunity:
    if _is_lidar(ctx, dataset_id, query):
        return Immunity.model_validate(_judged(ctx, dataset_id, query))
    found = susceptibility(datasets.files_of(ctx, dataset_id, "link"))
    return Susceptibility.model_validate(found, from_attributes=True)


def draw(ctx: Context, dataset_id: str, query: ImmunityQuery) -> bytes:
    from ml.plots.lidar import threshold_figure
    from ml.plots.style import to_png
    from ml.plots.susceptibility import susceptibility_figure

    if _is_lidar(ctx, dataset_id, query):
        return to_png(threshold_figure(_judged(ctx, dataset_id, query)))
    return to_png(susceptibility_figure(susceptibility(datasets.files_of(ctx, dataset_id, "link"))))


def steps_csv(ctx: Context, dataset_id: str, query: ImmunityQuery) -> bytes:
    header = list(
        dict.fromkeys(["row", "frequency_ghz", "field_v_per_m", *ImmunityStep.model_fields])
    )
    steps = _judged(ctx, dataset_id, query)["steps"]
    flat = (step | {"over_limit": " ".join(step["over_limit"])} for step in steps)
    return csv_bytes(header, ([step[name] for name in header] for step in flat))


def draw_scene(ctx: Context, dataset_id: str) -> bytes:
    from ml.plots.lidar import scene_figure
    from ml.plots.style import to_png

    files = datasets.files_of(ctx, dataset_id, "lidar")
    if SCENE_FILE not in files:
        raise InputError("That dataset holds records, and this needs scans.", code="wrong_kind")
    test = load_test(files)
    step = next(step for step in test.steps if step.row == test.pictured_row)
    title = f"Row {step.row}: {step.field_v_per_m:g} V/m at {step.frequency_ghz:g} GHz"
    with np.load(files[SCENE_FILE]) as scene:
        return to_png(scene_figure(scene, title))
