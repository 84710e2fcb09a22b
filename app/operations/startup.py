"""What must be so before a service or a worker starts. Any number may do it at once."""

import json
import shutil
from pathlib import Path

from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from app.core.context import Context
from app.core.db.database import lock
from app.core.db.space import keep_writable, make_shrinkable
from app.core.errors import SetupError
from app.core.files import store as files
from app.core.files.blobs import digest_of
from app.registry import models
from app.registry.tables import versions
from emigauge.schemas.names import STARTER
from ml.family import Trained
from ml.link import STARTER_FOLDER

_RECORD_FILE = "version.json"


def prepare(ctx: Context) -> None:
    from app.core.db.schema import migrate

    try:
        migrate(ctx.db)
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise SetupError(f"Cannot open the database: {cause}") from error
    ctx.tidy_folder()
    keep_writable(ctx)
    make_shrinkable(ctx)
    _register_starter(ctx)


def _register_starter(ctx: Context) -> None:
    """Each release's starter becomes a version, so that stored predictions keep their model."""
    shipped = {path.name: digest_of(path) for path in STARTER_FOLDER.glob("*") if path.is_file()}
    with ctx.db.read() as connection:
        if _is_registered(connection, shipped) and ctx.files.blobs.are_sound(shipped.values()):
            return
    with ctx.scratch.folder() as folder:
        for name in shipped:
            shutil.copyfile(STARTER_FOLDER / name, Path(folder, name))
        stored = ctx.files.put_folder(Path(folder))
    trained = Trained(**json.loads((STARTER_FOLDER / _RECORD_FILE).read_bytes()))
    with ctx.db.write() as connection:
        lock(connection, f"model {STARTER}")
        if _is_registered(connection, shipped):
            files.abandon(connection, stored.values())
        else:
            models.add_version(connection, STARTER, "link", trained, stored)


def _is_registered(connection: Connection, shipped: dict[str, str]) -> bool:
    return any(
        shipped == {name: file.digest for name, file in files.owned_by(connection, id).items()}
        for id in connection.scalars(select(versions.c.id).filter_by(model=STARTER)).all()
    )
