"""What LiDARs write, as frames of returns. The content decides the format, never the name."""

import re
from collections.abc import Callable, Iterator, Sequence

from ml.errors import InputError, RefusalError
from ml.readers.lidar.frames import Frame, Playback, mark_partial_ends
from ml.readers.span import Span

__all__ = ["Frame", "Playback", "read_frames"]

Reader = Callable[[Span, Playback], Iterator[Frame]]


def read_frames(files: Sequence[Span], playback: Playback) -> Iterator[Frame]:
    """One recording, which may be several files in a row. An empty file holds no frame."""
    return mark_partial_ends(
        frame for span in files if span.size for frame in _read(span, playback)
    )


def _format(start: bytes) -> tuple[str, Reader]:
    """Its name and its reader. Each library takes up to 0.3 s to import, so only one is."""
    if re.match(rb"[\xd4\x4d][\xc3\x3c]\xb2\xa1|\xa1\xb2[\xc3\x3c]|\n\r\r\n", start):
        from ml.readers.lidar.velodyne import read_pcap

        return "pcap", read_pcap
    if start.startswith((b"#ROSBAG", b"\x89MCAP", b"SQLite format 3")):
        from ml.readers.lidar.bags import read_bag

        return "ROS bag", read_bag
    if start.startswith(b"LASF"):
        from ml.readers.lidar.clouds import read_las

        return "LAS", read_las
    if re.match(rb"(#.*\n|\s)*(VERSION [\d.]+\s+)?FIELDS ", start):
        from ml.readers.lidar.clouds import read_pcd

        return "PCD", read_pcd
    from ml.readers.lidar.text import read_text

    return "text scan", read_text


def _read(span: Span, playback: Playback) -> Iterator[Frame]:
    name, read = _format(span.read(0, 1024))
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
