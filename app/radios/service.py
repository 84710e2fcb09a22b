"""Radio profiles: the built-in ones, and those that users add."""

from functools import lru_cache

from sqlalchemy import Connection, select

from app.core.context import Context
from app.core.db.database import lock
from app.core.errors import ConflictError, NotFoundError
from app.live_links.tables import links
from app.radios.tables import radios
from ml.errors import InputError
from ml.flight.radios import Radio, built_in_radios


@lru_cache(maxsize=64)
def parse(profile: str) -> Radio:
    return Radio.model_validate_json(profile)


def every(connection: Connection) -> dict[str, Radio]:
    """A user's profile keeps its name if a later release ships one called the same."""
    own = connection.execute(select(radios).order_by(radios.c.name))
    return {**built_in_radios(), **{name: parse(profile) for name, profile in own}}


def require(connection: Connection, name: str | None) -> None:
    if name is not None and name not in (known := every(connection)):
        raise InputError(f"No radio is called {name!r}. Use one of {', '.join(known)}.")


def find(ctx: Context) -> dict[str, Radio]:
    with ctx.db.read() as connection:
        return every(connection)


def get(ctx: Context, name: str) -> Radio:
    if name not in (known := find(ctx)):
        raise NotFoundError(f"No radio is called {name!r}. There are: {', '.join(known)}.")
    return known[name]


def put(ctx: Context, name: str, radio: Radio) -> None:
    with ctx.db.write() as connection:
        lock(connection, "radios")
        _remove(connection, name)
        connection.execute(radios.insert().values(name=name, profile=radio.model_dump_json()))


def delete(ctx: Context, name: str) -> None:
    with ctx.db.write() as connection:
        lock(connection, "radios")
        if not _remove(connection, name):
            raise NotFoundError(f"No radio is called {name!r}. List them to find its name.")
        if user := connection.scalar(select(links.c.name).filter_by(radio=name).limit(1)):
            raise ConflictError(f"The link {user!r} uses it. Change that first.", code="in_use")


def _remove(connection: Connection, name: str) -> bool:
    removed = bool(connection.execute(radios.delete().filter_by(name=name)).rowcount)
    if not removed and name in built_in_radios():
        raise ConflictError(f"{name!r} is built in. Save your version under another name.")
    return removed
