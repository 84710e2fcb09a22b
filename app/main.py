"""What the service is made of: its routes, its kinds of job and its chores."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi_offline import FastAPIOffline
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from app import openapi
from app.assessments.batches import assess_batch
from app.assessments.routes import router as assessments
from app.assessments.service import assess_link
from app.captures.routes import router as captures
from app.captures.scans import scan_capture
from app.core.context import Context
from app.core.db.space import give_space_back, keep_writable
from app.core.files.ballast import keep_room_to_start
from app.core.http.observe import Observe
from app.core.http.problems import problem_for
from app.core.keys.routes import router as keys
from app.core.keys.service import admin_key
from app.core.logs import configure_logs
from app.core.settings import ServiceSettings
from app.datasets.routes import router as datasets
from app.datasets.service import import_dataset
from app.flights.jobs import review_flight, review_flight_again
from app.flights.routes import router as flights
from app.history.routes import router as history
from app.jobs.kinds import JobKind
from app.jobs.routes import router as jobs
from app.lidar.flight_paths import assess_route
from app.lidar.routes import router as lidar
from app.live_links.intake import record_silence
from app.live_links.routes import router as live_links
from app.live_links.service import apply_link_retention
from app.live_links.stream import end_streams_on_stop
from app.live_links.watermark import keep_watermark
from app.operations.housekeeping import apply_retention, forget_expired, remove_unowned_files
from app.operations.routes import router as operations
from app.operations.storage import note_free_space
from app.radios.routes import router as radios
from app.records.comparisons import compare_learners
from app.records.routes import router as records
from app.records.service import predict_batch, predict_records
from app.registry.bundles import import_version
from app.registry.evaluations import evaluate_versions
from app.registry.promotions import promote_version
from app.registry.routes import lifecycle_router as lifecycle
from app.registry.routes import router as registry
from app.registry.training import search_hyperparameters, train_version
from app.surveys.jobs import survey_band
from app.surveys.routes import router as surveys
from app.web.reports import router as reports
from app.web.routes import router as web
from app.webhooks.delivery import dispatch_webhooks, forget_old_deliveries
from app.webhooks.routes import router as webhooks

# Routes are tried in order, so the busiest come first.
ROUTERS = (
    assessments,
    live_links,
    captures,
    web,
    datasets,
    flights,
    operations,
    jobs,
    keys,
    lidar,
    lifecycle,
    registry,
    history,
    radios,
    records,
    reports,
    surveys,
    webhooks,
)
JOB_KINDS: dict[str, JobKind[Any]] = {
    kind.name: kind
    for kind in (
        assess_link,
        assess_batch,
        scan_capture,
        survey_band,
        review_flight,
        review_flight_again,
        predict_records,
        predict_batch,
        assess_route,
        import_dataset,
        train_version,
        search_hyperparameters,
        compare_learners,
        evaluate_versions,
        promote_version,
        import_version,
    )
}
# What every worker does now and then, with its interval in seconds. Several may do one at once.
CHORES = (
    (dispatch_webhooks, 0.1),
    (record_silence, 0.25),
    (remove_unowned_files, 1),
    (give_space_back, 2),
    (Context.tidy_folder, 5),
    (apply_retention, 10),
    (apply_link_retention, 60),
    (forget_expired, 60),
    (forget_old_deliveries, 600),
)

_TIDY_EVERY_S = 10


def create_app() -> FastAPI:
    app = FastAPIOffline(
        title="emigauge",
        version=version("emigauge"),
        description=openapi.DESCRIPTION,
        openapi_tags=[{"name": name, "description": line} for name, line in openapi.TAGS.items()],
        redoc_url=None,
        lifespan=_lifespan,
        exception_handlers={HTTPException: problem_for, Exception: problem_for},
        strict_content_type=False,  # the guard refuses cross-site requests by itself
        swagger_ui_parameters=openapi.SWAGGER_UI,
    )
    app.add_middleware(Observe)
    for router in ROUTERS:
        app.include_router(router)
    plain = app.openapi

    @cache
    def completed() -> dict[str, Any]:
        openapi.complete(made := plain())
        return made

    app.openapi = completed  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    settings = ServiceSettings()
    configure_logs(settings.log_level)
    ctx = app.state.ctx = Context(settings, serves_requests=True)
    ctx.scratch.adopt_temporary_files()
    admin_key(ctx)
    end_streams_on_stop()
    tasks = [asyncio.create_task(keep(ctx)) for keep in (_keep_tidy, keep_watermark)]
    yield
    for task in tasks:
        task.cancel()
    ctx.scratch.close()


async def _keep_tidy(ctx: Context) -> None:
    """An API process may have a folder that no worker sees."""
    while True:
        with suppress(OSError, OperationalError):
            note_free_space(ctx)
            await run_in_threadpool(ctx.tidy_folder)
            await run_in_threadpool(keep_room_to_start, ctx.settings)
            await run_in_threadpool(keep_writable, ctx)
        await asyncio.sleep(_TIDY_EVERY_S)
