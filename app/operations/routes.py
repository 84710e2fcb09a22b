import asyncio
from importlib.metadata import version

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST

from app.core.http.routing import Ctx, media, needs, new_router
from app.operations import health
from app.operations.storage import storage
from emigauge.schemas.health import Health, Readiness, Storage

router = new_router("", "Operations")

_HEALTH = Health(version=version("emigauge"))


@router.get("/healthz", openapi_extra=needs(None))
async def check_health() -> Health:
    """Tell whether this process answers."""
    return _HEALTH


@router.get(
    "/readyz",
    openapi_extra=needs(None),
    responses={503: {"model": Readiness, "description": "A part is down."}},
)
async def check_readiness(ctx: Ctx, response: Response) -> Readiness:
    """Tell which part of the service is down, if any."""
    # Not in the routes' own pool of threads, which a frozen database fills.
    readiness = await asyncio.to_thread(health.readiness, ctx)
    response.status_code = 200 if readiness.ready else 503
    return readiness


@router.get("/v1/storage", openapi_extra=needs("read"))
def get_storage(ctx: Ctx) -> Storage:
    """Tell how much space is left, and how long it will last."""
    return storage(ctx)


@router.get(
    "/metrics", openapi_extra=needs("read"), response_class=Response, responses=media("text/plain")
)
def get_metrics(ctx: Ctx) -> Response:
    """Fetch Prometheus metrics."""
    return Response(health.render_metrics(ctx), media_type=CONTENT_TYPE_LATEST)
