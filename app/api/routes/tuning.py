from fastapi import Response

from app.api.routes.models import Name
from app.api.routing import Ctx, accepted, needs, new_router
from app.services.registry import tuning
from emigauge.schemas.jobs import Job
from emigauge.schemas.tuning import Search

router = new_router("/v1/models", "Models")


@router.post("/{name}/searches", status_code=202, response_model=Job, openapi_extra=needs("train"))
def search_hyperparameters(ctx: Ctx, name: Name, wanted: Search) -> Response:
    """Tune MIMT-CNN by Bayesian optimisation, and train a new version with the best settings.

    The search minimises RMSE over accuracy on the validation runs. The job's result holds `model`,
    `version`, `metrics` (on the test runs, which no trial saw), `settings` and `trials`.
    """
    return accepted(tuning.start(ctx, name, wanted))
