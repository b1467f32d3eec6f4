"""Upstream bugs and documented behaviour, each matched by server, kind and signature.

docs/known-findings.md has the evidence for each.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from pullplug.builds.spec import Version
from pullplug.engines.identity import MONGO_FAMILIES, Identity
from pullplug.engines.sql.encryption import KEY_FILE
from pullplug.engines.sql.stale_redo import ends_in_stale_redo
from pullplug.results.model import Finding, Kind

_MYSQL = ("mysql", "percona", "pxc")
_BROKEN = (Kind.NO_RECOVERY, Kind.CORRUPTION, Kind.UNEXPECTED_CRASH)
_DDL_KINDS = (Kind.PARTIAL_TRANSACTION, Kind.CORRUPTION, Kind.BINLOG_MISMATCH)
_HALF_RENAMED = re.compile(r"but the tablespace with that id has name \S+/#sql-ib\d+")
_BARE_HEADER = re.compile(r"(WiredTigerLog\.\d+): handle-read: .*read 128 bytes at offset 128")


@dataclass(frozen=True)
class KnownFinding:
    reference: str
    families: tuple[str, ...]
    kinds: tuple[Kind, ...]
    signature: str
    """A pattern for the finding's whole signature."""
    since: Version = ()
    fixed: Version | None = None
    max_window: float = math.inf
    """A loss that reaches further back than this is some other fault."""


