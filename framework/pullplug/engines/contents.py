"""Reads everything that a server holds for its user: each object's definition, and its rows."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from pullplug.engines.session import DatabaseError
from pullplug.results.causes import Cause, Evidence

DATABASE = "pullplug"
"""Where workloads and scenarios keep their tables."""
HARNESS_DATABASE = "pullplug_harness"
Cells = Sequence[bytes | None]
"""A row, exactly as the server gives it."""
RANGE_ROWS = 4096
"""How many rows a range of a large table has, on average."""


class ObjectKind(StrEnum):
    DATABASE = "database"
    TABLE = "table"
    VIEW = "view"
    SEQUENCE = "sequence"
    TRIGGER = "trigger"
    PROCEDURE = "procedure"
    FUNCTION = "function"
    PACKAGE = "package"
    PACKAGE_BODY = "package body"
    EVENT = "event"
    ACCOUNT = "account"
    ROLE = "role"
    PREPARED_XA = "prepared XA transaction"
    SETTING = "persisted setting"
    EXTENSION = "extension"
    """A plugin, component, loadable function, foreign server or general tablespace."""
    RESULT = "result of"
    """Not stored, but compared like a table: what one of the user's statements gave."""


@dataclass
class StoredObject:
    """Listing gives the first few fields, and `ContentsReader.describe` fills in the rest."""

    kind: ObjectKind
    database: str
    """Empty for what belongs to the whole server."""
    name: str
    built_in: bool = False
    """It comes with the server or the harness, and is compared but not counted."""
    engine: str = ""
    unsafe_engine: str = ""
    """The storage engine that holds it, if that makes no promise about crashes."""
    unsafe_for_ddl: str = ""
    """Its storage engine, if the server's atomic DDL does not reach that."""
    left_out: str = ""
    """Why it may rightly change or go at any moment."""
    rows_left_out: str = ""
    """Why its rows, or some of them, cannot be compared."""
    has_rows: bool = False
    may_fail_check: bool = False
    """A statement may rightly have left it in a state that the server's own check objects to."""
    definition: str = ""
    counter: int | None = None
    """The next AUTO_INCREMENT value, or how far a sequence has come."""
    error: str = ""
    """Why it cannot be read or used."""
    locked: bool = False

    @property
    def full_names(self) -> tuple[str, ...]:
        if self.kind == ObjectKind.DATABASE:
            return (self.name,)
        return (f"{self.database}.{self.name}",) if self.database else ()

    @property
    def label(self) -> str:
        elsewhere = self.database not in ("", DATABASE) and self.kind != ObjectKind.DATABASE
        name = f"{self.database}.{self.name}" if elsewhere else self.name
        return name if self.kind == ObjectKind.TABLE else f"{self.kind} {name}"


class RowRange(Protocol):
    """A part of a table, whose rows need not be read if its checksum has been seen before."""

    @property
    def checksum(self) -> str:
        """Empty if there is none. After `read`, it is that of the rows which were really read."""

    def read(self) -> Iterator[Cells]: ...


@dataclass(frozen=True)
class WholeTable:
    """The one range of a table that is simply read."""

    read: Callable[[], Iterator[Cells]]
    checksum: str = ""


class ContentsReader(Protocol):
    """Methods raise DatabaseError."""

    def objects(self, database: str = "", tables_only: bool = False) -> list[StoredObject]:
        """List what one database holds, or else all databases and the server itself."""

    def describe(self, item: StoredObject) -> None:
        """Fill in an object's definition, and try whether it can be used."""

    def rows(self, item: StoredObject) -> Iterator[Cells]:
        """The committed rows of a table that has been described."""

    def ranges(self, item: StoredObject) -> Iterable[RowRange]:
        """The same rows, in parts with checksums."""

    def watch_log(self, read_log: Callable[[], list[str]]) -> None:
        """Have `check` hear the complaints that a server makes only as it opens a table."""

    def check(self, item: StoredObject, notes: list[str] | None = None) -> list[str]:
        """What the server's own check of a table objects to. Harmless oddities go to `notes`."""

    def diagnose(self, item: StoredObject, files: Mapping[str, int]) -> list[Cause | Evidence]:
        """The marks of known bugs on a harmed object. `files` has the datadir's, with sizes."""

    def is_lock_timeout(self, error: DatabaseError) -> bool: ...


@contextlib.contextmanager
def keeping_error(reader: ContentsReader, item: StoredObject) -> Iterator[None]:
    """Put the server's refusal to read or check an object into that object."""
    try:
        yield
    except DatabaseError as error:
        item.locked = reader.is_lock_timeout(error)
        if error.disconnected or (error.transient and not item.locked):
            raise
        item.error = str(error)


def sort_marks(marks: Sequence[Cause | Evidence]) -> tuple[tuple[Cause, ...], tuple[Evidence, ...]]:
    causes = tuple(mark for mark in marks if isinstance(mark, Cause))
    return causes, tuple(mark for mark in marks if isinstance(mark, Evidence))


def checksum(rows: Iterable[Cells]) -> tuple[int, int]:
    """How many rows there are, and a number that does not depend on their order."""
    count = total = 0
    for row in rows:
        digest = hashlib.blake2b(repr(tuple(row)).encode(), digest_size=8).digest()
        count, total = count + 1, total + int.from_bytes(digest)
    return count, total % 2**64


def secret_digest(secret: object) -> str:
    """Stands for a password or its hash in a definition, and changes when that does."""
    return f"<secret {hashlib.sha256(repr(secret).encode()).hexdigest()[:6]}>"


def show_row(row: Cells, characters: int = 300) -> str:
    return f"({', '.join(map(_show_cell, row))})"[:characters]


def _show_cell(cell: bytes | None) -> str:
    try:
        return "NULL" if cell is None else repr(cell.decode())
    except UnicodeDecodeError:
        return f"0x{(cell or b'').hex()}"
