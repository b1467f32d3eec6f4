"""What narrows a finding's kind: its symptom and its causes, and the signature made of them."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct


class Symptom(StrEnum):
    """What a check saw. A finding's `particulars` say more about some of these."""

    NONE = ""
    ROWS = "rows"
    COUNTERS = "counters"
    LISTS = "lists"
    ISOLATION = "isolation"
    INDEX = "index"
    INTEGRITY_CHECK = "integrity_check"
    UNREADABLE = "unreadable"
    PAGE = "page"
    INCONSISTENT_BACKUP = "cut"
    RESTORE = "restore"
    GTIDS_LOST = "gtids_lost"
    GTIDS_UNLOGGED = "gtids_unlogged"
    ERRANT_GTIDS = "errant_gtids"
    STATE_TRANSFER = "state_transfer"
    RELAY_LOG = "relay_log"
    XA = "xa"
    APPLICATION = "application"
    RECORDED_DATA = "case"
    STATEMENT = "statement"
    DDL_TABLES = "ddl_tables"
    DDL_HALF = "ddl_half"
    DDL_LOST = "ddl_lost"
    DDL_PHANTOM = "ddl_phantom"
    DDL_BINLOG = "ddl_binlog"
    DDL_ORPHANS = "ddl_orphans"
    UPGRADE = "upgrade"
    KILLED_UPGRADE = "killed_upgrade"


DDL_SYMPTOMS = tuple(symptom for symptom in Symptom if symptom.startswith("ddl_"))
# A signature begins with the symptom and its particulars, joined by colons, except for these.
_LAYOUTS = {
    **{symptom: f"ddl:{{}}:{symptom.removeprefix('ddl_')}" for symptom in DDL_SYMPTOMS},
    Symptom.UPGRADE: "upgrade_from_{}:{}",
    Symptom.KILLED_UPGRADE: "killed_upgrade_from_{}:{}",
}


class Cause(StrEnum):
    """Something in the set-up, the faults or the server's files that may explain a finding."""

    STANDALONE_MAJORITY = "standalone_majority"
    UNSAFE_POSITIONS = "unsafe_positions"
    DISK_FULL = "disk_full"
    RUNAWAY_QUERY = "runaway_query"
    RAN_ON = "ran_on"
    RECOVERED_UNSYNCED = "recovered_unsynced"
    INTERRUPTED_RECOVERY = "interrupted_recovery"
    KILLED_MID_WRITE = "killed_mid_write"
    STALE_REDO = "stale_redo"
    EMPTY_KEYRING = "empty_keyring"
    EMPTY_PAR = "empty_par"
    BARE_JOURNAL_HEADER = "bare_journal_header"
    NO_DICTIONARY_VERSION = "no_dictionary_version"
    HALF_RENAMED = "half_renamed"
    UNSYNCED_DIRECTORY = "unsynced_directory"
    UNDONE_RENAME = "undone_rename"
    UNLOGGED_RENAME = "unlogged_rename"
    UNLINKED_DROP = "unlinked_drop"
    ZEROED_TAIL = "zeroed_tail"
    TORN_TAIL = "torn_tail"
    EARLIER_BINLOG = "earlier_binlog"
    BINLOG_CLOSED_EARLY = "binlog_closed_early"
    LOGGED_DELETE = "logged_delete"
    NAME_TOO_LONG = "name_too_long"
    UNREPLAYED_RENAME = "unreplayed_rename"
    KEY_WITHOUT_INDEX = "key_without_index"
    ALTER_IN_PLACE = "alter_in_place"
    REPEATED_DDL = "repeated_ddl"
    AWAITS_REPLICA = "awaits_replica"


