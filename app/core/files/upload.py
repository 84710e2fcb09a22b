"""A file that a request brought. It is gone after the request unless it is kept."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from app.core.context import Context
from app.core.files.store import StoredFile
from app.core.ids import new_id


@dataclass(frozen=True)
class Upload:
    source: bytes | Path  # small uploads stay in memory
    digest: str
    size_bytes: int
    filename: str | None
    is_kept: bool = False

    @classmethod
    def of(cls, content: bytes, filename: str | None = None) -> "Upload":
        return cls(content, hashlib.sha256(content).hexdigest(), len(content), filename)

    def keep(self, ctx: Context) -> StoredFile:
        """Moves it into the file store, after which `source` is gone if it was a path."""
        if self.is_kept:
            return StoredFile(self.digest, self.size_bytes)
        if isinstance(self.source, Path):
            return ctx.files.put(self.source, self.digest)
        path = ctx.scratch.path / new_id()
        try:
            path.write_bytes(self.source)
            return ctx.files.put(path, self.digest)
        finally:
            path.unlink(missing_ok=True)
