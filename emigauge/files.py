"""How the client and the commands write a user's files."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

Target = str | os.PathLike[str]


@contextmanager
def replacing(target: Target) -> Iterator[IO[bytes]]:
    """A file to write, which takes the target's place only once it is whole."""
    path = Path(target)
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():  # a private file stays private
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(target: Target, content: bytes) -> None:
    with replacing(target) as file:
        file.write(content)
