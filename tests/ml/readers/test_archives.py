import csv
import gzip
import io
import stat
import tarfile
import zipfile

import numpy as np
import pytest

from ml.capture import CaptureOptions
from ml.csv_export import csv_bytes
from ml.errors import InputError, LimitError, RefusalError
from ml.readers import archive
from ml.readers.archive import is_archive, unpack
from ml.readers.iq import open_recording
from tests.ml.readers.writers import tarred


@pytest.fixture(params=["zip", "tar", "tar.gz"])
def pack(request, tmp_path):
    def pack(*members, link=False):
        path = tmp_path / "upload"
        if request.param == "zip":
            with zipfile.ZipFile(path, "w") as file:
                for name, content in members:
                    info = zipfile.ZipInfo(name)
                    info.external_attr = (stat.S_IFLNK if link else stat.S_IFREG) << 16
                    file.writestr(info, content, zipfile.ZIP_DEFLATED)
        else:
            with tarfile.open(path, "w" + request.param[3:].replace(".", ":")) as file:
                for name, content in members:
                    info = tarfile.TarInfo(name)
                    if link:
                        info.type, info.linkname = tarfile.SYMTYPE, content.decode()
                    else:
                        info.size = len(content)
                    file.addfile(info, io.BytesIO(content))
        return path

    return pack


@pytest.fixture
def into(tmp_path):
    return tmp_path / "into"


def test_files_are_unpacked_without_clutter(pack, into):
    clutter = ["__MACOSX/lab/._a", "lab/.DS_Store", "lab/Thumbs.db", "~$labels.xlsx"]
    path = pack(("./lab/a", b"1"), ("lab\\day 1\\b", b"2"), *((name, b"") for name in clutter))
    assert is_archive(path)
    assert {name: span.read(0, 9) for name, span in unpack(path, into).items()} == {
        "lab/a": b"1",
        "lab/day 1/b": b"2",
    }


@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "{parent}/out", "C:\\out"])
def test_nothing_is_written_outside(pack, into, name):
    with pytest.raises(InputError, match="outside"):
        unpack(pack((name.format(parent=into.parent), b"x")), into)
    assert sorted(p.name for p in into.parent.rglob("*")) == ["into", "upload"]


def test_links_are_refused(pack, into):
    with pytest.raises(InputError, match="link"):
        unpack(pack(("a", b".."), link=True), into)


@pytest.mark.parametrize("second", ["./a", "a/b"])
def test_one_file_never_replaces_another(pack, into, second):
    with pytest.raises(InputError, match="twice"):
        unpack(pack(("a", b"1"), (second, b"2")), into)


def test_limits_hold_before_the_data_is_written(pack, into):
    with pytest.raises(LimitError, match="unpacks to over 1 MiB"):
        unpack(pack(("a", bytes(2 << 20))), into, max_bytes=1 << 20)
    with pytest.raises(LimitError, match="nested"):
        unpack(pack(("a/" * 40 + "b", b"")), into)
    assert not into.read_bytes()
    with pytest.raises(LimitError, match="over 3 files"):
        unpack(pack(*((str(n), b"") for n in range(4))), into, max_members=3)


def test_an_oversized_index_or_header_is_not_loaded(pack, into, monkeypatch):
    monkeypatch.setattr(archive, "_MAX_INDEX_BYTES", 1000)
    is_zip = archive.is_zip(pack(("a", b"")))
    with pytest.raises(LimitError, match="files" if is_zip else "header"):
        unpack(pack(("a" * (2000 if is_zip else 2 << 20), b"")), into)


def test_a_cut_archive_is_named_as_such(pack, into):
    path = pack(("a", np.random.default_rng(0).bytes(20_000)))
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(InputError, match="cut short"):
        unpack(path, into)


TAR = tarred({"a": b"first", "b": b"second", "c": b"third"})
DAMAGED_TARS = {
    "cut header": TAR[:1200],
    "cut between files": TAR[:1024],
    "wrong header": TAR[:1024] + b"c" + TAR[1025:],
    "wrong last header": TAR[:2048] + b"x" + TAR[2049:],
    "blank header": TAR[:1024] + bytes(512) + TAR[1536:],
    "two tars in one": TAR + TAR,
    "wrong checksum": gzip.compress(TAR, 0).replace(b"first", b"wrong"),
}


@pytest.mark.parametrize("damage", DAMAGED_TARS)
def test_a_damaged_tar_never_loses_or_changes_a_file_unseen(tmp_path, into, damage):
    (tmp_path / "upload").write_bytes(DAMAGED_TARS[damage])
    with pytest.raises(InputError, match="damaged or cut short"):
        unpack(tmp_path / "upload", into)


@pytest.mark.parametrize("damage", ["cut header", "wrong header", "wrong last header"])
def test_a_capture_is_not_taken_from_a_damaged_tar(damage):
    with pytest.raises(InputError, match="damaged or cut short"):
        open_recording(DAMAGED_TARS[damage], CaptureOptions(datatype="ci8", variable="a"))


def test_a_chain_of_extended_headers_is_refused(tmp_path, into):
    link = tarred({"é" * 200: b""}, format=tarfile.PAX_FORMAT)[:1024]
    (tmp_path / "upload").write_bytes(link * 3000 + TAR)
    with pytest.raises(RefusalError, match=r"header|damaged"):
        unpack(tmp_path / "upload", into)


def test_exported_text_stays_text():
    texts = ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1", "a;=1", "Störer", "a-b"]
    data = csv_bytes(["=h"], [texts, [-1.5, np.float32("nan"), None, 3, True]])
    assert list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))) == [
        ["'=h"],
        ["'=1+1", "'+1", "'-x", "'@SUM(A1)", "' =1", "'\t'=1", "a;'=1", "Störer", "a-b"],
        ["-1.5", "", "", "3", "true"],
    ]


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz"])
def test_a_compressed_tar_may_be_padded_with_zeros(tmp_path, compression):
    """As BSD tar pads what it writes to a pipe."""
    (tmp_path / "a.bin").write_bytes(b"samples")
    with tarfile.open(path := tmp_path / "a.tar", f"w:{compression}") as tar:
        tar.add(tmp_path / "a.bin", "a.bin")
    path.write_bytes(path.read_bytes().ljust(10240, b"\0"))
    assert unpack(path, tmp_path / "unpacked")["a.bin"].read(0, 99) == b"samples"
