"""Where a service keeps its data, and the two files by which a client on that machine finds it."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_data_path

KEY_FILE = "api-key"
URL_FILE = "url"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def default_data_dir() -> Path:
    return user_data_path("emigauge", appauthor=False)


def find_data_dir(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.getenv("EMIGAUGE_DATA_DIR") or default_data_dir()).expanduser()


def find_url(data_dir: Path) -> str:
    return os.getenv("EMIGAUGE_URL") or _local_url(data_dir)


def find_key(data_dir: Path, url: str) -> str:
    """The folder's key is for the service on this machine, and goes to no other."""
    is_local = urlsplit(url).hostname in (*LOOPBACK, urlsplit(_local_url(data_dir)).hostname)
    return os.getenv("EMIGAUGE_API_KEY") or (_read(data_dir / KEY_FILE) if is_local else "")


def _local_url(data_dir: Path) -> str:
    return _read(data_dir / URL_FILE) or "http://127.0.0.1:8000"


def _read(path: Path) -> str:
    return path.read_text().strip() if path.is_file() else ""
