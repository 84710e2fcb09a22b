"""What LiDARs write, as frames of returns. The content decides the format, never the name."""

import re
from collections.abc import Iterator, Sequence
from importlib import import_module

from ml.errors import InputError, RefusalError
from ml.readers.lidar.frames import Frame, Playback, mark_partial_ends
from ml.readers.span import Span

__all__ = ["Frame", "Playback", "read_frames"]

# How a file starts, what it is called, and its reader. Each library is imported on first use.
_FORMATS = (
    (rb"[\xd4\x4d][\xc3\x3c]\xb2\xa1|\xa1\xb2[\xc3\x3c]|\n\r\r\n", "pcap", "velodyne.read_pcap"),
    (rb"#ROSBAG|\x89MCAP|SQLite format 3", "ROS bag", "bags.read_bag"),
    (rb"LASF", "LAS", "clouds.read_las"),
    (rb"(#.*\n|\s)*(VERSION [\d.]+\s+)?FIELDS ", "PCD", "clouds.read_pcd"),
    (rb"", "text scan", "text.read_text"),
)


def read_frames(files: Sequence[Span], playback: Playback) -> Iterator[Frame]:
    """One recording, which may be several files in a row. An empty file holds no frame."""
    return mark_partial_ends(
        frame for span in files if span.size for frame in _read(span, playback)
    )


def _read(span: Span, playback: Playback) -> Iterator[Frame]:
    start = span.read(0, 1024)
    _, name, reader = next(entry for entry in _FORMATS if re.match(entry[0], start))
    module, function = reader.split(".")
    read = getattr(import_module(f"{__name__}.{module}"), function)
    playback.formats.add(name)
    try:
        yield from read(span, playback)
    except (RefusalError, OSError):
        raise
    except Exception as error:  # on a damaged file, these libraries raise errors of every kind
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"The {name} is damaged, cut short or of an unknown kind ({cause}). Save it again."
        ) from error
