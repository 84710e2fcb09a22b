"""Builds the ASGI application of one API process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules
from typing import Any

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from app.api import document, routes
from app.api.document import overview
from app.api.observe import Observe
from app.api.problems import problem_for
from app.logs import configure_logs
from app.services.context import Context
from app.services.operations import access
from app.settings import Settings

_TIDY_EVERY_S = 10


def create_app() -> FastAPI:
    app = FastAPIOffline(
        title="emigauge",
        version=version("emigauge"),
        description=overview.DESCRIPTION,
        redoc_url=None,
        lifespan=_lifespan,
        exception_handlers={HTTPException: problem_for, Exception: problem_for},
        strict_content_type=False,  # the guard refuses cross-site requests by itself
        swagger_ui_parameters=overview.SWAGGER_UI,
    )
    app.add_middleware(Observe)
    routers = {
        module.name: import_module(f"{routes.__name__}.{module.name}").router
        for module in iter_modules(routes.__path__)
    }
    # Routes are tried in order, and those of an included router slowly.
    app.routes[:0] = [*routers.pop("assessments").routes, *routers.pop("links").routes]
    for router in routers.values():
        app.include_router(router)
    plain = app.openapi

    @cache
    def completed() -> dict[str, Any]:
        document.complete(made := plain())
        return made

    app.openapi = completed  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    settings = Settings()
    configure_logs(settings.log_level)
    ctx = app.state.ctx = Context(settings, serves_requests=True)
    ctx.scratch.adopt_temporary_files()
    access.admin_key(ctx)
    tidying = asyncio.create_task(_keep_tidy(ctx))
    yield
    tidying.cancel()
    ctx.scratch.close()


async def _keep_tidy(ctx: Context) -> None:
    """An API process may have a folder that no worker sees."""
    while True:
        with suppress(OSError):
            await run_in_threadpool(ctx.tidy_folder)
        await asyncio.sleep(_TIDY_EVERY_S)
