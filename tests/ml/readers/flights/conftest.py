import pytest


@pytest.fixture
def save(tmp_path):
    def write(*parts):
        data = b"".join(p if isinstance(p, bytes) else f"{p}\n".encode() for p in parts)
        (tmp_path / "log").write_bytes(data)
        return tmp_path / "log"

    return write
