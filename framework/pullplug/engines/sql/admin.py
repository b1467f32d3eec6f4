"""The harness's own connection to an SQL node."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random

from pullplug.engines.binlog_cache import BinlogCache
from pullplug.engines.contents import DATABASE, HARNESS_DATABASE, StoredObject
from pullplug.engines.identity import Identity
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.binlog import read_binlog
from pullplug.engines.sql.binlog import statements as logged_texts
from pullplug.engines.sql.churn import SqlChurn
from pullplug.engines.sql.contents import SqlContents
from pullplug.engines.sql.durability import REDO_LOG, SHOWN, durability
from pullplug.engines.sql.file_names import orphans
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.history.events import Binlog, Durability
from pullplug.runtimes.sandbox import Layout

_PROBE = f"{HARNESS_DATABASE}.probe"
_LOCK_WAIT = re.compile(r"Waiting for .*(lock|table flush)|User lock")
_UNKNOWN_VARIABLE = "1193"
_PURGE_SECONDS = 20


class SqlAdmin:
    def __init__(self, session: SqlSession, identity: Identity) -> None:
        self.session, self._identity = session, identity
        mariadb = self._mariadb = identity.family == "mariadb"
        # Whatever the user's settings, a reading must be whole and of committed rows only.
        limit = "max_statement_time" if mariadb else "max_execution_time"
        try:
            session.execute(f"SET sql_select_limit = {2**64 - 1}, sql_big_selects = 1, {limit} = 0")
            session.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        except DatabaseError:
            session.close()
            raise

    def create_harness_tables(self) -> None:
        self.session.execute(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
        self.session.execute(f"CREATE DATABASE {HARNESS_DATABASE}")
        self.session.execute(f"CREATE TABLE {_PROBE} (id INT PRIMARY KEY, n INT) ENGINE=InnoDB")
        self.session.execute(f"INSERT INTO {_PROBE} VALUES (1, 0)")

    def make_writable(self, layout: Layout) -> None:
        """An SQL server already does."""

    def commit(self) -> None:
        self.session.execute(
            f"INSERT INTO {_PROBE} VALUES (1, 0) ON DUPLICATE KEY UPDATE n = n + 1"
        )

    def make_durable(self) -> None:
        # MariaDB's FLUSH syncs the redo log only if a commit would.
        setting = int(self.session.value("SELECT @@innodb_flush_log_at_trx_commit"))
        self.session.execute("SET GLOBAL innodb_flush_log_at_trx_commit = 1")
        self.session.execute("FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")
        self.session.execute(f"SET GLOBAL innodb_flush_log_at_trx_commit = {setting}")
        if self.session.value("SELECT @@log_bin AND @@sync_binlog <> 1"):
            self.session.execute("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")

    def has_settled(self) -> bool:
        # MariaDB syncs its redo log once, a second after its start, however long the timeout is.
        if not self._mariadb or self.session.value("SELECT @@innodb_flush_log_at_timeout") <= 1:
            return True
        ticks = re.findall(r"(\d+) srv_(?:active|idle)", self._innodb_status())
        return sum(map(int, ticks)) >= 3  # The first is at the start, and then one a second.

    def durability(self, node: str) -> Durability:
        query = "SHOW GLOBAL VARIABLES WHERE variable_name IN %s"
        values = dict(self.session.query(query, [SHOWN]))
        # It is no variable: ALTER INSTANCE turns it off.
        if "gtid_mode" in values and "OFF" in self.session.status(REDO_LOG).values():
            values[REDO_LOG] = "OFF"
        return durability(node, values)

    def backlog_bytes(self, files: Callable[[], Mapping[str, int]]) -> int | None:
        status = self._innodb_status()
        newest = re.search(r"^Log sequence number\s+(\d+)", status, re.M)
        checkpoint = re.search(r"^Last checkpoint at\s+(\d+)", status, re.M)
        return int(newest[1]) - int(checkpoint[1]) if newest and checkpoint else None

    def log_capacity(self) -> int | None:
        if resized := self.session.status("Innodb_redo_log_capacity_resized"):
            return int(*resized.values())
        variables = self.session.variables()
        files = 1 if self._mariadb else int(variables["innodb_log_files_in_group"])
        return files * int(variables["innodb_log_file_size"])

    def churn(self, objects: Sequence[tuple[StoredObject, int]], random: Random) -> SqlChurn:
        return SqlChurn(self.session, objects, random)

    def log_syncs(self) -> int:
        # Newer MariaDB counts the log's syncs together with those of data files.
        found = dict(self.session.query("SHOW GLOBAL STATUS LIKE 'Innodb%fsyncs'"))
        return int(found.get("Innodb_os_log_fsyncs") or found["Innodb_data_fsyncs"])

    def binlog(self, cache: BinlogCache, datadir: Path | None) -> Binlog | None:
        return read_binlog(self.session, cache, datadir, self._mariadb)

    def set_mark(self, number: int, value: int) -> None:
        self.session.use(HARNESS_DATABASE)
        self.session.execute(f"REPLACE INTO {_PROBE} VALUES ({number:d}, {value:d})")

    def marks(self) -> dict[int, int]:
        return dict(self.session.query(f"SELECT id, n FROM {_PROBE}"))

    def contents(self) -> SqlContents:
        return SqlContents(self.session, self._identity)

    def create_database(self, name: str) -> None:
        self.session.execute(f"CREATE DATABASE {quote_name(name)}")

    def is_finishing_ddl(self) -> bool:
        return False

    def finish_purge(self) -> bool:
        # MariaDB's purge deletes the files of dropped tables, and this setting waits for it.
        if not self._mariadb or self._identity.version < (10, 6):
            return False
        try:
            self.session.execute(
                f"SET STATEMENT max_statement_time = {_PURGE_SECONDS} FOR "
                "SET GLOBAL innodb_max_purge_lag_wait = 0"
            )
        except DatabaseError as error:
            if error.disconnected:
                raise
            return False
        return "History list length 0\n" in self._innodb_status()

    def logged_statements(self, database: str) -> int | None:
        if not self.session.value("SELECT @@global.log_bin"):
            return None
        use = f"use {quote_name(database)};"
        return sum(text.startswith(use) for text in logged_texts(self.session))

    def orphan_files(self, database: str, files: Iterable[str]) -> list[str]:
        tables = self.session.texts(f"SHOW TABLES FROM {quote_name(database)}")
        return orphans(database, [name for (name,) in tables], files)

    def waits_for_lock(self, tag: str) -> bool:
        threads = self.session.texts("SHOW PROCESSLIST")
        if any(thread[0] == tag and _LOCK_WAIT.fullmatch(thread[6]) for thread in threads):
            return True
        query = "SELECT trx_state FROM information_schema.innodb_trx WHERE trx_mysql_thread_id = %s"
        return bool(self.session.value(query, (int(tag),)) == "LOCK WAIT")

    def cancel(self, tag: str) -> None:
        self.session.execute(f"KILL QUERY {int(tag)}")

    def allow_stale_reads(self) -> None:
        try:
            self.session.execute("SET wsrep_dirty_reads = 1, wsrep_sync_wait = 0")
        except DatabaseError as error:
            if error.code != _UNKNOWN_VARIABLE:
                raise

    def is_connected(self, tag: str) -> bool:
        # information_schema.processlist needs a temporary table, which a full disk denies.
        return any(str(row[0]) == tag for row in self.session.query("SHOW PROCESSLIST"))

    def now(self) -> float:
        return float(self.session.value("SELECT @@timestamp"))

    def status(self) -> str:
        threads = ("\t".join(map(str, row)) for row in self.session.query("SHOW FULL PROCESSLIST"))
        return "\n".join([*threads, self._innodb_status()])

    def shut_down(self) -> None:
        self.session.execute("SHUTDOWN")

    def close(self) -> None:
        self.session.close()

    def _innodb_status(self) -> str:
        return str(self.session.query("SHOW ENGINE INNODB STATUS")[0][2])
