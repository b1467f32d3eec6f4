"""A diagnosis can turn a failure into a known finding, so a near miss must get none."""

import struct

import pytest

from pullplug.engines.diagnosis import diagnose, diagnoses
from pullplug.engines.identity import Identity
from pullplug.engines.sql.ddl_marks import (
    lost_only_foreign_keys,
    retargeted_only_foreign_keys,
    undeleted_files,
)
from pullplug.engines.sql.stale_redo import ends_in_stale_redo
from pullplug.history.events import Difference
from pullplug.results.causes import Cause
from pullplug.results.harm import Change

pytestmark = pytest.mark.no_server

MYSQL = Identity("mysql", (8, 4, 2), "")
MARIADB = Identity("mariadb", (10, 5, 23), "")
MONGODB = Identity("mongodb", (8, 0, 23), "")
JOURNAL, OTHER_JOURNAL = "journal/WiredTigerLog.0000000002", "journal/WiredTigerLog.0000000001"
SHORT_READ = f"{JOURNAL}: handle-read: pread: failed to read 128 bytes at offset 128"
NO_VERSION = "[ERROR] [MY-011096] [Server] No data dictionary version number found."
RENAMED = "but the tablespace with that id has name d/#sql-ib21"
ALTER_FILE = "d/#sql-alter-1-2.ibd"
NO_RECORD = (
    "Missing FILE_CREATE, FILE_DELETE or FILE_MODIFY before FILE_CHECKPOINT for tablespace 7"
)
TARGET_EXISTS = "Cannot rename './d/u.ibd' to './d/t.ibd' because the target file exists."
NO_INDEX = "Load table `d`.`t` failed, the table has missing foreign key indexes."
DDL_DONE = "DDL_LOG: Crash recovery executed 1 entries"
TABLESPACE = {"d/t.ibd": 1}
NOT_FOUND = "[ERROR] InnoDB: Tablespace 25 was not found at ./d/t.ibd."
NO_FILE = "[ERROR] InnoDB: File ./d/{}.ibd: 'create' returned OS error 236."
SPACE_25 = bytes(37) + b"\x19"
RENAME = {"ib_logfile0": b"..\7\0./d/t.ibd\0./d/#sql-backup-1-2.ibd"}


def ddl_log(*entries, phase=0):
    """Each entry is its type, its action and the number of the next."""
    header = b"\xfe\xfe\x0b\x02" + struct.pack("<H", 4096)
    blocks = [header, *(struct.pack("<BBBxI", t, a, phase, n) for t, a, n in entries)]
    return {"ddl_recovery.log": b"".join(block.ljust(4096, b"\0") for block in blocks)}


