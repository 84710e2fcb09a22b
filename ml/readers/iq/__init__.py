"""Open an I/Q capture of any supported format. The content decides, then the name."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq import container, sigmf
from ml.readers.iq.delimited import open_delimited
from ml.readers.iq.iqtar import open_iqtar
from ml.readers.iq.mat import open_mat
from ml.readers.iq.npy import open_npy
from ml.readers.iq.raw import DATATYPE_BY_ENDING, open_raw
from ml.readers.iq.recording import CaptureFile, as_recording
from ml.readers.iq.stream import Stream
from ml.readers.iq.wav import open_wav
from ml.readers.span import Span, in_memory, on_disk
from ml.readers.sweeps import holds_sweeps

__all__ = ["ENDINGS", "SIGNATURES", "CaptureFile", "open_among", "open_band", "open_recording"]

ENDINGS = (
    *DATATYPE_BY_ENDING,
    *(sigmf.META, sigmf.DATA, ".sigmf", ".sigmf.gz", ".sigmf.zip", ".iq.tar"),
    *(".wav", ".rf64", ".mat", ".npy", ".csv", ".tsv", ".bin", ".raw", ".dat", ".iq"),
)
_STARTS = {
    "wav": rb"(?:RIFF|RF64).{4}WAVE",
    "npy": rb"\x93NUMPY",
    "mat": rb"MATLAB \d\.\d MAT-file",
    "zip": rb"PK\x03\x04|PK\x05\x06\0\0",
    "gzip": rb"\x1f\x8b\x08[\0-\x1f]",
    "tar": rb".{257}ustar",
    "lfs": rb"version https://git-lfs",
    "header": rb"\x09\x07\x02\0.(?:strt|bytes|version|rx_rate)|<\?xml [^>]*>\s*<SDR>",
    "html": rb"(?:\xef\xbb\xbf)?\s*<(?i:!doctype |html|\?xml |head>|!-- )",
    "json": rb'(?:\xef\xbb\xbf)?\s*\{\s*"[\w:]+"\s*:',
    "other": rb"\x89PNG\r\n|%PDF-1|\xfd7zXZ\0|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x89HDF\r\n|fLaC\0"
    rb"|OggS\0|BZh\d1AY&|\x28\xb5\x2f\xfd|RIFX.{4}WAVE|riff\x2e\x91|BLUE(?:EEEI|IEEE)",
    # A line end, a digit, and no control code.
    "text": rb"(?=[^\n\r]*[\n\r])[^\0-\x08\x0b-\x0c\x0e-\x1f\x7f]*\d[^\0-\x08\x0e-\x1f\x7f]*\Z",
}
SIGNATURES = re.compile(
    b"|".join(b"(?P<%b>%b)" % (kind.encode(), start) for kind, start in _STARTS.items()), re.DOTALL
)
READERS = {"wav": open_wav, "npy": open_npy, "mat": open_mat, "text": open_delimited}
REFUSALS = {
    "lfs": "This is a Git LFS pointer, not the capture. Fetch the real file with `git lfs pull`.",
    "header": "The samples follow a header that cannot be read, such as those of GNU Radio's "
    "File Meta Sink, QIRX's .uff and SDRangel's .sdriq. Save them as SigMF, WAV or raw samples.",
    "html": "This is an HTML or XML page, not a capture: the download saved a web page under the "
    "capture's name. Download the raw file.",
    "sweeps": "The file holds the sweeps of `hackrf_sweep` or `rtl_power`, which are levels and "
    "not samples. Survey it instead.",
    "other": "This is a picture, a document, or a kind of archive or recording that is not "
    "supported. Send SigMF, raw samples, WAV, .iq.tar, .mat, .npy or CSV, plain or in a zip.",
}
MAX_NESTING = 3
SIGNATURE_BYTES = 512
MIN_ASCII_SHARE = 0.9


class _SweepsError(InputError):
    sweeps: Span


def open_band(source: Path | bytes, options: CaptureOptions) -> CaptureFile | Span:
    """What a survey takes: a capture, or else the unpacked text for `read_sweeps`."""
    span = on_disk(source) if isinstance(source, Path) else in_memory(source)
    if _kind(span.read(0, SIGNATURE_BYTES), "") == "raw" and holds_sweeps(span):
        return span
    try:
        return open_recording(source, options)
    except _SweepsError as error:
        return error.sweeps


def open_recording(source: Path | bytes, options: CaptureOptions) -> CaptureFile:
    """Open a file or a request body. Samples are decoded and checked as they are read.

    A path's neighbours are looked at only where its own name, or theirs, marks a SigMF pair.
    """
    if not isinstance(source, Path):
        return as_recording(_open(in_memory(source), options.filename or "", options), options)
    return open_among(partial(_in_folder, source.parent), source.name, options)


def open_among(find_sibling: sigmf.FindSibling, name: str, options: CaptureOptions) -> CaptureFile:
    """Open one of the files of a folder, which may lie in an archive."""
    meta_name = sigmf.metadata_name(name, find_sibling)
    span = find_sibling(meta_name or name)
    if span is None:
        raise InputError(f"There is no file {options.filename or name!r}. Check the name.")
    if meta_name:
        return as_recording(sigmf.open_sigmf(span, meta_name, find_sibling, options), options)
    return as_recording(_open(span, options.filename or name, options), options)


def _in_folder(folder: Path, name: str) -> Span | None:
    path = folder / name
    try:
        return on_disk(path) if path.is_file() else None
    except OSError:  # a name from metadata can be too long for the file system
        return None


def _open(
    span: Span,
    name: str,
    options: CaptureOptions,
    depth: int = 0,
    find_sibling: sigmf.FindSibling = lambda _: None,
) -> Stream:
    if span.size == 0:
        raise InputError("The file is empty. Record or copy it again.", code="empty")
    kind = _kind(span.read(0, SIGNATURE_BYTES), name.lower())
    # Long rows and UTF-16 pass for raw samples. Bare samples skip the check, which would slow them.
    if (kind == "text" or (kind == "raw" and depth)) and holds_sweeps(span):
        error = _SweepsError(REFUSALS["sweeps"], code="not_a_capture")
        error.sweeps = span
        raise error
    if kind == "raw":
        return open_raw(span, name, options)
    if kind in REFUSALS:
        raise InputError(REFUSALS[kind], code="not_a_capture")
    if kind == "json":
        return sigmf.open_sigmf(span, name, find_sibling, options)
    if kind in READERS:
        return READERS[kind](span, options)
    if depth == MAX_NESTING:
        raise InputError("The capture lies in too many nested archives. Unpack it first.")
    if kind == "gzip":
        return _open(container.gunzipped(span), name.removesuffix(".gz"), options, depth + 1)
    with (container.zip_members if kind == "zip" else container.tar_members)(span) as members:
        return _open_member(members, options, depth + 1)


def _kind(head: bytes, name: str) -> str:
    match = SIGNATURES.match(head)
    kind = match.lastgroup if match else None
    # 8-bit samples can lack control codes, but are never nearly all ASCII with line ends.
    if kind == "text" and sum(byte < 128 for byte in head) < MIN_ASCII_SHARE * len(head):
        kind = None
    if kind is not None:
        return kind
    if name.endswith((".csv", ".tsv")):
        return "text"
    if name.endswith(".sdriq"):
        return "header"
    if name.endswith(sigmf.META):
        return "json"
    if name.endswith((".tar", ".sigmf")):
        return "tar"
    if name.endswith((".wav", ".mat", ".npy", ".zip")):
        raise InputError(
            f"The file is named {name[-4:]} but does not begin like one (for MATLAB, version 5 or "
            "later). Save it again, or if it holds raw samples, rename it and give `datatype`.",
            code="not_a_capture",
        )
    return "raw"


def _open_member(members: container.Members, options: CaptureOptions, depth: int) -> Stream:
    for path in members:
        if path.suffix.lower() == ".xml" and b"RS_IQ_TAR" in (xml := members[path]()).read(0, 4096):
            return open_iqtar(xml, members, options)

    found = (
        [path for path in members if path.suffix.lower() == sigmf.META]
        or [path for path in members if path.name.lower().endswith(ENDINGS)]
        or list(members)
    )
    chosen = found
    if len(found) > 1:
        chosen = [path for path in found if options.variable in (str(path), path.name, path.stem)]
        options = replace(options, variable=None)  # or a MATLAB file would take it for its own
    if len(chosen) != 1:
        names = ", ".join(repr(path.name) for path in found[:10])
        raise InputError(
            f"The archive holds {len(found)} captures ({names}), and one is expected. Name it with "
            "`variable`, or send them all as a batch."
            if found
            else "The archive holds no file. Pack the capture again.",
            code="variable_needed",
        )
    (path,) = chosen

    def find_sibling(name: str) -> Span | None:
        member = members.get(path.parent / name)
        return member() if member else None

    return _open(members[path](), path.name, options, depth, find_sibling)
