"""From a model reference to a loaded model."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from app.core.context import Context
from app.core.db import rows
from app.core.ttl_cache import Recent
from app.registry import compiling, models
from app.registry.tables import versions
from emigauge.schemas.common import parse_reference
from ml.family import Kind, family

_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class Served:
    version_id: str  # what a job keeps in its params, so that a promotion cannot change its model
    name: str
    version: int
    kind: Kind
    model: Any


def resolve(ctx: Context, reference: str, kind: Kind | None = None) -> Served:
    """`reference` is `name`, `name@3` or `name@alias`."""
    served = _by_reference(ctx, reference)
    models.require_kind(reference, served.kind, kind)
    return served


def resolve_at_once(ctx: Context, reference: str, kind: Kind) -> Served | None:
    """What `resolve` returns, where that takes no query and no loading."""
    served = _by_reference.peek(ctx, reference)
    return served if served and served.kind == kind else None


@Recent
def _by_reference(ctx: Context, reference: str) -> Served:
    with ctx.db.read() as connection:
        version_id = models.locate(connection, *parse_reference(reference))["id"]
    return load(ctx, version_id)


@lru_cache(maxsize=16)
def load(ctx: Context, version_id: str) -> Served:
    # Requests that arrive together for a new version would each load it.
    with _loading:
        return _load(ctx, version_id)


@lru_cache(maxsize=1)
def _load(ctx: Context, version_id: str) -> Served:
    with ctx.db.read() as connection:
        row = rows.fetch(connection, versions, version_id)
    compiling.wait(ctx)
    model = family(row["kind"]).load(ctx.files.paths(version_id, verify=True))
    return Served(version_id, row["model"], row["version"], row["kind"], model)