CASES = {
    "empty key file": (MYSQL, {"keyring": 0}, "", Cause.EMPTY_KEYRING),
    "key file of zeros": (MYSQL, {"keyring": 100}, "", Cause.EMPTY_KEYRING),
    "key file with a byte": (MYSQL, {"keyring": b"\0K"}, "", None),
    "no key file": (MYSQL, {}, "", None),
    "bare journal": (MONGODB, {JOURNAL: 128}, SHORT_READ, Cause.BARE_JOURNAL_HEADER),
    "longer journal": (MONGODB, {JOURNAL: 129}, SHORT_READ, None),
    "shorter journal": (MONGODB, {JOURNAL: 127}, SHORT_READ, None),
    "another journal is bare": (MONGODB, {OTHER_JOURNAL: 128}, SHORT_READ, None),
    "bare journal, no complaint": (MONGODB, {JOURNAL: 128}, "", None),
    "no dictionary version": (MYSQL, {}, NO_VERSION, Cause.NO_DICTIONARY_VERSION),
    "another error": (MYSQL, {}, NO_VERSION.replace("011096", "011097"), None),
    "half renamed": (MARIADB, {ALTER_FILE: 1}, RENAMED, Cause.HALF_RENAMED),
    "no file of an ALTER": (MARIADB, {"d/t.ibd": 1}, RENAMED, None),
    "file of an ALTER, no complaint": (MARIADB, {ALTER_FILE: 1}, "", None),
    "undone rename": (MARIADB, {**TABLESPACE, **RENAME}, NO_RECORD, Cause.UNDONE_RENAME),
    "rename of another tablespace": (MARIADB, {**TABLESPACE, **RENAME}, NO_RECORD + "0", None),
    "no rename in the redo log": (MARIADB, {**TABLESPACE, "ib_logfile0": 9}, NO_RECORD, None),
    "rename that was kept": (MARIADB, {"d/#sql-backup-1-2.ibd": 1, **RENAME}, NO_RECORD, None),
    "undone rename of tablespace 700": (
        MARIADB,
        {**TABLESPACE, "ib_logfile0": b"\x82\x3c\0./d/t.ibd\0./d/u.ibd"},
        NO_RECORD + "00",
        Cause.UNDONE_RENAME,
    ),
    "rename, no complaint": (MARIADB, {**TABLESPACE, **RENAME}, "", None),
    "unlogged rename": (MYSQL, {"d/u.ibd": SPACE_25}, NOT_FOUND, Cause.UNLOGGED_RENAME),
    "tablespace that is gone": (MYSQL, {"d/u.ibd": 38}, NOT_FOUND, None),
    "tablespace in its place": (MYSQL, {"d/t.ibd": SPACE_25}, NOT_FOUND, None),
    "unlinked drop": (MARIADB, ddl_log((1, 0, 2), (2, 7, 0), (2, 8, 0)), "", Cause.UNLINKED_DROP),
    "unlinked drop of a view": (
        MARIADB,
        ddl_log((1, 0, 2), (2, 7, 0), (2, 9, 0)),
        "",
        Cause.UNLINKED_DROP,
    ),
    "linked drop": (MARIADB, ddl_log((1, 0, 2), (2, 7, 3), (2, 8, 0)), "", None),
    "finished drop": (MARIADB, ddl_log((3, 0, 2), (2, 7, 0), (3, 8, 0)), "", None),
    "unlinked drop that an old entry leads to": (
        MARIADB,
        ddl_log((1, 0, 2), (2, 7, 0), (2, 8, 0), (2, 1, 3)),
        "",
        Cause.UNLINKED_DROP,
    ),
    "old drop, and no DROP under way": (
        MARIADB,
        ddl_log((1, 0, 2), (2, 1, 2), (2, 8, 0)),
        "",
        None,
    ),
    "unreplayed rename": (MARIADB, TABLESPACE, TARGET_EXISTS, Cause.UNREPLAYED_RENAME),
    "rename onto another file": (MARIADB, {**TABLESPACE, "d/u.ibd": 1}, TARGET_EXISTS, None),
    "key without index": (MARIADB, {}, f"{NO_INDEX}\n{DDL_DONE}", Cause.KEY_WITHOUT_INDEX),
    "key without index, after recovery": (MARIADB, {}, f"{DDL_DONE}\n{NO_INDEX}", None),
    "name too long": (MARIADB, {}, NO_FILE.format("x" * 252), Cause.NAME_TOO_LONG),
    "longest name": (MARIADB, {}, NO_FILE.format("x" * 251), None),
    "empty DDL log": (MARIADB, {"ddl_recovery.log": 0}, "", None),
}


@pytest.mark.parametrize(("server", "sizes", "log", "cause"), CASES.values(), ids=CASES)
def test_only_the_whole_mark_of_a_bug_is_diagnosed(tmp_path, server, sizes, log, cause):
    for name, size in sizes.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(bytes(size))
    assert diagnose(server, tmp_path, [log]) == cause


@pytest.mark.parametrize(
    ("log", "causes"),
    [
        (ddl_log((1, 0, 2), (2, 16, 0), phase=3), [Cause.ALTER_IN_PLACE]),
        (ddl_log((1, 0, 2), (2, 16, 0), phase=4), [Cause.ALTER_IN_PLACE]),
        (ddl_log((1, 0, 2), (2, 16, 0), phase=2), []),
        (ddl_log((1, 0, 2), (2, 16, 0), phase=6), []),
        (ddl_log((3, 0, 2), (2, 16, 0), phase=3), []),
        (ddl_log((1, 0, 2), (2, 8, 0), phase=3), []),
    ],
    ids=["under way", "preparing", "committed", "copied", "finished", "a drop"],
)
def test_an_alter_in_place(tmp_path, log, causes):
    (tmp_path / "ddl_recovery.log").write_bytes(log["ddl_recovery.log"])
    assert [mark.cause for mark in diagnoses("node1", MARIADB, tmp_path, [])] == causes


CREATED, DELETED = b"\x80\x01\t\0./test/s1.ibd", b"\x90\x01\t\0./test/s1.ibd"


