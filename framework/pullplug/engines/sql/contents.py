"""Reads everything that an SQL server holds for its user."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from pymysql.converters import escape_string

from pullplug.engines.contents import (
    DATABASE,
    Cells,
    ObjectKind,
    RowRange,
    StoredObject,
    keeping_error,
)
from pullplug.engines.identity import Identity
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql import file_names, server_objects
from pullplug.engines.sql.object_marks import marks_of, met_empty_sequence
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.engines.sql.table_rows import TableRows
from pullplug.engines.sql.tools import user_databases
from pullplug.engines.sql.words import written_tables
from pullplug.results.causes import Cause, Evidence

_LOCK_TIMEOUT, _DISCARDED = "1205", "1814"
_LOCK_SECONDS = 10
# What a session shows of a row or a definition must not depend on the server's global settings.
_SESSION = (
    f"SET lock_wait_timeout = {_LOCK_SECONDS}, sql_mode = '', time_zone = '+00:00', "
    "sql_quote_show_create = 1, character_set_results = NULL"
)
_WITHOUT_ROWS = {
    "MEMORY": "any restart empties a MEMORY table",
    "BLACKHOLE": "a BLACKHOLE table stores none",
    "MRG_MYISAM": "they are compared in the tables that it merges",
    **dict.fromkeys(("FEDERATED", "CONNECT", "SPIDER", "SPHINX", "S3"), "they are kept elsewhere"),
}
UNSAFE_ENGINES = ("MYISAM", "CSV", "ARCHIVE")
_KINDS = {"VIEW": ObjectKind.VIEW, "SEQUENCE": ObjectKind.SEQUENCE}
_NEXT_VALUE = re.compile(r"^(\).*?) AUTO_INCREMENT=(\d+)", re.M)
_ROUTINES = (
    "SELECT routine_name, routine_type FROM information_schema.routines WHERE routine_schema = {}"
)
# An event's times are in its own time zone, which the second day allows for.
_EVENTS = (
    "SELECT event_name, status = 'ENABLED' AND COALESCE(execute_at, ends) < NOW() + INTERVAL 2 DAY "
    "FROM information_schema.events WHERE event_schema = {}"
)
_ARIA = re.compile(r"^(\)|CREATE SEQUENCE .*) ENGINE=Aria\b", re.M)
_PARTITIONED_INNODB = re.compile(r"^\) ENGINE=InnoDB.*\n ?(/\*!\d+ )?PARTITION BY ", re.M)
_VIRTUAL_COLUMN = re.compile(r"^  (`(?:[^`]|``)+`) .* GENERATED ALWAYS AS .* VIRTUAL\b", re.M)
_NOT_EXTENDED = (
    "got CHECK TABLE without EXTENDED, with which MariaDB calls a sound index corrupt if it has a "
    "prefix of a virtual column."
)
_OTHER_INDEXES = "indexes inside InnoDB, which is different from the number of indexes"
_OPTIONS = (
    "SELECT create_options FROM information_schema.tables "
    "WHERE table_schema = {} AND table_name = {}"
)
_TABLES = (
    "SELECT table_name, table_type, engine FROM information_schema.tables WHERE table_schema = {}"
)


class SqlContents:
    def __init__(self, db: SqlSession, identity: Identity) -> None:
        self._db, self._identity = db, identity
        self._written_by_events: set[str] = set()
        self._new_log_lines: Callable[[], list[str]] = list

    def objects(self, database: str = "", tables_only: bool = False) -> list[StoredObject]:
        self._db.execute(_SESSION)
        found: list[StoredObject] = []
        for name in [database] if database else user_databases(self._db):
            found += self._tables(name)
            found += () if tables_only else self._programs(name)
        if not (database or tables_only):
            found += server_objects.server_objects(self._db, self._identity)
            self._written_by_events = self._find_event_targets(found)
        return [item for item in found if item.kind == ObjectKind.TABLE or not tables_only]

    def describe(self, item: StoredObject) -> None:
        # Using comes first: once SHOW CREATE has met a sequence without its row, MariaDB crashes.
        if item.kind == ObjectKind.VIEW:
            with keeping_error(self, item):
                self._db.execute(f"SELECT 1 FROM {_quoted(item)} LIMIT 0")
            if item.locked or met_empty_sequence(item):
                return
        elif item.kind == ObjectKind.SEQUENCE:
            query = f"SELECT next_not_cached_value, increment, cycle_count FROM {_quoted(item)}"
            value, step, cycles = map(int, self._db.texts(query)[0])
            item.counter = (cycles << 65) + (value if step >= 0 else -value)
        if item.kind in (ObjectKind.ACCOUNT, ObjectKind.ROLE):
            item.definition = server_objects.account_definition(self._db, item)
        elif item.kind == ObjectKind.DATABASE:
            item.definition = self._db.texts(f"SHOW CREATE DATABASE {quote_name(item.name)}")[0][1]
        elif item.database:
            ((_, *columns),) = self._db.texts(f"SHOW CREATE {item.kind} {_quoted(item)}")
            # A trigger's sixth column is when it was made.
            item.definition += "\n".join(
                columns[:5] if item.kind == ObjectKind.TRIGGER else columns
            )
        if item.kind == ObjectKind.TABLE:
            self._describe_table(item)
        if item.kind in (ObjectKind.TABLE, ObjectKind.SEQUENCE) and _ARIA.search(item.definition):
            # A sequence or a table of fixed rows is not transactional, and does not say so.
            ((options,),) = self._db.texts(
                _OPTIONS.format(_literal(item.database), _literal(item.name))
            )
            item.unsafe_engine = "Aria TRANSACTIONAL=0" * ("transactional=0" in options.lower())

    def rows(self, item: StoredObject) -> Iterator[Cells]:
        return TableRows(self._db, item).read()

    def ranges(self, item: StoredObject) -> Iterable[RowRange]:
        return TableRows(self._db, item).ranges()

    def watch_log(self, read_log: Callable[[], list[str]]) -> None:
        earlier = read_log()
        self._new_log_lines = lambda: read_log()[len(earlier) :]
        # A complaint from before may no longer hold, so the server must make it again.
        if any(_OTHER_INDEXES in line for line in earlier):
            self._db.execute("FLUSH LOCAL TABLES")

    def check(self, item: StoredObject, notes: list[str] | None = None) -> list[str]:
        if not item.has_rows:
            return []
        if item.unsafe_engine == "CSV":
            # Its check fails whenever the table was not closed, so it is read through instead.
            self._db.execute(f"SELECT COUNT(*) FROM {_quoted(item)}")
            return []
        how = "EXTENDED"
        # Opening a table of another engine may repair it.
        if item.engine == "InnoDB" and not server_objects.has_data_dictionary(self._identity):
            definition, warnings = self._open(item)
            # CHECK TABLE says OK even if InnoDB has other indexes than the table's definition.
            if mismatches := [text for text in warnings if _OTHER_INDEXES in text]:
                return [f"{item.name}: {text.strip()}" for text in dict.fromkeys(mismatches)]
            if self._identity.family == "mariadb" and _has_virtual_prefix(definition):
                how = ""
                if notes is not None:
                    notes.append(f"{item.label} {_NOT_EXTENDED}")
        answers = self._db.texts(f"CHECK TABLE {_quoted(item)} {how}")
        problems = [
            f"{item.name}: {level}: {text}" for _, _, level, text in answers if level != "note"
        ]
        # With the status OK, a warning is no damage: it says, say, that a table was not closed.
        failed = answers[-1][2] == "status" and answers[-1][3] != "OK"
        if not failed and all(level.lower() != "error" for _, _, level, _ in answers):
            return []
        try:
            self._db.execute(f"SELECT 1 FROM {_quoted(item)} LIMIT 1")
        except DatabaseError as error:
            if error.code == _DISCARDED:
                return []
            if error.disconnected or error.transient:
                raise
        return problems

    def diagnose(self, item: StoredObject, files: Mapping[str, int]) -> list[Cause | Evidence]:
        return marks_of(item, files, self._db, self._identity)

    def is_lock_timeout(self, error: DatabaseError) -> bool:
        return error.code == _LOCK_TIMEOUT

    def _open(self, item: StoredObject) -> tuple[str, list[str]]:
        """A table's definition, and the warnings that came as it was opened."""
        try:
            ((_, definition, *_),) = self._db.texts(f"SHOW CREATE TABLE {_quoted(item)}")
        except DatabaseError as error:
            if error.disconnected or error.transient:
                raise
            return "", []  # The check will say what is wrong with the table.
        if self._identity.family == "mariadb":
            return definition, [text for *_, text in self._db.texts("SHOW WARNINGS")]
        # MySQL tells only its log.
        name = f"{file_names.encoded(item.database)}/{file_names.encoded(item.name)}"
        about_it = re.compile(rf"InnoDB: Table {name}(?:#[pP]#\S+)? .*")
        return definition, about_it.findall("\n".join(self._new_log_lines()))

    def _tables(self, database: str) -> Iterator[StoredObject]:
        for name, kind, engine in self._db.texts(_TABLES.format(_literal(database))):
            item = StoredObject(_KINDS.get(kind, ObjectKind.TABLE), database, name)
            item.engine = engine
            item.unsafe_engine = engine if engine.upper() in UNSAFE_ENGINES else ""
            # MariaDB's reaches every engine, but a MERGE table is only as safe as its parts.
            is_mariadbs = self._identity.family == "mariadb" and engine != "MRG_MyISAM"
            is_atomic = engine == "InnoDB" or is_mariadbs
            item.unsafe_for_ddl = "" if is_atomic else engine
            item.rows_left_out = _WITHOUT_ROWS.get(engine.upper(), "")
            item.has_rows = item.kind == ObjectKind.TABLE and not item.rows_left_out
            yield item

    def _programs(self, database: str) -> Iterator[StoredObject]:
        """The database itself, and its triggers, routines and events."""
        quoted, engine = quote_name(database), server_objects.system_engine(self._identity)
        yield StoredObject(ObjectKind.DATABASE, database, database, built_in=database == DATABASE)
        previous = ["", "", "", "", ""]
        for trigger in self._db.texts(f"SHOW TRIGGERS FROM {quoted}"):
            # Triggers with the same event, table and time are listed in the order that they fire.
            follows = all(trigger[n] == previous[n] for n in (1, 2, 4))
            order, previous = f"after {previous[0]}\n" if follows else "", trigger
            yield StoredObject(ObjectKind.TRIGGER, database, trigger[0], definition=order)
        for name, kind in self._db.texts(_ROUTINES.format(_literal(database))):
            yield StoredObject(ObjectKind(kind.lower()), database, name, unsafe_engine=engine)
        for name, ends_soon in self._db.texts(_EVENTS.format(_literal(database))):
            event = StoredObject(ObjectKind.EVENT, database, name, unsafe_engine=engine)
            event.left_out = "it is due to end, which drops or disables it" * (ends_soon == "1")
            yield event

    def _find_event_targets(self, found: list[StoredObject]) -> set[str]:
        """The names of the tables that a running event scheduler may change at any moment."""
        if all(item.kind != ObjectKind.EVENT for item in found):
            return set()
        bodies = self._db.texts(
            "SELECT event_definition FROM information_schema.events "
            "WHERE status = 'ENABLED' AND @@event_scheduler = 'ON' "
            "AND COALESCE(execute_at, starts) < NOW() + INTERVAL 2 DAY"
        )
        if bodies:  # An event may call any routine, and fire any trigger.
            bodies += self._db.texts("SELECT routine_definition FROM information_schema.routines")
            bodies += self._db.texts("SELECT action_statement FROM information_schema.triggers")
        return {name for (body,) in bodies for name in written_tables(body)}

    def _describe_table(self, item: StoredObject) -> None:
        if found := _NEXT_VALUE.search(item.definition):
            item.definition = _NEXT_VALUE.sub(r"\1", item.definition)
        if re.search(r"^  `.* AUTO_INCREMENT\b", item.definition, re.M):
            item.counter = int(found[2]) if found else 1
        # WITHOUT VALIDATION lets rows into a partition where they do not belong.
        item.may_fail_check = bool(_PARTITIONED_INNODB.search(item.definition))
        if item.has_rows and item.name.lower() in self._written_by_events:
            item.has_rows, item.rows_left_out = False, "a running event may write to it"


def _has_virtual_prefix(definition: str) -> bool:
    """Whether an index has only the first characters of a virtual column."""
    return any(f"{column}(" in definition for column in _VIRTUAL_COLUMN.findall(definition))


def _quoted(item: StoredObject) -> str:
    return f"{quote_name(item.database)}.{quote_name(item.name)}"


def _literal(text: str) -> str:
    return f"'{escape_string(text)}'"
