"""Looks for the marks that known bugs leave in a datadir and in the log of its recovery."""

import re
from collections.abc import Iterator
from pathlib import Path

from pullplug.engines.identity import Identity
from pullplug.engines.sql.ddl_log import (
    has_alter_in_place,
    has_unfinished_statement,
    has_unlinked_drop,
)
from pullplug.engines.sql.ddl_marks import (
    has_undone_rename,
    has_unlogged_rename,
    has_unreplayed_rename,
    undeleted_files,
)
from pullplug.engines.sql.encryption import KEY_FILE
from pullplug.engines.sql.stale_redo import ends_in_stale_redo
from pullplug.history.events import Diagnosed
from pullplug.results.causes import Cause

_HALF_RENAMED = re.compile(r"but the tablespace with that id has name \S+/#sql-ib\d+")
_UNDECIDED = re.compile(r"\[ERROR\] Found \d+ prepared transactions!")
# The last event of a binlog that a shutdown has closed: type 3, with a checksum or with none.
_STOP_EVENT = re.compile(rb"\x03.{4}(\x17\0\0\0.{10}|\x13\0\0\0.{6})\Z", re.S)
_BARE_HEADER = re.compile(r"(WiredTigerLog\.\d+): handle-read: .*read 128 bytes at offset 128")
_KEY_WITHOUT_INDEX = re.compile(r"has missing foreign key indexes.*DDL_LOG: Crash recovery", re.S)
# The log falls silent between the engine's recovery and that of DDL.
_AWAITS_REPLICA = re.compile(
    r"Semi-sync replication enabled on the master.*Crash table recovery finished"
    r"(?!.*(ready for connections|DDL_LOG|ERROR))",
    re.S,
)
_NAME_TOO_LONG = re.compile(r"InnoDB: (File|Cannot .*) '?\./[^/\s]+/[^/\s]{252,}\.ibd")


def diagnoses(
    node: str, identity: Identity, datadir: Path, recovery_log: list[str]
) -> Iterator[Diagnosed]:
    """`datadir` is as it was before the recovery that wrote `recovery_log`."""
    if cause := diagnose(identity, datadir, recovery_log):
        yield Diagnosed(node, cause)
    if identity.family == "mariadb" and (files := undeleted_files(datadir, recovery_log)):
        yield Diagnosed(node, Cause.LOGGED_DELETE, files)
    if identity.family == "mariadb" and has_alter_in_place(datadir):
        yield Diagnosed(node, Cause.ALTER_IN_PLACE)


def diagnose(identity: Identity, datadir: Path, recovery_log: list[str]) -> Cause | None:
    """The mark that says something of the whole server, if there is one."""
    # ext4 can also leave it with its new length, and only zeros in it.
    if (keys := datadir / KEY_FILE).is_file() and not any(keys.read_bytes()):
        return Cause.EMPTY_KEYRING
    log = "\n".join(recovery_log)
    if found := _BARE_HEADER.search(log):
        journal = datadir / "journal" / found[1]
        bare = journal.is_file() and journal.stat().st_size == 128
        return Cause.BARE_JOURNAL_HEADER if bare else None
    if "[MY-011096]" in log:
        return Cause.NO_DICTIONARY_VERSION
    if _AWAITS_REPLICA.search(log) and has_unfinished_statement(datadir):
        return Cause.AWAITS_REPLICA
    if _NAME_TOO_LONG.search(log):
        return Cause.NAME_TOO_LONG
    if _KEY_WITHOUT_INDEX.search(log):
        return Cause.KEY_WITHOUT_INDEX
    if has_unreplayed_rename(datadir, log):
        return Cause.UNREPLAYED_RENAME
    if _HALF_RENAMED.search(log) and any(datadir.glob("*/#sql-alter-*.ibd")):
        return Cause.HALF_RENAMED
    if identity.family != "mariadb" and has_unlogged_rename(datadir, log):
        return Cause.UNLOGGED_RENAME
    if identity.family == "mariadb" and _UNDECIDED.search(log) and _binlog_was_closed(datadir):
        return Cause.BINLOG_CLOSED_EARLY
    if identity.family == "mariadb" and has_undone_rename(datadir, log):
        return Cause.UNDONE_RENAME
    if identity.family == "mariadb" and ends_in_stale_redo(datadir, recovery_log):
        return Cause.STALE_REDO
    unlinked = identity.family == "mariadb" and has_unlinked_drop(datadir)
    return Cause.UNLINKED_DROP if unlinked else None


def _binlog_was_closed(datadir: Path) -> bool:
    binlogs = sorted(datadir.glob("binlog.[0-9]*"))
    return bool(binlogs and _STOP_EVENT.search(binlogs[-1].read_bytes()[-23:]))