@pytest.mark.parametrize(
    ("records", "file", "is_found"),
    [
        (CREATED + DELETED, "test/s1.ibd", True),
        (b"\x9e\t\0./test/s.ibd", "test/s.ibd", True),
        (b"\x90\x02\x82\x3c\0./test/s1.ibd", "test/s1.ibd", True),
        (CREATED, "test/s1.ibd", False),
        (DELETED + CREATED, "test/s1.ibd", False),
        (DELETED, "test/s2.ibd", False),
        (b"", "test/s1.ibd", False),
    ],
    ids=["deleted", "short", "tablespace 700", "made", "made again", "gone", "empty log"],
)
@pytest.mark.parametrize("stale", [b"", CREATED, DELETED], ids=["zeros", "create", "delete"])
@pytest.mark.parametrize("start", [0, 4090], ids=["start", "wrapped"])
def test_a_file_that_the_redo_log_has_deleted(tmp_path, records, file, is_found, stale, start):
    """What is `stale` follows the log's end."""
    (tmp_path / "test").mkdir()
    (tmp_path / file).touch()
    lap = (records + stale).ljust(4096, b"\0")
    header = (b"Phys" + bytes(4) + (12288).to_bytes(8, "big")).ljust(12288, b"\0")
    (tmp_path / "ib_logfile0").write_bytes(header + lap[-start:] + lap[:-start])
    log = [f"InnoDB: End of log at LSN={12288 + start + len(records)}"]
    assert undeleted_files(tmp_path, log) == [file] * is_found


@pytest.mark.parametrize(
    ("end", "is_stale"), [(1024, True), (1000, True), (512, False), (3000, False)]
)
def test_only_records_that_come_twice_are_stale(tmp_path, end, is_stale):
    """After a state transfer, the log that was recovered ends past the one that was kept."""
    sector = bytes(range(256)) + bytes(range(255, -1, -1))
    header = (b"Phys" + bytes(4) + (12288).to_bytes(8, "big")).ljust(12288, b"\0")
    (tmp_path / "ib_logfile0").write_bytes(header + (sector * 2).ljust(4096, b"\0"))
    assert ends_in_stale_redo(tmp_path, [f"InnoDB: End of log at LSN={12288 + end}"]) == is_stale


STOP_EVENT = bytes.fromhex("249f2f6b 03 01000000 17000000 0b110100 0000 7733132e")
UNDECIDED = "2026-01-01 0 [ERROR] Found 2 prepared transactions! It means that server was not"


@pytest.mark.parametrize(
    ("newest", "line", "cause"),
    [
        (STOP_EVENT, UNDECIDED, Cause.BINLOG_CLOSED_EARLY),
        (STOP_EVENT[:-1], UNDECIDED, None),
        (b"", UNDECIDED, None),
        (STOP_EVENT, "[ERROR] Aborting", None),
    ],
    ids=["closed", "cut short", "emptied", "another error"],
)
def test_a_binlog_that_a_shutdown_closed_too_early(tmp_path, newest, line, cause):
    (tmp_path / "binlog.000001").write_bytes(STOP_EVENT)
    (tmp_path / "binlog.000002").write_bytes(newest)
    assert diagnose(Identity("mariadb", (10, 11, 19), ""), tmp_path, [line]) == cause


KEY = "CONSTRAINT `k` FOREIGN KEY (`p`) REFERENCES `p` (`id`)"
NO_KEY = Difference("t", Change.DEFINITION, ["KEY `p` (`p`),", KEY], ["KEY `p` (`p`)"])


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("differences", "is_the_bug"),
    [
        ([NO_KEY], True),
        ([NO_KEY, Difference("t", Change.ROWS, gone=1)], False),
        ([Difference("t", Change.DEFINITION, ["KEY `p` (`p`),", KEY])], False),
        ([Difference("t", Change.DEFINITION, [KEY], ["`v` int"])], False),
        ([Difference("t", Change.DEFINITION, [KEY], [KEY])], False),
        ([Difference("t", Change.MISSING)], False),
    ],
)
def test_a_lost_foreign_key_is_known_only_with_no_other_harm(differences, is_the_bug):
    assert lost_only_foreign_keys(differences) == is_the_bug


@pytest.mark.parametrize(
    ("before", "after", "is_the_bug"),
    [
        ([KEY], [KEY.replace("REFERENCES `p`", "REFERENCES `q`")], True),
        ([KEY], [KEY.replace("(`id`)", "(`other`)")], False),
        ([KEY], [], False),
        (["`v` int REFERENCES `p`"], ["`v` int REFERENCES `q`"], False),
    ],
)
def test_a_retargeted_foreign_key_is_known_only_with_no_other_harm(before, after, is_the_bug):
    differences = [Difference("t", Change.DEFINITION, before, after)]
    assert retargeted_only_foreign_keys(differences) == is_the_bug
