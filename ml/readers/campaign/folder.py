"""An unpacked upload: its one table, and the files that the table's cells name."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from ml.capture import CaptureOptions, Recording
from ml.errors import InputError
from ml.family import Progress
from ml.readers.archive import is_archive, unpack
from ml.readers.iq import ENDINGS, open_among
from ml.readers.iq.sigmf import metadata_name
from ml.readers.span import Span, on_disk
from ml.readers.table import Records
from ml.readers.table.formats import TABLE_ENDINGS, is_workbook, may_be_table

_MAX_TABLES_TRIED = 20
_TAIL_PARTS = 6  # of a path, that are compared where the whole of it is not found


class Folder:
    """Names are looked up among the unpacked files, never on disk, so none can lead outside."""

    def __init__(self, files: Mapping[str, Span]) -> None:
        self.files = files
        self.table: str | None = None
        self.refusals: list[InputError] = []

    def open_capture(self, member: str, options: CaptureOptions) -> Recording:
        folder, name = posixpath.split(member)
        return open_among(partial(self._file_in, folder), name, options)

    def captures(self, without: Collection[str] = ()) -> list[str]:
        """By their endings. A SigMF pair is listed as its metadata."""
        found = {
            self._primary_file(member) for member in self.files if member.lower().endswith(ENDINGS)
        }
        return sorted(found.difference(without, [self.table]), key=lambda name: name.split("/"))

    def read_table(
        self, read: Callable[[Span], Records], is_header: Callable[[str], bool]
    ) -> Records | None:
        """The one table that `read` accepts, passing over CSV captures, notes and other tables."""
        tables = [
            member
            for member, span in self.files.items()
            if member.lower().endswith(TABLE_ENDINGS) and may_be_table(span, is_header)
        ]
        if len(tables) > _MAX_TABLES_TRIED:
            raise _several(tables)
        found: dict[str, Records] = {}
        for member in tables:
            try:
                found[member] = read(self.files[member])
            except InputError as error:
                refusal = InputError(f"{member}: {error.detail}", code=error.code)
                if error.code in ("ambiguous_column", "unknown_unit"):
                    raise refusal from None
                if not member.lower().endswith(".txt"):
                    self.refusals.append(refusal)
        if len(found) > 1:
            raise _several(list(found))
        if not found:
            return None
        ((self.table, records),) = found.items()
        records.notes += [f"Passed over {refusal.detail}" for refusal in self.refusals]
        return records

    def find_all(self, names: Sequence[str]) -> dict[str, str | InputError]:
        """The file that each cell names, or why there is none."""
        here = posixpath.dirname(self.table or "")
        plain = {name: _normalised(name) for name in names}
        folders: dict[str, set[str]] = defaultdict(set)
        for folder, base in map(posixpath.split, plain.values()):
            folders[base].add(folder)
        return {
            name: self._find(name, here, len(folders[posixpath.basename(spelled)]) == 1)
            for name, spelled in plain.items()
        }

    def _find(self, name: str, here: str, named_once: bool) -> str | InputError:
        exact = posixpath.normpath(posixpath.join(here, name.replace("\\", "/")))
        if exact in self.files:
            return self._primary_file(exact)
        if exact.split("/")[0] == "..":
            return InputError(f"{name[:200]!r} lies outside the upload")
        parts = _normalised(name).split("/")[-_TAIL_PARTS:]
        tails = [_normalised(exact), *("/".join(parts[start:]) for start in range(len(parts)))]
        for tail in tails:
            fitting = self._by_tail.get(tail, set())
            if len(fitting) > 1:
                return InputError(
                    f"{name[:200]!r} fits {len(fitting)} files: give its folder and ending"
                )
            for member in fitting:
                # Folders get renamed, but day2/a.bin is not day1/a.bin where the table names both.
                beside_table = "/" not in member.removeprefix(here + "/")
                if named_once or tail in tails[:2] or "/" in tail or beside_table:
                    return member
        return InputError(f"{name[:200]!r} is not in the upload")

    @cached_property
    def _by_tail(self) -> dict[str, set[str]]:
        members = defaultdict(set)
        for member in self.files:
            primary = self._primary_file(member)
            for spelling in _spellings(member):
                parts = spelling.split("/")
                for start in {0, *range(len(parts))[-_TAIL_PARTS:]}:
                    members["/".join(parts[start:])].add(primary)
        return members

    def _primary_file(self, member: str) -> str:
        """The file that stands for a member: for either file of a SigMF pair, the metadata."""
        folder, name = posixpath.split(member)
        return posixpath.join(folder, metadata_name(name, partial(self._file_in, folder)) or name)

    def _file_in(self, folder: str, name: str) -> Span | None:
        return self.files.get(posixpath.join(folder, name))


def open_folder(upload: Path, scratch: Path, progress: Progress) -> Folder | None:
    """None where the upload is a table on its own. `scratch` must outlive the folder."""
    if not is_archive(upload) or is_workbook(on_disk(upload)):
        return None
    return Folder(unpack(upload, scratch / "unpacked", progress))


def _several(tables: Sequence[str]) -> InputError:
    return InputError(
        f"The upload holds several tables ({', '.join(tables[:5])}). Join them, or keep only one."
    )


def _normalised(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip('"').replace("\\", "/").casefold()
    return posixpath.normpath(" ".join(name.split()))


def _spellings(member: str) -> set[str]:
    """With and without the ending, and as the bytes that macOS zips without marking them UTF-8."""
    names = {_normalised(member)}
    if not member.isascii():
        names.add(_normalised(member.encode("cp437", "replace").decode(errors="replace")))
    return names | {posixpath.splitext(name)[0].removesuffix(".iq") for name in names}
