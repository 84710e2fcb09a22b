"""The parts that every use case works with. Each process opens one."""

import math
import shutil
from contextlib import suppress

from sqlalchemy import URL

from app.core.broker import Broker
from app.core.db.database import Database
from app.core.errors import DiskFullError
from app.core.files.ballast import make_room_to_start
from app.core.files.blobs import Blobs
from app.core.files.scratch import Scratch
from app.core.files.store import FileStore
from app.core.priority import is_live
from app.core.settings import MB, ServiceSettings

_ANSWER_S = 25  # longer than a statement may wait for a lock


class Context:
    def __init__(self, settings: ServiceSettings, *, serves_requests: bool = False) -> None:
        folder = settings.data_dir
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        make_room_to_start(folder)
        self.settings = settings
        self.db = Database(_database_url(settings), _ANSWER_S if serves_requests else None)
        self.scratch = Scratch(folder / "scratch", settings.min_free_mb * MB)
        # A cache is emptied, so it is never the folder that may hold the only copy of a file.
        contents = folder / ("cache" if settings.files_url else "files")
        self.files = FileStore(self.db, Blobs(contents, self.scratch, settings.files_url))
        self.broker = Broker(
            settings.broker_url.get_secret_value() if settings.broker_url else None
        )

    def require_space(self, size_bytes: int = 0, *, live_share: float = 0.75) -> None:
        """Live work may take that share of the reserve. The rest is for live samples."""
        free_bytes, kept_mb = self.free_bytes(), self.settings.min_free_mb
        kept_bytes = kept_mb * MB * (1 - live_share * is_live.get())
        if (lacking_bytes := kept_bytes + size_bytes - free_bytes) > 0:
            raise DiskFullError(
                f"The service's disk has {free_bytes // MB} MB free and keeps {kept_mb} MB in "
                f"reserve. Free at least {math.ceil(lacking_bytes / MB)} MB, or delete old data."
            )

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.settings.data_dir).free

    def tidy_folder(self) -> None:
        self.scratch.remove_abandoned()
        self.files.blobs.trim_cache(wanted_free_bytes=5 * self.settings.min_free_mb * MB)


def _database_url(settings: ServiceSettings) -> str | URL:
    if settings.database_url:
        return settings.database_url.get_secret_value()
    path = settings.data_dir / "emigauge.db"
    # It holds webhook secrets, and the user's own folder may be open to others.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return URL.create("sqlite", database=str(path))
