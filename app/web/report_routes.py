from fastapi.responses import HTMLResponse

from app.core.http.routing import Ctx, needs, new_router
from app.registry.routes import Name, Version
from app.web import reports

router = new_router("/v1", "Reports")


def _page(html: str) -> HTMLResponse:
    policy = f"{reports.POLICY}; frame-ancestors 'none'"
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})


@router.get(
    "/datasets/{dataset_id}/report", response_class=HTMLResponse, openapi_extra=needs("read")
)
def get_dataset_report(ctx: Ctx, dataset_id: str) -> HTMLResponse:
    """Fetch a campaign's printable report, as one self-contained HTML file."""
    return _page(reports.dataset_report(ctx, dataset_id))


@router.get(
    "/models/{name}/versions/{version}/report",
    response_class=HTMLResponse,
    openapi_extra=needs("read"),
)
def get_version_report(ctx: Ctx, name: Name, version: Version) -> HTMLResponse:
    """Fetch a model version's printable report, as one self-contained HTML file."""
    return _page(reports.version_report(ctx, name, version))


@router.get("/flights/{flight_id}/report", response_class=HTMLResponse, openapi_extra=needs("read"))
def get_flight_report(ctx: Ctx, flight_id: str) -> HTMLResponse:
    """Fetch a flight's printable report, as one self-contained HTML file."""
    return _page(reports.flight_report(ctx, flight_id))
