"""The marks that a crash around a DDL statement can leave in a datadir and its tables."""

import mmap
import os
import re
from collections.abc import Sequence
from pathlib import Path

from pullplug.engines.sql.redo_log import recent_redo
from pullplug.history.events import Difference
from pullplug.results.harm import Change
from pullplug.text import MAX_DETAILS

_FOREIGN_KEY = re.compile(r"CONSTRAINT .* FOREIGN KEY \(")
_PARENT = re.compile(r" REFERENCES \S+")
_STOPPED_BY = re.compile(
    r"(?:Missing FILE_CREATE, .* FILE_CHECKPOINT for|Cannot replay rename of) tablespace (\d+)"
)
_NOT_FOUND = re.compile(r"InnoDB: Tablespace (\d+) was not found at (\./.+\.ibd)\.$", re.M)
_TARGET_EXISTS = re.compile(
    r"Cannot rename '(\./.+?)' to '(\./.+?)' because the target file exists"
)
_FILE_RECORD = re.compile(rb"\0(\./[^\0]{1,600}?\.ibd)")
"""The end of a redo record about a file: page 0, and the name."""
_FILE_DELETE, _LONG_RECORD = 0x90, 15
_SPACE_ID = slice(34, 38)
"""Where each page of a tablespace has its id."""


def has_undone_rename(datadir: Path, recovery_log: str) -> bool:
    """Whether the tablespace that stopped recovery still has a name that the redo log changes."""
    found, redo = _STOPPED_BY.search(recovery_log), datadir / "ib_logfile0"
    if not found or not redo.is_file() or not redo.stat().st_size:
        return False
    # A record of a rename has the tablespace, page 0, the old name, a zero byte and the new name.
    start = _variable_length(int(found[1])) + b"\0./"
    names = (bytes(path.relative_to(datadir)) for path in datadir.glob("*/*.ibd"))
    with redo.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as records:
        return any(records.find(start + name + b"\0./") >= 0 for name in names)


def has_unreplayed_rename(datadir: Path, recovery_log: str) -> bool:
    """Whether recovery could not rename a file back, since it had not renamed it at all."""
    return any(
        not os.path.exists(datadir / new) and os.path.exists(datadir / old)
        for new, old in _TARGET_EXISTS.findall(recovery_log)
    )


def undeleted_files(datadir: Path, recovery_log: list[str]) -> list[str]:
    """The tablespaces that are there, though their last record in the redo log deletes them."""
    records = recent_redo(datadir, recovery_log)
    last = {found[1]: found.start() for found in _FILE_RECORD.finditer(records)}
    deleted = [n for n, at in last.items() if _is_delete(records[max(0, at - 8) : at], len(n))]
    names = (os.fsdecode(name).removeprefix("./") for name in deleted)
    return [name for name in names if os.path.exists(datadir / name)]


def _is_delete(start: bytes, name_length: int) -> bool:
    """A record starts with its type and length, and then has up to 5 bytes for the tablespace."""
    for id_length in range(1, 6):
        length = id_length + 1 + name_length
        if length < _LONG_RECORD:
            head = bytes([_FILE_DELETE | length])
        else:
            rest = length + 1 - _LONG_RECORD
            head = bytes([_FILE_DELETE]) + _variable_length(rest + (rest >= 128))
        if start[:-id_length].endswith(head):
            return True
    return False


def has_unlogged_rename(datadir: Path, recovery_log: str) -> bool:
    """Whether the tablespace that recovery could not find is there under another name."""
    found = _NOT_FOUND.search(recovery_log)
    if not found or (datadir / found[2]).exists():
        return False
    return int(found[1]) in map(_space_id, datadir.glob("*/*.ibd"))


def _space_id(tablespace: Path) -> int:
    with tablespace.open("rb") as file:
        return int.from_bytes(file.read(_SPACE_ID.stop)[_SPACE_ID])


def lost_only_foreign_keys(differences: Sequence[Difference]) -> bool:
    """Whether these are all of a table's differences, and show no other harm."""
    if [each.change for each in differences] != [Change.DEFINITION]:
        return False
    (found,) = differences
    if len(found.before) >= MAX_DETAILS // 2:  # There may be more lines than are listed.
        return False
    lacks, has = ({line.rstrip(",") for line in side} for side in (found.before, found.after))
    return has < lacks and all(_FOREIGN_KEY.match(line) for line in lacks - has)


def retargeted_only_foreign_keys(differences: Sequence[Difference]) -> bool:
    """Whether these are all of a table's differences, and only its keys' parents are others."""
    if [each.change for each in differences] != [Change.DEFINITION]:
        return False
    (found,) = differences
    old, new = ([_PARENT.sub("", line) for line in side] for side in (found.before, found.after))
    return 0 < len(old) < MAX_DETAILS // 2 and old == new and all(map(_FOREIGN_KEY.match, old))


def _variable_length(number: int) -> bytes:
    """Encode a number as the redo log does: each leading 1 bit adds a byte."""
    length = 1
    while number >> 7 * length:
        number -= 1 << 7 * length
        length += 1
    leading_ones = (1 << length) - 2
    return (leading_ones << 7 * length | number).to_bytes(length)
