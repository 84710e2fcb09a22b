"""From a model reference to a loaded model."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload
from weakref import WeakValueDictionary

from app.core.context import Context
from app.core.db import rows
from app.core.ttl_cache import TtlCache
from app.registry import compiling, models
from app.registry.tables import versions
from emigauge.schemas.common import parse_reference
from ml.family import Kind, RecordKind, family
from ml.link.types import LinkModel
from ml.records.types import RecordModel

if TYPE_CHECKING:
    from ml.records.lidar.model import LidarModel

Model = TypeVar("Model", covariant=True)

_loading = threading.Lock()
# Beyond the latest few, a model stays loaded for as long as its reference is in use.
_loaded: WeakValueDictionary[tuple[Context, str], "Served[Any]"] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Served(Generic[Model]):
    version_id: str  # what a job keeps in its params, so that a promotion cannot change its model
    name: str
    version: int
    kind: Kind
    model: Model


@overload
def resolve(ctx: Context, reference: str, kind: Literal["link"]) -> Served[LinkModel]: ...
@overload
def resolve(ctx: Context, reference: str, kind: Literal["lidar"]) -> Served["LidarModel"]: ...
@overload
def resolve(ctx: Context, reference: str, kind: RecordKind) -> Served[RecordModel]: ...
@overload
def resolve(ctx: Context, reference: str, kind: Kind | None = None) -> Served[object]: ...
def resolve(ctx: Context, reference: str, kind: Kind | None = None) -> Served[object]:
    """`reference` is `name`, `name@3` or `name@alias`."""
    served = _by_reference(ctx, reference)
    models.require_kind(reference, served.kind, kind)
    return served


def resolve_at_once(
    ctx: Context, reference: str, kind: Literal["link"]
) -> Served[LinkModel] | None:
    """What `resolve` returns, where that takes no query and no loading."""
    served = _by_reference.peek(ctx, reference)
    return served if served and served.kind == kind else None


@TtlCache
def _by_reference(ctx: Context, reference: str) -> Served[Any]:
    with ctx.db.read() as connection:
        version_id = models.locate(connection, *parse_reference(reference))["id"]
    return load(ctx, version_id)


@lru_cache(maxsize=16)
def load(ctx: Context, version_id: str) -> Served[Any]:
    """Its kind was checked by whoever resolved the id, who also knows the model's type."""
    if served := _loaded.get((ctx, version_id)):
        return served
    # Requests that arrive together for a new version would each load it.
    with _loading:
        served = _loaded.get((ctx, version_id)) or _load(ctx, version_id)
        return _loaded.setdefault((ctx, version_id), served)


def _load(ctx: Context, version_id: str) -> Served[object]:
    with ctx.db.read() as connection:
        row = rows.fetch(connection, versions, version_id)
    if row["kind"] == "link":
        compiling.wait(ctx)
    model = family(row["kind"]).load(ctx.files.paths(version_id, verify=True))
    return Served(version_id, row["model"], row["version"], row["kind"], model)