KNOWN = (
    KnownFinding(
        "a kill during recovery loses the last binlog's GTIDs (MySQL bug 113489)",
        _MYSQL,
        (Kind.BINLOG_MISMATCH,),
        "gtids_lost:interrupted_recovery",
    ),
    KnownFinding(
        "recovery commits a transaction from an unsynced binlog and never syncs it, so a power "
        "cut soon after a kill takes it out of the binlog",
        (*_MYSQL, "mariadb"),
        (Kind.BINLOG_MISMATCH,),
        "(rows|gtids_unlogged):recovered_unsynced",
    ),
    KnownFinding(
        "DDL is not atomic before MySQL 8.0 (documented)",
        _MYSQL,
        _DDL_KINDS,
        "ddl:.*",
        fixed=(8,),
    ),
    KnownFinding(
        "DDL is not atomic before MariaDB 10.6 (MDEV-17567)",
        ("mariadb",),
        _DDL_KINDS,
        "ddl:.*|unreadable:half_renamed",
        fixed=(10, 6, 1),
    ),
    KnownFinding(
        "a DROP of several tables is atomic for each table only (documented, MDEV-23842)",
        ("mariadb",),
        (Kind.PARTIAL_TRANSACTION,),
        "ddl:drop:half",
    ),
    KnownFinding(
        "a race in MariaDB's log writer left stale records at the end of the redo log, and "
        "recovery applied them again",
        ("mariadb",),
        (*_BROKEN, Kind.PHANTOM_WRITE, Kind.CHANGED_DATA, Kind.PARTIAL_TRANSACTION),
        ".*:stale_redo",
        since=(10, 8),
    ),
    KnownFinding(
        "a replica that follows file positions is not crash-safe, except on MySQL with "
        "relay_log_recovery=ON and its position in a table (documented)",
        (*_MYSQL, "mariadb"),
        (Kind.DIVERGENCE,),
        "unsafe_positions",
    ),
    KnownFinding(
        "after an instant DROP COLUMN, redo is applied to the wrong column (fixed in 8.0.30)",
        _MYSQL,
        (Kind.CHANGED_DATA,),
        "case:instant_drop_column",
        since=(8, 0, 29),
        fixed=(8, 0, 30),
    ),
    KnownFinding(
        "InnoDB forgets its AUTO_INCREMENT counter at a restart (documented, before MySQL 8.0)",
        _MYSQL,
        (Kind.CHANGED_DATA,),
        "case:auto_increment_reused",
        fixed=(8,),
    ),
    KnownFinding(
        "XA is not crash-safe with the binlog (documented, before MySQL 8.0.30)",
        _MYSQL,
        (Kind.BINLOG_MISMATCH,),
        "xa",
        fixed=(8, 0, 30),
    ),
    KnownFinding(
        "XA is not crash-safe with the binlog (MDEV-21469)",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        "xa",
    ),
    KnownFinding(
        "an index can disagree with its collection after a kill (fixed in MongoDB 5.0.3)",
        MONGO_FAMILIES,
        (Kind.CORRUPTION,),
        "index|integrity_check",
        since=(5,),
        fixed=(5, 0, 3),
    ),
    KnownFinding(
        "a standalone MongoDB 8 acknowledges w:majority before the journal has it, even with "
        "j:true; use w:1 with j:true",
        MONGO_FAMILIES,
        (Kind.LOST_WRITE,),
        "rows:standalone_majority",
        since=(8,),
        max_window=2.0,
    ),
    KnownFinding(
        "MySQL 5.7 retries a sync of the redo log that has failed, and acknowledges what Linux "
        "has by then dropped",
        _MYSQL,
        (Kind.LOST_WRITE, Kind.BINLOG_MISMATCH, Kind.NO_RECOVERY, Kind.CORRUPTION),
        "[a-z_]*:failed_redo_sync:ran_on",
        fixed=(8,),
    ),
    KnownFinding(
        "commits are still acknowledged after a sync of the binlog has failed, and recovery "
        "cannot read past the gap to find them",
        (*_MYSQL, "mariadb"),
        (Kind.LOST_WRITE, Kind.BINLOG_MISMATCH),
        "(rows|gtids_unlogged|unreadable):failed_binlog_sync(:ran_on)?",
    ),
    KnownFinding(
        "MariaDB's recovery leaves in the binlog the event that a full disk cut in half",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        "unreadable:(disk_full|failed_binlog_write)",
    ),
    KnownFinding(
        "after a kill early in the upgrade from 5.7, MySQL 8.0 divides by zero as it starts",
        _MYSQL,
        (Kind.NO_RECOVERY,),
        r"killed_upgrade_from_5\.7:SIGFPE",
        since=(8,),
        fixed=(8, 1),
    ),
    KnownFinding(
        "after a kill while it upgrades its data dictionary, MySQL finds no dictionary version",
        _MYSQL,
        (Kind.NO_RECOVERY,),
        r"killed_upgrade_from_[\d.]+:1:no_dictionary_version",
        since=(8, 4),
    ),
    KnownFinding(
        "MySQL never syncs its key file, so a power cut soon after a new key can leave it empty "
        "(on ext4, only for a moment unless it is mounted with noauto_da_alloc)",
        _MYSQL,
        _BROKEN,
        ".*:empty_keyring",
    ),
    KnownFinding(
        "after two kills during recovery, WiredTiger cannot read a journal file that it has cut "
        "down to its header",
        MONGO_FAMILIES,
        (Kind.NO_RECOVERY,),
        ":bare_journal_header",
    ),
    KnownFinding(
        "MariaDB never syncs a partitioned table's .par file, so a power cut leaves it empty",
        ("mariadb",),
        (Kind.CORRUPTION,),
        "case:.*:empty_par",
    ),
    KnownFinding(
        "MariaDB's recovery leaves in the binlog the event that a kill cut in half",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        "unreadable:killed_mid_write",
    ),
)


def diagnose(identity: Identity, datadir: Path, recovery_log: list[str]) -> str:
    """The known bug that left its mark in a datadir, as it was before recovery; or nothing."""
    if (keys := datadir / KEY_FILE).is_file() and not keys.stat().st_size:
        return "empty_keyring"
    log = "\n".join(recovery_log)
    if found := _BARE_HEADER.search(log):
        journal = datadir / "journal" / found[1]
        return "bare_journal_header" if journal.is_file() and journal.stat().st_size == 128 else ""
    if "[MY-011096]" in log:
        return "no_dictionary_version"
    if _HALF_RENAMED.search(log) and any(datadir.glob("*/#sql-alter-*.ibd")):
        return "half_renamed"
    stale = identity.family == "mariadb" and ends_in_stale_redo(datadir, recovery_log)
    return "stale_redo" if stale else ""


def known_reference(identity: Identity, finding: Finding) -> str:
    """What `finding` is known as on this server, or an empty string."""
    for known in KNOWN:
        if (
            identity.family in known.families
            and known.since <= identity.version
            and (known.fixed is None or identity.version < known.fixed)
            and finding.kind in known.kinds
            and (finding.window_seconds or 0) <= known.max_window
            and re.fullmatch(known.signature, finding.signature)
        ):
            return known.reference
    return ""