class Evidence(StrEnum):
    """Facts that decide whether a finding is a known bug. They are no part of its signature."""

    LATER_WRITES_KEPT = "later_writes_kept"
    """A write that was sent after the lost ones has survived, so the loss is not just a tail."""
    INTERRUPTED = "interrupted"
    """The fault came while the statement or the transaction was under way."""
    AFTER_A_POWER_CUT = "after_a_power_cut"
    OTHER_TABLES_HARMED = "other_tables_harmed"
    NO_ROW_MISSING = "no_row_missing"
    COLUMNS_CHANGED_INSTANTLY = "columns_changed_instantly"
    COUNTER_WENT_BACK = "counter_went_back"
    COUNTER_FOLLOWS_HIGHEST_ROW = "counter_follows_highest_row"
    EMPTY_DB_OPT = "empty_db_opt"
    SEQUENCE_WITHOUT_ROW = "sequence_without_row"
    NO_COMMIT_AFTER_SEQUENCE = "no_commit_after_sequence"
    ONLY_FOREIGN_KEYS_LOST = "only_foreign_keys_lost"
    ENCODED_FILE_IN_PLACE = "encoded_file_in_place"
    NOT_IN_THE_BINLOG = "not_in_the_binlog"
    UNUSABLE = "unusable"
    ONLY_FOREIGN_KEYS_CHANGE = "only_foreign_keys_change"
    CREATE_WITH_SELECT = "create_with_select"
    INDEX_FILE_ELSEWHERE = "index_file_elsewhere"
    EMPTY_DEFINITION = "empty_definition"
    EMPTY_TRIGGERS = "empty_triggers"
    TRIGGER_WITHOUT_TABLE = "trigger_without_table"
    INSIDE_REFUSED_RENAME = "inside_refused_rename"
    REFUSED_YET_LOGGED = "refused_yet_logged"
    DROPPED_BY_RECOVERY = "dropped_by_recovery"
    REPLACES_A_VIEW = "replaces_a_view"
    ARIA_OR_MEMORY = "aria_or_memory"
    MAKES_OR_DROPS = "makes_or_drops"
    REPLACED_TABLE_GONE = "replaced_table_gone"
    GONE = "gone"
    FOREIGN_KEY_RETARGETED = "foreign_key_retargeted"
    ADDS_SELF_REFERENCE = "adds_self_reference"
    ROLLBACK_IN_BINLOG = "rollback_in_binlog"
    PARTITIONED = "partitioned"
    PARTITION_CLAUSE = "partition_clause"
    NO_TABLE_INVOLVED = "no_table_involved"
    INDEX_ENTRIES_DIFFER = "index_entries_differ"
    OUT_OF_STEP = "out_of_step"
    """A replica stopped at an error that a wrong position gives, or applied some writes twice."""
    ROWS_NOBODY_WROTE = "rows_nobody_wrote"
    OWN_OBJECTS_DIFFER = "own_objects_differ"
    """A node that has stopped differs in the user's objects, which may be lag or may be harm."""
    LOGGED_BY_RECOVERY = "logged_by_recovery"
    ONLY_MEMORY_TABLES = "only_memory_tables"
    NO_TABLE_APPLIED = "no_table_applied"
    """A statement is half applied, though it has taken effect on none of its tables."""


class FailedCall(Struct, frozen=True):
    """The cause that an injected I/O error gives: which call failed, on which role of file."""

    role: str
    call: str

    def __str__(self) -> str:
        return f"failed_{self.role}_{self.call}"


Causes = tuple[Cause | FailedCall, ...]


def signature(symptom: str, particulars: Sequence[str], causes: Causes) -> str:
    """The text that users' rules match. Its form is fixed, since released rules rely on it."""
    if symptom in _LAYOUTS:
        head = _LAYOUTS[Symptom(symptom)].format(*particulars)
    else:
        head = ":".join([symptom, *particulars])
    heads = [] if not head and Cause.UNSAFE_POSITIONS in causes else [head]
    return ":".join([*heads, *map(str, causes)])


def parse_causes(names: Iterable[str]) -> Causes:
    """Turn the parts of a signature in a stored file of format 1 back into causes."""
    return tuple(
        FailedCall(*name.split("_", 1)[1].rsplit("_", 1))
        if name.startswith("failed_")
        else Cause(name)
        for name in names
        if name
    )
