"""An S3 bucket. Its endpoint and credentials come from the usual AWS_ variables."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from app.core.errors import UnavailableError
from ml import disk


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        cause = str(error).partition("\n")[0]
        raise UnavailableError(f"The S3 file store failed: {cause}. Try again soon.") from error


class Bucket:
    def __init__(self, url: str) -> None:
        self._store = S3Store.from_url(
            url,
            # The endpoint's scheme decides on TLS. A long recording outlasts the default 30 s.
            client_options={
                "allow_http": True,
                "timeout": timedelta(hours=1),
                "read_timeout": timedelta(seconds=30),
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )

    def upload(self, name: str, source: Path) -> None:
        with _reachable():
            self._store.put(name, source)

    def download(self, name: str, target: Path) -> bool:
        with _reachable(), suppress(FileNotFoundError), target.open("wb") as file:
            file.writelines(disk.while_room(self._store.get(name).stream()))
            return True
        return False

    def delete(self, name: str) -> None:
        with _reachable(), suppress(FileNotFoundError):
            self._store.delete(name)

    def check(self) -> None:
        with _reachable():
            self._store.list_with_delimiter("none")
