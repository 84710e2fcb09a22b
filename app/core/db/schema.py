"""Brings a database up to this program's tables."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

import migrations
from app.core.db.database import Database, lock
from app.core.errors import SetupError


def _config() -> Config:
    config = Config()
    config.set_main_option(
        "script_location", str(Path(migrations.__file__).parent).replace("%", "%%")
    )
    return config


def _is_current(connection: Connection) -> bool:
    scripts = ScriptDirectory.from_config(_config())
    current = MigrationContext.configure(connection).get_current_revision()
    if current not in (None, *(script.revision for script in scripts.walk_revisions())):
        raise SetupError(
            f"The database has schema {current}, which a newer emigauge wrote. Upgrade emigauge."
        )
    return current == scripts.get_current_head()


def migrate(database: Database) -> None:
    """Safe to call from several processes at once: they take turns in one transaction each."""
    with database.write() as connection:
        lock(connection, "migrate")
        if not _is_current(connection):
            config = _config()
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def require_current(database: Database) -> None:
    with database.read() as connection:
        if not _is_current(connection):
            raise SetupError(
                "This version of emigauge has never run on that database. Check --data-dir and "
                "EMIGAUGE_DATABASE_URL, or use the version that the service runs."
            )
