"""The registry: named models, their numbered versions, and the aliases that point at those."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from pydantic import BaseModel
from sqlalchemy import Connection, RowMapping, select

from app.core.context import Context
from app.core.db import rows
from app.core.db.database import lock
from app.core.errors import ConflictError, NotFoundError
from app.core.files import store as files
from app.core.files.store import StoredFile
from app.core.ids import new_id
from app.core.ttl_cache import settle
from app.core.types import Json
from app.history.tables import predictions
from app.jobs import service as jobs
from app.live_links.tables import links
from app.registry.tables import aliases, models, promotions, versions
from emigauge.schemas.common import Page, parse_reference
from emigauge.schemas.models import Model, ModelFilter, ModelVersion, VersionFilter
from emigauge.schemas.names import PRODUCTION, STARTER
from ml.errors import InputError
from ml.family import Kind, Trained
from ml.metrics import margin_shortfall


class NamedModel(BaseModel):
    """The parameter that the jobs on one model have first."""

    model: str


def require_own_name(name: str) -> None:
    if name == STARTER:
        raise ConflictError("`starter` is the model that ships with emigauge. Choose another name.")


def require_free_for(connection: Connection, name: str, kind: Kind) -> None:
    taken_by = connection.scalar(select(models.c.kind).filter_by(name=name))
    if taken_by not in (None, kind):
        raise ConflictError(
            f"{name!r} is a model for {taken_by} data. Choose another name for {kind} data."
        )


def add_version(
    connection: Connection,
    name: str,
    kind: Kind,
    trained: Trained,
    stored: Mapping[str, StoredFile],
    dataset_id: str | None = None,
    seed: int | None = None,
) -> Json:
    """Returns the result of the job that made the version."""
    lock(connection, f"model {name}")
    require_free_for(connection, name, kind)
    counted = models.update().filter_by(name=name).values(last_version=models.c.last_version + 1)
    number = connection.scalar(counted.returning(models.c.last_version))
    if number is None:
        number = 1
        connection.execute(models.insert().values(name=name, kind=kind, last_version=number))
    version = {"id": new_id(), "model": name, "version": number, "kind": kind}
    connection.execute(
        versions.insert().values(**version, dataset_id=dataset_id, seed=seed, **vars(trained))
    )
    files.attach(connection, {str(version["id"]): stored})
    added = read(connection, name, str(number))
    if not added.shortfall and (name == STARTER or aliased(connection, name, PRODUCTION) is None):
        point(connection, added, PRODUCTION, "first", "emigauge")
    return {
        "model": name,
        "version": number,
        "architecture": trained.architecture,
        "aliases": read(connection, name, str(number)).aliases,
        "metrics": trained.metrics,
        "shortfall": added.shortfall,
    }


def aliased(connection: Connection, name: str, alias: str) -> int | None:
    pointed = select(versions.c.version).join(aliases)
    return connection.scalar(pointed.where(aliases.c.model == name, aliases.c.alias == alias))


def point(
    connection: Connection,
    target: ModelVersion,
    alias: str,
    action: str,
    actor: str,
    comparisons: Sequence[Json] = (),
    move_id: str | None = None,
) -> RowMapping:
    """Move an alias, and return its new entry in the history."""
    which = {"model": target.model, "alias": alias}
    entry = promotions.insert().values(
        id=move_id or new_id(),
        action=action,
        from_version=aliased(connection, target.model, alias),
        to_version=target.version,
        actor=actor,
        comparisons=comparisons,
        **which,
    )
    connection.execute(aliases.delete().filter_by(**which))
    connection.execute(aliases.insert().values(version_id=target.id, **which))
    return connection.execute(entry.returning(promotions)).mappings().one()


def locate(connection: Connection, name: str, version_or_alias: str) -> RowMapping:
    """A version's id, number and kind."""
    query = select(versions.c.id, versions.c.version, versions.c.kind).filter_by(model=name)
    if version_or_alias.isdecimal() and len(version_or_alias) < 10:
        query = query.where(versions.c.version == int(version_or_alias))
    else:
        query = query.join(aliases).where(aliases.c.alias == version_or_alias)
    if row := connection.execute(query).mappings().first():
        return row
    numbers = ", ".join(map(str, read_model(connection, name).versions))
    why = ", which the first version that beats a constant guess receives"
    raise NotFoundError(
        f"The model {name!r} has no version or alias {version_or_alias!r}"
        f"{why if version_or_alias == PRODUCTION else ''}. "
        f"Name one of its versions ({numbers}), as in {name}@N."
    )


def hold(connection: Connection, reference: str | None, kind: Kind) -> None:
    """Require what `reference` names, if anything, and keep it until the transaction ends."""
    if reference:
        name, version_or_alias = parse_reference(reference)
        lock(connection, f"model {name}")
        require_kind(reference, locate(connection, name, version_or_alias)["kind"], kind)


def require_kind(reference: str, found: str, wanted: Kind | None) -> None:
    if wanted not in (None, found):
        raise InputError(
            f"{reference!r} is a model for {found} data, and this needs one for {wanted} data.",
            code="wrong_kind",
        )


