"""Multisets of rows, kept on disk so that memory stays bounded, and their differences."""

import contextlib
import hashlib
import os
import sqlite3
import tempfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import msgspec

from pullplug.engines.contents import Cells, RowRange, show_row
from pullplug.text import MAX_DETAILS, Progress
from pullplug.zstd import zstd

_KEPT_BYTES = 200
_BRIEF_CHARACTERS = 80
_BLOCK_ROWS = 1000
_LENGTH_BYTES = 8
_DIFFERENCE = "SELECT row, sum(sign) AS surplus FROM rows GROUP BY row HAVING surplus != 0"


@dataclass(frozen=True)
class Part:
    """Some rows in a file, whose name is their count and their checksum."""

    count: int
    checksum: int
    path: Path = field(compare=False)

    @classmethod
    def at(cls, path: Path) -> "Part":
        count, checksum = path.name.split("-")
        return cls(int(count), int(checksum, 16), path)

    def packed_rows(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while length := int.from_bytes(file.read(_LENGTH_BYTES)):
                yield from msgspec.msgpack.decode(zstd.decompress(file.read(length)))


@dataclass(frozen=True)
class RowSet:
    """It can be compared with one of any other store, for as long as both folders last."""

    parts: tuple[Part, ...] = ()

    @property
    def checksum(self) -> int:
        return sum(part.checksum for part in self.parts)

    def __len__(self) -> int:
        return sum(part.count for part in self.parts)

    def rows(self) -> Iterator[Cells]:
        return (msgspec.msgpack.decode(row) for part in self.parts for row in part.packed_rows())


@dataclass
class RowDifference:
    gone: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    gone_count: int = 0
    new_count: int = 0


class RowSets:
    """A folder of rows, in which equal parts are kept once. Threads and processes may share it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.hides_rows = False
        """Give no row as text: they are the user's real ones."""
        self._folders = [folder]

    def borrow_from(self, folder: Path) -> None:
        """Do not fetch again the ranges that another store's folder has. It is only read."""
        self._folders += [] if folder in self._folders else [folder]

    def store(self, rows: Iterable[Cells]) -> RowSet:
        return RowSet((self._write(rows),))

    def store_ranges(self, ranges: Iterable[RowRange], progress: Progress | None = None) -> RowSet:
        """Keep a table, and fetch the rows of only those ranges whose checksum is a new one."""
        parts = []
        for rows in ranges:
            parts.append(self._known(rows) or self._fetch(rows))
            if progress:
                progress.advance(parts[-1].count)
        return RowSet(tuple(parts))

    def difference(
        self,
        old: RowSet,
        new: RowSet,
        ignored: Collection[int] = (),
        shared: tuple[list[int], list[int]] | None = None,
    ) -> RowDifference | None:
        """How two sets differ outside the `ignored` columns; None if they do not.

        If their tables have other columns, `shared` has the places in each of those to compare.
        """
        if (len(old), old.checksum) == (len(new), new.checksum):
            return None

        def narrowed(data: bytes, is_new: bool) -> bytes:
            cells = msgspec.msgpack.decode(data)
            if shared:
                return msgspec.msgpack.encode([cells[n] for n in shared[is_new] if n < len(cells)])
            return msgspec.msgpack.encode(
                [b"?" if n in ignored else c for n, c in enumerate(cells)]
            )

        signed = self._signed(old, new)
        if ignored or shared:
            signed = ((narrowed(row, sign > 0), sign) for row, sign in signed)
        found = RowDifference()
        for row, surplus in self._unmatched(signed):
            found.new_count += max(surplus, 0)
            found.gone_count += max(-surplus, 0)
            shown = found.new if surplus > 0 else found.gone
            if not self.hides_rows and len(shown) < MAX_DETAILS // 2:
                shown.append(show_row(msgspec.msgpack.decode(row)))
        return found if found.gone_count or found.new_count else None

    def outside_both(self, first: RowSet, last: RowSet, found: RowSet) -> tuple[int, int]:
        """How many rows `found` lacks that both others have, and has that neither has."""
        allowed = dict(self._unmatched(self._signed(first, last)))
        gone = new = 0
        for row, surplus in self._unmatched(self._signed(first, found)):
            gone += max(min(allowed.get(row, 0), 0) - surplus, 0)
            new += max(surplus - max(allowed.get(row, 0), 0), 0)
        # A row that is changed is never absent in between.
        return max(gone, min(len(first), len(last)) - len(found)), new

    def unlike_columns(self, first: RowSet, second: RowSet) -> set[int] | None:
        """The columns that account for the difference between two sets; None if none do."""
        sums: Counter[int] = Counter()
        for sign, rows in ((1, first), (-1, second)):
            for row in rows.rows():
                for number, cell in enumerate(row):
                    sums[number] += sign * zlib.crc32(repr(cell).encode())
        unlike = {number for number, total in sums.items() if total}
        return None if self.difference(first, second, unlike) else unlike

    def show(self, rows: RowSet) -> Iterator[str]:
        """Each row in brief, with a checksum of the whole."""
        for row in rows.rows():
            text = show_row(row, _BRIEF_CHARACTERS)
            checksum = zlib.crc32(msgspec.msgpack.encode(row))
            text = "" if self.hides_rows else text
            yield (
                text if 0 < len(text) < _BRIEF_CHARACTERS else f"{text}... checksum {checksum:08x}"
            )

    def _signed(self, old: RowSet, new: RowSet) -> Iterator[tuple[bytes, int]]:
        """The rows of the parts that only one set has. Those of `old` have a negative sign."""
        parts = Counter(new.parts)
        parts.subtract(old.parts)
        return ((row, sign) for part, sign in parts.items() if sign for row in part.packed_rows())

    def _unmatched(self, signed: Iterable[tuple[bytes, int]]) -> Iterator[tuple[bytes, int]]:
        """Each row whose signs do not add up to zero, with their sum."""
        with (
            tempfile.NamedTemporaryFile(dir=self.folder) as file,
            contextlib.closing(sqlite3.connect(file.name)) as db,
        ):
            db.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE rows (row, sign)"
            )
            db.executemany("INSERT INTO rows VALUES (?, ?)", signed)
            yield from db.execute(_DIFFERENCE)

    def _known(self, rows: RowRange) -> Part | None:
        for folder in self._folders if rows.checksum else ():
            with contextlib.suppress(FileNotFoundError):
                return Part.at(folder / os.readlink(folder / f"range-{rows.checksum}"))
        return None

    def _fetch(self, rows: RowRange) -> Part:
        part = self._write(rows.read())
        if rows.checksum:
            with contextlib.suppress(FileExistsError):
                (self.folder / f"range-{rows.checksum}").symlink_to(part.path.name)
        return part

    def _write(self, rows: Iterable[Cells]) -> Part:
        packed = (msgspec.msgpack.encode([_shortened(cell) for cell in row]) for row in rows)
        count = total = 0
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            while block := list(islice(packed, _BLOCK_ROWS)):
                count += len(block)
                for row in block:
                    total += int.from_bytes(hashlib.blake2b(row, digest_size=12).digest())
                data = zstd.compress(msgspec.msgpack.encode(block), 1)
                file.write(len(data).to_bytes(_LENGTH_BYTES) + data)
        path = self.folder / f"{count}-{total:x}"
        # A rename over another file would make ext4 write this one out at once.
        os.unlink(file.name) if path.exists() else os.rename(file.name, path)
        return Part(count, total, path)


def _shortened(cell: bytes | None) -> bytes | None:
    if cell is None or len(cell) <= _KEPT_BYTES:
        return cell
    digest = hashlib.blake2b(cell, digest_size=12).hexdigest()
    return b"%b... %b" % (cell[:_KEPT_BYTES], digest.encode())
