"""The known bugs of statements that define tables and other objects."""

from pullplug.engines.known.bug import ANY_SYMPTOM, INTERRUPTED, MYSQL, KnownBug
from pullplug.results.causes import DDL_SYMPTOMS, Cause, Evidence, Symptom
from pullplug.results.model import Kind

_OTHERS = (Evidence.OTHER_TABLES_HARMED,)
_UNLOGGED = (Evidence.INTERRUPTED, Evidence.NOT_IN_THE_BINLOG)
_DDL_KINDS = (Kind.PARTIAL_TRANSACTION, Kind.CORRUPTION, Kind.BINLOG_MISMATCH)
_UNDONE_KINDS = (
    Kind.LOST_WRITE,
    Kind.PHANTOM_WRITE,
    Kind.CHANGED_DATA,
    Kind.PARTIAL_TRANSACTION,
    Kind.CORRUPTION,
)

DDL_BUGS = (
    KnownBug(
        "DDL is not atomic before MySQL 8.0 (documented)",
        MYSQL,
        _DDL_KINDS,
        DDL_SYMPTOMS,
        needs=INTERRUPTED,
        ruled_out_by=_OTHERS,
        seen_on="5.7.20",
        fixed=(8,),
    ),
    KnownBug(
        "MySQL 5.7 renames a table's file before it logs that, and does not start after a crash "
        "in between (MDEV-14717)",
        MYSQL,
        (Kind.NO_RECOVERY,),
        (Symptom.NONE,),
        (Cause.UNLOGGED_RENAME,),
        seen_on="5.7.20",
        fixed=(8,),
    ),
    KnownBug(
        "DDL is not atomic before MariaDB 10.6 (MDEV-17567)",
        ("mariadb",),
        _DDL_KINDS,
        DDL_SYMPTOMS,
        may_have=(Cause.HALF_RENAMED,),
        needs=INTERRUPTED,
        ruled_out_by=_OTHERS,
        seen_on="10.5.23",
        fixed=(10, 6, 1),
    ),
    KnownBug(
        "before MariaDB 10.6, a kill can leave an ALTER's new table half renamed (MDEV-17567)",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.UNREADABLE,),
        (Cause.HALF_RENAMED,),
        seen_on="10.5.23",
        fixed=(10, 6, 1),
    ),
    KnownBug(
        "a DROP of several tables is atomic for each table only (documented, MDEV-23842)",
        ("mariadb",),
        (Kind.PARTIAL_TRANSACTION,),
        (Symptom.DDL_HALF,),
        particulars=("drop",),
        needs=INTERRUPTED,
        seen_on="10.11.19",
    ),
    KnownBug(
        "after an instant DROP COLUMN, redo is applied to the wrong column (fixed in 8.0.30)",
        MYSQL,
        (Kind.CHANGED_DATA,),
        (Symptom.RECORDED_DATA,),
        needs=(Evidence.COLUMNS_CHANGED_INSTANTLY, Evidence.NO_ROW_MISSING),
        seen_on="8.0.29",
        since=(8, 0, 29),
        fixed=(8, 0, 30),
    ),
    KnownBug(
        "db.opt is never synced, so a power cut can take a new database's character set",
        (*MYSQL, "mariadb"),
        (Kind.CHANGED_DATA,),
        (Symptom.RECORDED_DATA,),
        needs=(Evidence.EMPTY_DB_OPT,),
        seen_on="5.7.20, 10.11.19",
    ),
    KnownBug(
        "MariaDB acknowledges CREATE SEQUENCE before the sequence's one row is in the redo log, "
        "so a crash just afterwards leaves it unusable",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.RECORDED_DATA, Symptom.DDL_TABLES),
        needs=(Evidence.SEQUENCE_WITHOUT_ROW,),
        seen_on="10.11.19",
    ),
    KnownBug(
        "MariaDB acknowledges NEXTVAL, SETVAL and ALTER SEQUENCE before they are in the redo log, "
        "so a crash before the next commit undoes them",
        ("mariadb",),
        (Kind.CHANGED_DATA,),
        (Symptom.RECORDED_DATA,),
        needs=(Evidence.NO_COMMIT_AFTER_SEQUENCE,),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB never syncs a partitioned table's .par file, so a power cut leaves it empty",
        ("mariadb",),
        (Kind.CORRUPTION,),
        ANY_SYMPTOM,
        (Cause.EMPTY_PAR,),
        seen_on="10.11.19, 11.8.9",
    ),
    KnownBug(
        "MariaDB does not sync the directory after DDL, so a power cut can undo the statement, "
        "leave its table unreadable or leave files behind",
        ("mariadb",),
        _UNDONE_KINDS,
        (*DDL_SYMPTOMS, Symptom.RECORDED_DATA),
        (Cause.UNSYNCED_DIRECTORY,),
        may_have=(Cause.EMPTY_PAR,),
        seen_on="10.5.23, 10.11.19, 11.8.9",
    ),
    KnownBug(
        "MariaDB does not start after a power cut has undone a rename of an ALTER or a "
        "TRUNCATE that its redo log has",
        ("mariadb",),
        (Kind.NO_RECOVERY,),
        (Symptom.NONE,),
        (Cause.UNDONE_RENAME,),
        seen_on="10.5.23, 10.11.19, 11.8.9",
    ),
    KnownBug(
        "MariaDB does not sync the link to a DROP in its DDL log, so a power cut inside the "
        "statement leaves a name with no table, or keeps the drop out of the binlog",
        ("mariadb",),
        (Kind.CORRUPTION, Kind.BINLOG_MISMATCH),
        (Symptom.DDL_TABLES, Symptom.DDL_BINLOG),
        (Cause.UNLINKED_DROP,),
        may_have=(Cause.UNSYNCED_DIRECTORY,),
        needs=INTERRUPTED,
        seen_on="10.11.19, 11.8.9",
    ),
    KnownBug(
        "MySQL 5.7 does not sync the directory after DDL, so a power cut can undo the statement, "
        "leave its table unreadable or leave files behind",
        MYSQL,
        _UNDONE_KINDS,
        (*DDL_SYMPTOMS, Symptom.RECORDED_DATA),
        (Cause.UNSYNCED_DIRECTORY,),
        seen_on="5.7.20",
        fixed=(8,),
    ),
    KnownBug(
        "after a kill inside an ALTER that copies a table, MariaDB's recovery loses the table's "
        "foreign keys",
        ("mariadb",),
        (Kind.CORRUPTION, Kind.BINLOG_MISMATCH),
        (Symptom.DDL_TABLES, Symptom.DDL_BINLOG),
        may_have=(Cause.UNSYNCED_DIRECTORY,),
        particulars=("alter",),
        needs=(Evidence.INTERRUPTED, Evidence.ONLY_FOREIGN_KEYS_LOST),
        seen_on="10.11.19, 11.8.9",
    ),
    KnownBug(
        "MySQL's recovery undoes the rename of a file whose name is encoded, as one with a hyphen "
        "is, and then does not find the table's tablespace (MySQL bug 113416)",
        MYSQL,
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        needs=(Evidence.INTERRUPTED, Evidence.ENCODED_FILE_IN_PLACE),
        seen_on="8.0.30, 8.4.2, 9.7.4",
        since=(8,),
    ),
    KnownBug(
        "MariaDB's recovery does not delete a file that its redo log deletes, which then blocks "
        "the table's name",
        ("mariadb",),
        (Kind.PARTIAL_TRANSACTION,),
        (Symptom.DDL_ORPHANS,),
        (Cause.LOGGED_DELETE,),
        may_have=(Cause.UNSYNCED_DIRECTORY,),
        seen_on="11.8.10",
        since=(11, 8, 10),
    ),
    KnownBug(
        "MariaDB's recovery does not replay a rename that a power cut has undone, and the table "
        "is then unreadable",
        ("mariadb",),
        (Kind.CORRUPTION, Kind.PARTIAL_TRANSACTION),
        (Symptom.DDL_TABLES, Symptom.DDL_ORPHANS),
        (Cause.UNREPLAYED_RENAME,),
        may_have=(Cause.UNSYNCED_DIRECTORY,),
        needs=INTERRUPTED,
        seen_on="11.8.10",
        since=(11, 8, 10),
    ),
    KnownBug(
        "MariaDB's recovery cannot load a table whose foreign key has lost its index, and gives "
        "it its definition from before a committed ALTER",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        (Cause.KEY_WITHOUT_INDEX,),
        particulars=("alter",),
        needs=(Evidence.INTERRUPTED, Evidence.UNUSABLE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB's recovery cannot load the foreign key that an interrupted ALTER was adding, and "
        "leaves the table's copy behind",
        ("mariadb",),
        (Kind.PARTIAL_TRANSACTION,),
        (Symptom.DDL_ORPHANS,),
        (Cause.KEY_WITHOUT_INDEX,),
        particulars=("alter",),
        needs=INTERRUPTED,
        seen_on="11.8.10",
    ),
    KnownBug(
        "MariaDB does not sync its copy of a table's triggers, so after a power cut recovery puts "
        "an empty file in their place",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.RECORDED_DATA,),
        needs=(Evidence.EMPTY_TRIGGERS,),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB logs the creation of a file whose name is too long, and does not start after the "
        "next crash",
        ("mariadb",),
        (Kind.NO_RECOVERY,),
        (Symptom.NONE,),
        (Cause.NAME_TOO_LONG,),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB's DDL on databases, routines, events and accounts is not atomic, so a crash can "
        "leave it half done, or done in only one of the data and the binlog",
        ("mariadb",),
        _DDL_KINDS,
        (Symptom.DDL_BINLOG, Symptom.DDL_TABLES, Symptom.DDL_HALF),
        needs=(Evidence.INTERRUPTED, Evidence.NO_TABLE_INVOLVED),
        ruled_out_by=(Evidence.UNUSABLE,),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB's recovery drops the table of a CREATE ... SELECT that is whole in the binlog",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.DDL_BINLOG,),
        particulars=("create",),
        needs=(Evidence.INTERRUPTED, Evidence.CREATE_WITH_SELECT),
        ruled_out_by=(Evidence.NOT_IN_THE_BINLOG,),
        seen_on="10.11.19, 11.8.9, 11.8.10",
    ),
    KnownBug(
        "CREATE OR REPLACE drops a table before it makes the new one, and a crash in between "
        "leaves neither (documented, before MariaDB 13.2)",
        ("mariadb",),
        (Kind.CORRUPTION, Kind.PARTIAL_TRANSACTION),
        (Symptom.DDL_TABLES, Symptom.DDL_HALF),
        particulars=("create",),
        needs=(Evidence.INTERRUPTED, Evidence.REPLACED_TABLE_GONE),
        seen_on="10.11.19, 11.8.10",
        fixed=(13, 2),
    ),
    KnownBug(
        "a crash inside MariaDB's TRUNCATE can empty the table and keep that out of the binlog",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.DDL_BINLOG,),
        particulars=("truncate",),
        needs=_UNLOGGED,
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB's recovery does not log an ALTER that InnoDB has committed, if that changes "
        "nothing but foreign keys",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.DDL_BINLOG,),
        particulars=("alter",),
        needs=(*_UNLOGGED, Evidence.ONLY_FOREIGN_KEYS_CHANGE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "after a crash inside DDL on a partitioned table, MariaDB's recovery leaves partitions "
        "behind, which can block the table's name",
        ("mariadb",),
        (Kind.PARTIAL_TRANSACTION,),
        (Symptom.DDL_ORPHANS,),
        may_have=(Cause.LOGGED_DELETE, Cause.UNSYNCED_DIRECTORY),
        needs=(Evidence.INTERRUPTED, Evidence.PARTITIONED),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB 10.11's recovery keeps the empty definition of a partitioned table whose CREATE "
        "was interrupted",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        particulars=("create",),
        needs=(Evidence.INTERRUPTED, Evidence.PARTITIONED, Evidence.EMPTY_DEFINITION),
        seen_on="10.11.19",
        fixed=(11, 8),
    ),
    KnownBug(
        "MariaDB 10.11's recovery keeps the definition of a MEMORY or Aria table whose CREATE or "
        "DROP was interrupted",
        ("mariadb",),
        (Kind.CORRUPTION, Kind.BINLOG_MISMATCH),
        (Symptom.DDL_TABLES, Symptom.DDL_BINLOG),
        needs=(Evidence.INTERRUPTED, Evidence.ARIA_OR_MEMORY, Evidence.MAKES_OR_DROPS),
        seen_on="10.11.19",
        fixed=(11, 8),
    ),
    KnownBug(
        "MariaDB's recovery keeps the definition of a partitioned MEMORY table whose DROP was "
        "interrupted",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        particulars=("drop",),
        needs=(Evidence.INTERRUPTED, Evidence.ARIA_OR_MEMORY, Evidence.PARTITIONED),
        seen_on="11.8.10",
    ),
    KnownBug(
        "after a crash while MariaDB undoes a RENAME that has failed, a trigger still belongs to "
        "the new name",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.RECORDED_DATA,),
        needs=(Evidence.TRIGGER_WITHOUT_TABLE, Evidence.INSIDE_REFUSED_RENAME),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "after a crash between the renames of an Aria table's two files, the table cannot be read",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        needs=(Evidence.INTERRUPTED, Evidence.INDEX_FILE_ELSEWHERE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB does not sync its copy of a view that it replaces, so after a power cut recovery "
        "puts an empty file in the view's place",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        needs=(Evidence.INTERRUPTED, Evidence.REPLACES_A_VIEW, Evidence.EMPTY_DEFINITION),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB's recovery completes an ALTER of a table's partitions, and does "
        "not write it to the binlog",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.DDL_BINLOG,),
        particulars=("alter",),
        needs=(*_UNLOGGED, Evidence.PARTITION_CLAUSE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "a crash while an ALTER renames or deletes the files of a partitioned table leaves that "
        "table unreadable",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        may_have=(Cause.UNSYNCED_DIRECTORY,),
        particulars=("alter",),
        needs=(Evidence.INTERRUPTED, Evidence.PARTITIONED, Evidence.UNUSABLE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB's recovery gives a partitioned table the definition of an ALTER that InnoDB has "
        "rolled back, so that queries or the table's check fail",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        (Cause.ALTER_IN_PLACE,),
        may_have=(Cause.UNSYNCED_DIRECTORY,),
        needs=(Evidence.INTERRUPTED, Evidence.PARTITIONED, Evidence.UNUSABLE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "after a crash while MariaDB undoes an ALTER that has failed, recovery writes that ALTER "
        "to the binlog",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.STATEMENT,),
        (Cause.ALTER_IN_PLACE,),
        needs=(Evidence.INTERRUPTED, Evidence.REFUSED_YET_LOGGED),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "after a crash inside a DROP TABLE that InnoDB refuses, MariaDB's recovery writes a DROP "
        "to the binlog, and the table stays",
        ("mariadb",),
        (Kind.BINLOG_MISMATCH,),
        (Symptom.STATEMENT,),
        particulars=("drop",),
        needs=(Evidence.INTERRUPTED, Evidence.REFUSED_YET_LOGGED, Evidence.DROPPED_BY_RECOVERY),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "after a crash inside an ALTER that converts a table to a partition, the partitioned "
        "table is gone",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        particulars=("alter",),
        needs=(Evidence.INTERRUPTED, Evidence.PARTITION_CLAUSE, Evidence.GONE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "MariaDB's recovery undoes a rename by renaming back, which also turns the foreign keys "
        "that were waiting for the new name",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        needs=(Evidence.INTERRUPTED, Evidence.FOREIGN_KEY_RETARGETED),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "after a crash inside an ALTER that adds a foreign key to the table itself, MariaDB's "
        "recovery gives the old table the new definition, and leaves the copy behind",
        ("mariadb",),
        (Kind.CORRUPTION, Kind.PARTIAL_TRANSACTION),
        (Symptom.DDL_TABLES, Symptom.DDL_ORPHANS),
        particulars=("alter",),
        needs=(Evidence.INTERRUPTED, Evidence.ADDS_SELF_REFERENCE),
        seen_on="10.11.19, 11.8.10",
    ),
    KnownBug(
        "a crash inside the TRUNCATE of an Aria table leaves it corrupt",
        ("mariadb",),
        (Kind.CORRUPTION,),
        (Symptom.DDL_TABLES,),
        particulars=("truncate",),
        needs=(Evidence.INTERRUPTED, Evidence.ARIA_OR_MEMORY, Evidence.UNUSABLE),
        seen_on="10.11.19, 11.8.10",
    ),
)
