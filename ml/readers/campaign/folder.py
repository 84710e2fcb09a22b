"""An unpacked upload: its one table, and the files that the table's cells name."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

from ml.errors import InputError
from ml.family import Progress
from ml.readers.archive import is_archive, unpack
from ml.readers.iq import ENDINGS, metadata_of
from ml.readers.iq.sigmf import DATA, META
from ml.readers.table import Records
from ml.readers.table.formats import TABLE_ENDINGS, is_workbook, may_be_table

_MOST_TABLES_TRIED = 20
_TAIL_PARTS = 6  # of a path, that are compared where the whole of it is not found


class Folder:
    """Names are looked up among the unpacked files, never on disk, so none can lead outside."""

    def __init__(self, root: Path, paths: Sequence[Path]) -> None:
        self._root = root
        self.files = {self.name_of(path): path for path in paths}
        self.table: Path | None = None
        self.refusals: list[InputError] = []

    def name_of(self, path: Path) -> str:
        return str(path)[len(str(self._root)) + 1 :].replace(os.sep, "/")

    def captures(self, without: Collection[Path] = ()) -> list[Path]:
        """By their endings. A SigMF pair is listed as its metadata."""
        found = {self._leader(member) for member in self.files if member.lower().endswith(ENDINGS)}
        return sorted(found.difference(without, [self.table]))

    def read_table(
        self, read: Callable[[Path], Records], is_header: Callable[[str], bool]
    ) -> Records | None:
        """The one table that `read` accepts, passing over CSV captures, notes and other tables."""
        tables = [
            path
            for member, path in self.files.items()
            if member.lower().endswith(TABLE_ENDINGS) and may_be_table(path, is_header)
        ]
        if len(tables) > _MOST_TABLES_TRIED:
            raise self._several(tables)
        found: dict[Path, Records] = {}
        for path in tables:
            try:
                found[path] = read(path)
            except InputError as error:
                refusal = InputError(f"{self.name_of(path)}: {error.detail}", code=error.code)
                if error.code in ("ambiguous_column", "unknown_unit"):
                    raise refusal from None
                if path.suffix.lower() != ".txt":
                    self.refusals.append(refusal)
        if len(found) > 1:
            raise self._several(list(found))
        if not found:
            return None
        ((self.table, records),) = found.items()
        records.notes += [f"Passed over {refusal.detail}" for refusal in self.refusals]
        return records

    def find_all(self, names: Sequence[str]) -> dict[str, Path | str]:
        """The file that each cell names, or why there is none."""
        here = posixpath.dirname(self.name_of(self.table)) if self.table else ""
        plain = {name: _plain(name) for name in names}
        folders: dict[str, set[str]] = defaultdict(set)
        for folder, base in map(posixpath.split, plain.values()):
            folders[base].add(folder)
        return {
            name: self._find(name, here, len(folders[posixpath.basename(spelled)]) == 1)
            for name, spelled in plain.items()
        }

    def _find(self, name: str, here: str, named_once: bool) -> Path | str:
        exact = posixpath.normpath(posixpath.join(here, name.replace("\\", "/")))
        if exact in self.files:
            return self._leader(exact)
        if exact.split("/")[0] == "..":
            return f"{name[:200]!r} lies outside the upload"
        parts = _plain(name).split("/")[-_TAIL_PARTS:]
        tails = [_plain(exact), *("/".join(parts[start:]) for start in range(len(parts)))]
        for tail in tails:
            paths = {self._leader(member) for member in self._by_tail.get(tail, ())}
            if len(paths) > 1:
                return f"{name[:200]!r} fits {len(paths)} files: give its folder and ending"
            for path in paths:
                # Folders get renamed, but day2/a.bin is not day1/a.bin where the table names both.
                beside_table = "/" not in self.name_of(path).removeprefix(here + "/")
                if named_once or tail in tails[:2] or "/" in tail or beside_table:
                    return path
        return f"{name[:200]!r} is not in the upload"

    @cached_property
    def _by_tail(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for member in self.files:
            for spelling in _spellings(member):
                parts = spelling.split("/")
                for start in {0, *range(len(parts))[-_TAIL_PARTS:]}:
                    members["/".join(parts[start:])].append(member)
        return members

    def _leader(self, member: str) -> Path:
        """The file that stands for a member: for either file of a SigMF pair, the metadata."""
        path, metadata = self.files[member], self.files.get(member.rpartition(".")[0] + META)
        if metadata is None:
            return path
        return metadata if member.endswith((META, DATA)) else metadata_of(path) or path

    def _several(self, tables: Sequence[Path]) -> InputError:
        names = ", ".join(self.name_of(path) for path in tables[:5])
        return InputError(
            f"The upload holds several tables ({names}). Join them, or keep only one."
        )


def open_folder(upload: Path, scratch: Path, progress: Progress) -> Folder | None:
    """None where the upload is a table on its own."""
    if not is_archive(upload) or is_workbook(upload):
        return None
    return Folder(scratch, unpack(upload, scratch, progress))


def _plain(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip('"').replace("\\", "/").casefold()
    return posixpath.normpath(" ".join(name.split()))


def _spellings(member: str) -> set[str]:
    """With and without the ending, and as the bytes that macOS zips without marking them UTF-8."""
    names = {_plain(member)}
    if not member.isascii():
        names.add(_plain(member.encode("cp437", "replace").decode(errors="replace")))
    return names | {posixpath.splitext(name)[0].removesuffix(".iq") for name in names}
