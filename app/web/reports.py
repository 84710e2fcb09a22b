"""Printable reports for a lab's test record. Each is one HTML file that loads nothing."""

import hashlib
import re
from base64 import b64encode
from datetime import datetime, timedelta
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi.responses import HTMLResponse

from app.core.http.routing import Ctx, needs, new_router
from app.core.ids import now
from app.datasets import service as datasets
from app.datasets import susceptibility
from app.datasets.routes import Judged
from app.flights import service as flights
from app.registry import models
from app.registry.routes import Name, Version
from app.surveys import service as surveys
from app.web.terms import TERMS
from emigauge.schemas.immunity import Immunity

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")
_STYLE = (_TEMPLATES / "report.css").read_text("utf-8")
_WORDS = TERMS["radios"] | TERMS["interference"] | TERMS["threats"] | TERMS["fields"]
_STYLE_HASH = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'"

router = new_router("/v1", "Reports")


@router.get(
    "/datasets/{dataset_id}/report", response_class=HTMLResponse, openapi_extra=needs("read")
)
def get_dataset_report(ctx: Ctx, dataset_id: str, query: Judged) -> HTMLResponse:
    """Fetch a campaign's printable report, as one self-contained HTML file."""
    dataset = datasets.get(ctx, dataset_id)
    values: dict[str, Any] = {"dataset": dataset, "rows_listed": datasets.ROWS_LISTED}
    if dataset.kind != "table":
        values["curves"] = curves = susceptibility.get(ctx, dataset_id, query)
        if isinstance(curves, Immunity) or curves.sweeps:
            values["figure"] = susceptibility.draw(ctx, dataset_id, query)
        if isinstance(curves, Immunity) and curves.pictured_row:
            values["scene"] = susceptibility.draw_scene(ctx, dataset_id)
    return _page("dataset.html", **values)


@router.get(
    "/models/{name}/versions/{version}/report",
    response_class=HTMLResponse,
    openapi_extra=needs("read"),
)
def get_version_report(ctx: Ctx, name: Name, version: Version) -> HTMLResponse:
    """Fetch a model version's printable report, as one self-contained HTML file."""
    found = models.get_version(ctx, name, version)
    figures = {
        file: ctx.files.path(found.id, file).read_bytes()
        for file in found.files
        if file.endswith(".png")
    }
    dataset = found.dataset_id and datasets.get(ctx, found.dataset_id)
    return _page("version.html", version=found, dataset=dataset, figures=figures)


@router.get("/flights/{flight_id}/report", response_class=HTMLResponse, openapi_extra=needs("read"))
def get_flight_report(ctx: Ctx, flight_id: str) -> HTMLResponse:
    """Fetch a flight's printable report, as one self-contained HTML file."""
    flight = flights.get(ctx, flight_id)
    figure = flights.draw_plot(ctx, flight)
    track = flight.has_positions and flight.options and flights.draw_track(ctx, flight)
    start = flight.started_at and datetime.fromisoformat(flight.started_at)

    def clock(time_s: float) -> str:
        return f"{start + timedelta(seconds=time_s):%H:%M:%S}" if start else ""

    return _page("flight.html", flight=flight, figure=figure, track=track, start=start, clock=clock)


@router.get("/surveys/{survey_id}/report", response_class=HTMLResponse, openapi_extra=needs("read"))
def get_survey_report(ctx: Ctx, survey_id: str) -> HTMLResponse:
    """Fetch a survey's printable report, as one self-contained HTML file."""
    figure = surveys.file_of(ctx, survey_id, "plot.png").read_bytes()
    return _page("survey.html", survey=surveys.get(ctx, survey_id), figure=figure)


def _page(template: str, **values: Any) -> HTMLResponse:
    html = _environment().get_template(template).render(made_at=now(), **values)
    policy = f"{_POLICY}; frame-ancestors 'none'"
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader

    environment = Environment(loader=FileSystemLoader(_TEMPLATES), autoescape=True)
    environment.globals.update(
        policy=_POLICY,
        style=_STYLE,
        release=metadata.version("emigauge"),
        terms=TERMS,
    )
    environment.filters.update(
        number=_number,
        prose=lambda text: re.sub("`([^`]+)`", lambda name: _WORDS.get(name[1], name[1]), text),
        label=_label,
        plain=_plain,
        class_name=_class_name,
        base64=lambda content: b64encode(content).decode(),
        utc=lambda moment: f"{moment:%Y-%m-%d %H:%M} UTC",
    )
    return environment


def _label(name: str) -> str:
    return str(TERMS["fields"].get(name, name.replace("_", " ").capitalize()))


def _class_name(name: str, kind: str) -> str:
    """A table's classes are the user's own."""
    words = {"link": TERMS["interference"], "lidar": TERMS["effects"]}.get(kind, {})
    return str(words.get(name, name))


def _plain(value: object) -> str:
    if isinstance(value, str):  # which may be markup of the template's own
        return value
    if isinstance(value, dict):
        value = [f"{_label(name)}: {_plain(part)}" for name, part in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return "\N{EN DASH}" if value is None else str(value)


def _number(value: object, digits: int = 0, unit: str = "") -> str:
    """An imported version's metrics can hold anything, so what is no number shows as a dash."""
    if isinstance(value, list):
        return " to ".join(_number(end, digits, unit) for end in value)
    if not isinstance(value, int | float):
        return "\N{EN DASH}"
    text = f"{value:,.{digits}%}" if unit == "%" else f"{value:z,.{digits}f} {unit}".rstrip()
    return text.replace("-", "\N{MINUS SIGN}")
