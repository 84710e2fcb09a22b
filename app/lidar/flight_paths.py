"""The predicted effect along a flight route, so that risky areas can be avoided."""

import numpy as np
from pydantic_core import PydanticSerializationError, from_json

from app.core.context import Context
from app.core.types import Json
from app.history import predictions
from app.history.predictions import Draft, new_answer
from app.jobs.kinds import Finish, Work, job_kind
from app.records.service import RecordsParams, submit_body
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.jobs import Job
from emigauge.schemas.lidar import Route
from emigauge.schemas.records import Effect, Stored
from ml.errors import InputError
from ml.records.lidar.effects import INPUTS
from ml.records.lidar.maps import worst_case_inputs
from ml.records.lidar.model import LidarModel

_LIVE_POINTS = 200  # a point with no angle or distance takes a hundred predictions


class _RouteAnswer(Stored):
    """The points are plain JSON, so that a user's own members come back as they were sent."""

    worst_effect: Effect
    outside_count: int
    features: list[Json]


def assess(ctx: Context, reference: str, route: Route, *, later: bool) -> Json | Job:
    served = serving.resolve(ctx, reference, "lidar")
    try:
        content = route.model_dump_json(exclude_unset=True).encode()
        parsed = from_json(content)
    except (PydanticSerializationError, ValueError):
        raise InputError(
            "The route holds text that is not Unicode, or is nested too deeply. Simplify its "
            "properties."
        ) from None
    if later or len(route.features) > _LIVE_POINTS:
        return submit_body(ctx, assess_route, served, content)
    draft = _draft(served, parsed)
    return _kept_members(parsed) | dict(predictions.record(ctx, draft))


def _kept_members(route: Json) -> Json:
    """Such as `name` and `bbox`. They stay out of a stored answer, whose fields they could hide."""
    return {name: value for name, value in route.items() if name != "features"}


def _draft(served: Served[LidarModel], route: Json) -> Draft[_RouteAnswer]:
    points = route["features"]
    given = np.array(
        [[point["properties"].get(name) for name in INPUTS] for point in points], float
    )
    inputs = worst_case_inputs(served.model, given)
    answers = served.model.predict(inputs)
    features = [
        point
        | {
            "properties": point["properties"]
            | answer
            | {"assessed_at": dict(zip(INPUTS[:2], place, strict=True))}
        }
        for point, answer, place in zip(
            points, answers.as_json(), inputs[:, :2].tolist(), strict=True
        )
    ]
    worst = served.model.headline(answers.counts())
    outside_count = int(answers.outside.any(1).sum())
    answer = new_answer(
        _RouteAnswer, served, worst_effect=worst, outside_count=outside_count, features=features
    )
    return Draft(served.version_id, {"route": route}, answer, worst)


@job_kind("lidar.route", RecordsParams, queue="inference")
def assess_route(work: Work, params: RecordsParams) -> Finish:
    route = from_json(work.upload.read_bytes())
    draft = _draft(serving.load(work.ctx, params.version_id), route)
    return predictions.finish_job(work, draft, more=_kept_members(route))
