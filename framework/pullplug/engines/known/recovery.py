"""The known bugs of logs, recovery and replication."""

from pullplug.engines.identity import MONGO_FAMILIES
from pullplug.engines.known.bug import ANY_SYMPTOM, INTERRUPTED, MYSQL, KnownBug
from pullplug.results.causes import Cause, Evidence, FailedCall, Symptom
from pullplug.results.model import Kind

_BROKEN = (Kind.NO_RECOVERY, Kind.CORRUPTION, Kind.UNEXPECTED_CRASH)
_LOGGED = (Symptom.ROWS, Symptom.GTIDS_UNLOGGED, Symptom.UNREADABLE)
_MORE_THAN_A_TAIL = (Evidence.LATER_WRITES_KEPT,)

RECOVERY_BUGS = (
    KnownBug(
        "a kill during recovery loses the last binlog's GTIDs (MySQL bug 113489)",
        MYSQL,
        (Kind.BINLOG_MISMATCH,),
        (Symptom.GTIDS_LOST,),
        (Cause.INTERRUPTED_RECOVERY,),
        seen_on="5.7.20, 8.0.29, 8.0.30, 8.0.33, 8.4.2, 9.6.0",
    ),
    KnownBug(
        "recovery commits a transaction from an unsynced binlog and never syncs it, so a power "
        "cut soon after a kill takes it out of the binlog",
        (*MYSQL, "mariadb"),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.ROWS, Symptom.GTIDS_UNLOGGED),
        (Cause.RECOVERED_UNSYNCED,),
        seen_on="8.4.2, 10.11.19",
    ),
    KnownBug(
        "a race in MariaDB's log writer left stale records at the end of the redo log, and "
        "recovery applied them again",
        ("mariadb",),
        (*_BROKEN, Kind.PHANTOM_WRITE, Kind.CHANGED_DATA, Kind.PARTIAL_TRANSACTION),
        ANY_SYMPTOM,
        (Cause.STALE_REDO,),
        seen_on="10.11.19, 11.8.9",
        since=(10, 8),
    ),
    KnownBug(
        "a replica that follows file positions is not crash-safe, except on MySQL with "
        "relay_log_recovery=ON and its position in a table (documented)",
        (*MYSQL, "mariadb"),
        (Kind.DIVERGENCE,),
        (Symptom.NONE,),
        (Cause.UNSAFE_POSITIONS,),
        needs=(Evidence.OUT_OF_STEP,),
        ruled_out_by=(*_MORE_THAN_A_TAIL, Evidence.ROWS_NOBODY_WROTE),
        seen_on="5.7.20, 8.0.29, 8.0.30, 10.11.19",
    ),
    KnownBug(
        "a restarted replica logs the emptying of a MEMORY table under a GTID of its own "
        "(MySQL bug 95496)",
        (*MYSQL, "mariadb"),
        (Kind.DIVERGENCE,),
        (Symptom.ERRANT_GTIDS,),
        needs=(Evidence.ONLY_MEMORY_TABLES,),
        seen_on="5.7.20, 8.4.2, 10.11.19",
    ),
    KnownBug(
        "InnoDB forgets its AUTO_INCREMENT counter at a restart (documented, before MySQL 8.0)",
        MYSQL,
        (Kind.CHANGED_DATA,),
        (Symptom.RECORDED_DATA,),
        needs=(Evidence.COUNTER_WENT_BACK, Evidence.COUNTER_FOLLOWS_HIGHEST_ROW),
        seen_on="5.7.20",
        fixed=(8,),
    ),
    KnownBug(
        "XA is not crash-safe with the binlog (documented, before MySQL 8.0.30)",
        MYSQL,
        (Kind.BINLOG_MISMATCH,),
        (Symptom.XA,),
        needs=INTERRUPTED,
        seen_on="5.7.20, 8.0.29",
        fixed=(8, 0, 30),
    ),
    KnownBug(
        "XA is not crash-safe with the binlog (MDEV-21469)",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.XA,),
        needs=INTERRUPTED,
        seen_on="10.11.19, 11.8.9",
    ),
    KnownBug(
        "an index can disagree with its collection after a kill (fixed in MongoDB 5.0.3)",
        MONGO_FAMILIES,
        (Kind.CORRUPTION,),
        (Symptom.INDEX, Symptom.INTEGRITY_CHECK, Symptom.RECORDED_DATA),
        needs=(Evidence.INDEX_ENTRIES_DIFFER,),
        seen_on="5.0.2",
        since=(5,),
        fixed=(5, 0, 3),
    ),
    KnownBug(
        "a standalone MongoDB 8 acknowledges w:majority before the journal has it, even with "
        "j:true; use w:1 with j:true",
        MONGO_FAMILIES,
        (Kind.LOST_WRITE,),
        (Symptom.ROWS,),
        (Cause.STANDALONE_MAJORITY,),
        ruled_out_by=_MORE_THAN_A_TAIL,
        seen_on="8.0.23, 8.3.7",
        since=(8,),
        max_window=2.0,
    ),
    KnownBug(
        "MySQL 5.7 retries a sync of the redo log that has failed, and acknowledges what Linux "
        "has by then dropped",
        MYSQL,
        (Kind.LOST_WRITE, Kind.BINLOG_MISMATCH, Kind.NO_RECOVERY, Kind.CORRUPTION),
        (*_LOGGED, Symptom.NONE, Symptom.INDEX, Symptom.INTEGRITY_CHECK),
        (FailedCall("redo", "sync"), Cause.RAN_ON),
        seen_on="5.7.20",
        fixed=(8,),
    ),
    KnownBug(
        "commits are still acknowledged after a sync of the binlog has failed, and recovery "
        "cannot read past the gap to find them",
        (*MYSQL, "mariadb"),
        (Kind.LOST_WRITE,),
        (Symptom.ROWS,),
        (FailedCall("binlog", "sync"),),
        may_have=(Cause.RAN_ON,),
        ruled_out_by=_MORE_THAN_A_TAIL,
        seen_on="5.7.20, 8.4.2, 10.11.19",
    ),
    KnownBug(
        "commits go on after a sync of the binlog has failed, and leave a gap in it",
        (*MYSQL, "mariadb"),
        (Kind.BINLOG_MISMATCH,),
        _LOGGED,
        (FailedCall("binlog", "sync"),),
        may_have=(Cause.RAN_ON,),
        seen_on="5.7.20, 8.4.2, 10.11.19",
    ),
    KnownBug(
        "MariaDB's recovery leaves in the binlog the event that a full disk cut in half",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.UNREADABLE,),
        (Cause.DISK_FULL,),
        seen_on="10.11.19",
    ),
    KnownBug(
        "MariaDB's recovery leaves in the binlog the event that a failed write cut in half",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.UNREADABLE,),
        (FailedCall("binlog", "write"),),
        seen_on="10.11.19, where a full disk made the write fail",
    ),
    KnownBug(
        "MariaDB's shutdown closes the binlog before the last commits are in the redo log, so "
        "after a kill in between it finds prepared transactions and does not start",
        ("mariadb",),
        (Kind.NO_RECOVERY,),
        (Symptom.NONE,),
        (Cause.BINLOG_CLOSED_EARLY,),
        seen_on="10.11.19",
    ),
    KnownBug(
        "after a kill early in the upgrade from 5.7, MySQL 8.0 divides by zero as it starts",
        MYSQL,
        (Kind.NO_RECOVERY,),
        (Symptom.KILLED_UPGRADE,),
        particulars=("5.7", "SIGFPE"),
        seen_on="8.0.33",
        since=(8,),
        fixed=(8, 1),
    ),
    KnownBug(
        "after a kill while it upgrades its data dictionary, MySQL finds no dictionary version",
        MYSQL,
        (Kind.NO_RECOVERY,),
        (Symptom.KILLED_UPGRADE,),
        (Cause.NO_DICTIONARY_VERSION,),
        particulars=("1",),
        seen_on="8.4.2, 9.6.0",
        since=(8, 4),
    ),
    KnownBug(
        "MySQL never syncs its key file, so a power cut soon after a new key can leave it empty "
        "(on ext4, only for a moment unless it is mounted with noauto_da_alloc)",
        MYSQL,
        _BROKEN,
        ANY_SYMPTOM,
        (Cause.EMPTY_KEYRING,),
        seen_on="8.0.33, 8.4.2, 9.6.0",
    ),
    KnownBug(
        "after two kills during recovery, WiredTiger cannot read a journal file that it has cut "
        "down to its header",
        MONGO_FAMILIES,
        (Kind.NO_RECOVERY,),
        (Symptom.NONE,),
        (Cause.BARE_JOURNAL_HEADER,),
        seen_on="5.0.2, 5.0.3, 8.0.23, 8.3.7",
    ),
    KnownBug(
        "a power cut on ext4 can leave zeros in place of a binlog's unsynced end, and the server "
        "then cannot read that file to its end",
        (*MYSQL, "mariadb"),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.UNREADABLE,),
        (Cause.ZEROED_TAIL,),
        seen_on="8.4.2, 10.11.19",
    ),
    KnownBug(
        "MariaDB does not trim a binlog of whose unsynced end a power cut has kept only some "
        "blocks, and then cannot read that file to its end",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.UNREADABLE,),
        (Cause.TORN_TAIL,),
        may_have=(Cause.EARLIER_BINLOG,),
        seen_on="10.11.19",
    ),
    KnownBug(
        "MySQL neither syncs nor trims a binlog that an earlier kill left unsynced, so a power "
        "cut can tear that file's end",
        MYSQL,
        (Kind.BINLOG_MISMATCH,),
        (Symptom.UNREADABLE,),
        (Cause.TORN_TAIL, Cause.EARLIER_BINLOG),
        seen_on="8.4.2",
    ),
    KnownBug(
        "MariaDB's recovery leaves in the binlog the event that a kill cut in half",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.UNREADABLE,),
        (Cause.KILLED_MID_WRITE,),
        seen_on="10.11.19",
    ),
    KnownBug(
        "Aria takes no part in the binlog's two-phase commit, so a crash inside a write can leave "
        "it in only one of the two",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.STATEMENT,),
        needs=(Evidence.INTERRUPTED, Evidence.ARIA_OR_MEMORY),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB acknowledges XA ROLLBACK before it is in the redo log, so after a crash the "
        "transaction is prepared again",
        ("mariadb",),
        (Kind.PHANTOM_WRITE,),
        (Symptom.RECORDED_DATA,),
        needs=(Evidence.ROLLBACK_IN_BINLOG,),
        seen_on="10.11.19, 11.8.9, 11.8.10",
    ),
)
