"""From `--dbms-data [FAMILY:]PATH` to what kind of data that is. Its contents tell."""

import contextlib
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import IO, cast

from pullplug.engines.identity import FAMILY_NAMES, MONGO_FAMILIES, belongs
from pullplug.errors import PullplugError, os_errors
from pullplug.zstd import zstd

HEAD_BYTES = 1 << 16
_GZIP, _MONGO_ARCHIVE = b"\x1f\x8b", b"\x6d\xe2\x99\x81"
# A zstd frame, or the skippable one with which pzstd begins.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
# Patterns for the start of a file that is easily given by mistake, and what to do with it.
_NOT_TAKEN = {
    rb"\xfd7zXZ|BZh\d|\x04\x22\x4d\x18": "is packed with neither gzip nor zstd. Unpack it",
    rb"PK\x03\x04|.{257}ustar": "is an archive of files. Unpack it, and name what comes out",
    rb"XBSTCK": "is a streamed backup. Extract it with xbstream or mbstream, and prepare it",
    rb"PGDMP|--\r?\n-- PostgreSQL": "is a dump of PostgreSQL, which pullplug does not test",
    rb"\s*[\[{]": "is JSON, which does not keep types and indexes. Use mongodump",
    rb"(?!\xff\xfe|\xfe\xff).{0,15}[\x00-\x08]": "is no SQL text and no mongodump archive. "
    "For a datadir or a mongodump folder, name the folder",
}


class DataKind(StrEnum):
    DATADIR = "datadir"
    BACKUP = "physical backup"
    SQL_DUMP = "SQL dump"
    MYDUMPER = "mydumper folder"
    DB_PATH = "MongoDB dbPath"
    MONGO_FOLDER = "mongodump folder"
    MONGO_ARCHIVE = "mongodump archive"


# The first kind for which a folder has a file decides.
_FOLDERS = {
    DataKind.BACKUP: ("xtrabackup_checkpoints", "mariadb_backup_checkpoints"),
    DataKind.DB_PATH: ("WiredTiger",),
    DataKind.DATADIR: ("ibdata1", "mysql.ibd", "mysql/user.frm"),
    DataKind.MYDUMPER: ("*-schema.sql*", "*-schema-create.sql*"),
    DataKind.MONGO_FOLDER: ("*.bson*", "*/*.bson*"),
}


@dataclass(frozen=True)
class DataSource:
    path: Path
    kind: DataKind
    family: str | None = None

    @property
    def mongo(self) -> bool:
        return self.kind in (DataKind.DB_PATH, DataKind.MONGO_FOLDER, DataKind.MONGO_ARCHIVE)

    @property
    def physical(self) -> bool:
        """Whether it is a server's own files, and not a dump."""
        return self.kind in (DataKind.DATADIR, DataKind.BACKUP, DataKind.DB_PATH)

    def applies_to(self, family: str) -> bool:
        return belongs(family, self.family or family) and self.mongo == (family in MONGO_FAMILIES)

    def __str__(self) -> str:
        return f"the {self.kind} {self.path}"


def parse_data(value: str, here: Path) -> DataSource:
    """Read `[FAMILY:]PATH`, where a relative path starts at `here`."""
    prefix, colon, rest = value.partition(":")
    family, name = (prefix, rest) if colon and prefix in FAMILY_NAMES else (None, value)
    if not name:
        raise PullplugError("--dbms-data needs the path of a datadir, a backup or a dump.")
    path = Path(os.path.abspath(here / os.path.expanduser(name)))
    with os_errors(f"read {path}"):
        path.stat()
        source = DataSource(path, _folder_kind(path) if path.is_dir() else _file_kind(path), family)
    if family and source.mongo != (family in (*MONGO_FAMILIES, "mongo")):
        raise PullplugError(f"A {family} server cannot start from {source}.")
    return source


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that may be packed with gzip or zstd."""
    with os_errors(f"read {path}"), path.open("rb") as file:
        magic = file.peek(4)
        try:
            if magic.startswith(_GZIP):
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
            else:
                yield cast(IO[bytes], zstd.ZstdFile(file)) if magic.startswith(_ZSTD) else file
        except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError, zstd.ZstdError) as error:
            raise PullplugError(f"{path} is damaged or cut short: {error}.") from error


def head(path: Path) -> bytes:
    with unpacked(path) as file:
        return file.read(HEAD_BYTES)


def _folder_kind(path: Path) -> DataKind:
    names = os.listdir(path)
    for kind, patterns in _FOLDERS.items():
        if any(next(path.glob(pattern), None) for pattern in patterns):
            return kind
    if "@.json" in names:
        raise PullplugError(f"{path} is a dump by MySQL Shell. Use mysqldump or mydumper.")
    raise PullplugError(
        f"{path} is no datadir, backup, dbPath, mydumper folder or mongodump folder: it has "
        f"{', '.join(sorted(names)[:5]) or 'nothing'} in it. Name the folder that holds ibdata1, "
        "WiredTiger or the dump's files, or name one SQL file."
    )


def _file_kind(path: Path) -> DataKind:
    if not path.is_file():
        raise PullplugError(f"{path} is not a regular file. Save the dump to one first.")
    start = head(path)
    if start.startswith(_MONGO_ARCHIVE):
        return DataKind.MONGO_ARCHIVE
    if not start.strip():
        raise PullplugError(f"{path} is empty.")
    for pattern, problem in _NOT_TAKEN.items():
        if re.match(pattern, start, re.S):
            raise PullplugError(f"{path} {problem}.")
    return DataKind.SQL_DUMP
