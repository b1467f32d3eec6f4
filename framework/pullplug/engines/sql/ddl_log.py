"""What MariaDB's DDL log says of the statements that a crash has left unfinished."""

import struct
from pathlib import Path
from typing import NamedTuple

_FILE = "ddl_recovery.log"
_BLOCK_SIZE = struct.Struct("<4xH")
_ENTRY = struct.Struct("<BBBxI")
_STATEMENT, _ACTIVE = 1, 2
_DROP_BEGINS, _DROP_TABLE, _DROP_VIEW, _ALTER_TABLE = 7, 8, 9, 16
_IN_PLACE_PHASES = (3, 4)
"""The engine is changing the table, or is preparing to."""


class _Entry(NamedTuple):
    kind: int
    action: int
    phase: int
    following: int


def has_unlinked_drop(datadir: Path) -> bool:
    """Whether the log has an unfinished DROP, and an entry to drop that it does not lead to."""
    linked, unlinked = _active_entries(datadir)
    return any(entry.action == _DROP_BEGINS for entry in linked) and any(
        entry.action in (_DROP_TABLE, _DROP_VIEW) for entry in unlinked
    )


def has_unfinished_statement(datadir: Path) -> bool:
    return bool(_active_entries(datadir)[0])


def has_alter_in_place(datadir: Path) -> bool:
    """Whether the log has an ALTER that the engine had begun in place, and not reported done."""
    linked, _ = _active_entries(datadir)
    return any(e.action == _ALTER_TABLE and e.phase in _IN_PLACE_PHASES for e in linked)


def _active_entries(datadir: Path) -> tuple[list[_Entry], list[_Entry]]:
    """Those that an unfinished statement leads to, and the others."""
    path = datadir / _FILE
    content = path.read_bytes() if path.is_file() else b""
    if len(content) < _BLOCK_SIZE.size or not (size := _BLOCK_SIZE.unpack_from(content)[0]):
        return [], []
    starts = range(size, len(content) - _ENTRY.size, size)
    entries = {start // size: _Entry(*_ENTRY.unpack_from(content, start)) for start in starts}
    # What earlier statements left in the log may lead anywhere.
    reached = [number for number, entry in entries.items() if entry.kind == _STATEMENT]
    for number in reached:
        if (following := entries[number].following) in entries and following not in reached:
            reached.append(following)
    active = {number: entry for number, entry in entries.items() if entry.kind == _ACTIVE}
    return (
        [entry for number, entry in active.items() if number in reached],
        [entry for number, entry in active.items() if number not in reached],
    )
