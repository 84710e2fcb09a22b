"""Printable reports for a lab's test record. Each is one HTML file that loads nothing."""

import hashlib
import json
from base64 import b64encode
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.core.context import Context
from app.core.ids import now
from app.datasets import service as datasets
from app.datasets import susceptibility
from app.flights import service as flights
from app.registry import models
from app.web import STATIC_FOLDER

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")
_STYLE = (_TEMPLATES / "report.css").read_text("utf-8")
_STYLE_HASH = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

POLICY = f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'"


def dataset_report(ctx: Context, dataset_id: str) -> str:
    dataset = datasets.get(ctx, dataset_id)
    curves = susceptibility.get(ctx, dataset_id) if dataset.kind == "link" else None
    figure = susceptibility.draw(ctx, dataset_id) if curves and curves.sweeps else None
    return _render(
        "dataset.html",
        dataset=dataset,
        curves=curves,
        figure=figure,
        rows_listed=datasets.ROWS_LISTED,
    )


def version_report(ctx: Context, name: str, version_or_alias: str) -> str:
    found = models.get_version(ctx, name, version_or_alias)
    figures = {
        file: ctx.files.path(found.id, file).read_bytes()
        for file in found.files
        if file.endswith(".png")
    }
    dataset = found.dataset_id and datasets.get(ctx, found.dataset_id)
    return _render("version.html", version=found, dataset=dataset, figures=figures)


def flight_report(ctx: Context, flight_id: str) -> str:
    figure = flights.file_of(ctx, flight_id, flights.PLOT).read_bytes()
    return _render("flight.html", flight=flights.get(ctx, flight_id), figure=figure)


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(made_at=now(), **values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader

    environment = Environment(loader=FileSystemLoader(_TEMPLATES), autoescape=True)
    environment.globals.update(
        policy=POLICY,
        style=_STYLE,
        release=version("emigauge"),
        terms=json.loads((STATIC_FOLDER / "terms.json").read_bytes()),
    )
    environment.filters.update(
        number=_number,
        base64=lambda content: b64encode(content).decode(),
        utc=lambda moment: f"{moment:%Y-%m-%d %H:%M} UTC",
    )
    return environment


def _number(value: object, digits: int = 0, unit: str = "") -> str:
    """An imported version's metrics can hold anything, so what is no number shows as a dash."""
    if isinstance(value, list):
        return " to ".join(_number(end, digits, unit) for end in value)
    if not isinstance(value, int | float):
        return "\N{EN DASH}"
    return f"{value:,.{digits}%}" if unit == "%" else f"{value:z,.{digits}f} {unit}".rstrip()