def read(connection: Connection, name: str, version_or_alias: str) -> ModelVersion:
    row = rows.fetch(connection, versions, locate(connection, name, version_or_alias)["id"])
    return _described(connection, row)


def _described(connection: Connection, row: RowMapping) -> ModelVersion:
    named = select(aliases.c.alias).filter_by(version_id=row["id"]).order_by("alias")
    owned = files.owned_by(connection, row["id"])
    # From the metrics, since an imported or older version may have been judged more leniently.
    shortfall = margin_shortfall(row["metrics"])
    if not (shortfall or row["beats_constant"]):
        shortfall = "It does no better than a constant guess."
    return ModelVersion(
        **row, aliases=list(connection.scalars(named)), files=list(owned), shortfall=shortfall
    )


def get_version(ctx: Context, name: str, version_or_alias: str) -> ModelVersion:
    with ctx.db.read() as connection:
        return read(connection, name, version_or_alias)


def find_versions(ctx: Context, name: str, wanted: VersionFilter) -> Page[ModelVersion]:
    filters = wanted.model_dump(include={"architecture", "dataset_id"})
    query = select(versions).where(*rows.matching(versions, model=name, **filters))
    with ctx.db.read() as connection:
        read_model(connection, name)
        return rows.page(connection, query, wanted, partial(_described, connection))


def read_model(connection: Connection, name: str) -> Model:
    row = connection.execute(select(models).filter_by(name=name)).mappings().first()
    if row is None:
        raise NotFoundError(f"There is no model {name!r}. List the models, or train one.")
    numbers = select(versions.c.version).filter_by(model=name).order_by("version")
    pointed = select(aliases.c.alias, versions.c.version).join(versions)
    return Model(
        **row,
        versions=list(connection.scalars(numbers)),
        aliases=dict(connection.execute(pointed.where(aliases.c.model == name)).all()),
        rollbacks=_rollbacks(connection, name),
    )


def _rollbacks(connection: Connection, name: str) -> dict[str, int]:
    """Where each alias was before its latest move that has not been undone."""
    moves = select(promotions.c.alias, promotions.c.action, promotions.c.from_version)
    standing: dict[str, list[int | None]] = defaultdict(list)
    for alias, action, before in connection.execute(moves.filter_by(model=name).order_by("id")):
        standing[alias] = (
            standing[alias][:-1] if action == "rolled_back" else [*standing[alias], before]
        )
    return {alias: befores[-1] for alias, befores in standing.items() if befores and befores[-1]}


def get(ctx: Context, name: str) -> Model:
    with ctx.db.read() as connection:
        return read_model(connection, name)


def find(ctx: Context, wanted: ModelFilter) -> Page[Model]:
    query = select(models.c.name).where(
        *rows.matching(models, kind=wanted.kind),
        models.c.name > (wanted.cursor or ""),
        select(versions).filter_by(model=models.c.name).exists(),
    )
    with ctx.db.read() as connection:
        names = connection.scalars(query.order_by("name").limit(wanted.limit + 1)).all()
        return Page(
            items=[read_model(connection, name) for name in names[: wanted.limit]],
            next_cursor=names[wanted.limit - 1] if len(names) > wanted.limit else None,
        )


def delete_version(ctx: Context, name: str, version_or_alias: str) -> None:
    """An alias holds on to its version for as long as there is another that it could move to."""
    with ctx.db.write() as connection:
        lock(connection, f"model {name}")
        version = read(connection, name, version_or_alias)
        if version.aliases and (name == STARTER or len(read_model(connection, name).versions) > 1):
            raise ConflictError(
                f"The alias {version.aliases[0]!r} points at this version. Move it first.",
                code="in_use",
            )
        _delete(connection, version)
    settle()


def delete(ctx: Context, name: str) -> None:
    with ctx.db.write() as connection:
        lock(connection, f"model {name}")
        model = read_model(connection, name)
        require_own_name(name)
        for number in model.versions:
            _delete(connection, read(connection, name, str(number)))
        connection.execute(models.delete().filter_by(name=name))
    settle()


def _delete(connection: Connection, version: ModelVersion) -> None:
    jobs.require_unused(connection, version.id)
    _require_no_link(connection, version)
    in_use = f"Predictions of {version.model}@{version.version} are stored. Delete them first."
    # The foreign key would refuse too, but SQLite counts every one of them first.
    made = select(predictions.c.id).filter_by(version_id=version.id)
    if connection.scalar(made.order_by(predictions.c.label, predictions.c.threat).limit(1)):
        raise ConflictError(in_use, code="in_use")
    connection.execute(aliases.delete().filter_by(version_id=version.id))
    rows.delete(connection, versions, version.id, in_use=in_use)


def _require_no_link(connection: Connection, version: ModelVersion) -> None:
    for link, settings in connection.execute(select(links.c.name, links.c.settings)).all():
        name, which = parse_reference(settings.get("model") or "")
        is_named = int(which) == version.version if which.isdecimal() else which in version.aliases
        if name == version.model and is_named:
            raise ConflictError(
                f"The live link {link!r} uses {name}@{version.version}. Give it another model "
                f"with PUT /v1/links/{link}, or delete it.",
                code="in_use",
            )
