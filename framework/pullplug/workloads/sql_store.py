"""A workload's table on an SQL server."""

from collections import deque
from collections.abc import Mapping

from pullplug.engines.contents import DATABASE
from pullplug.engines.sql.binlog import mark
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.history.events import Row
from pullplug.workloads.store import counters_table, number, row


class SqlTransactions:
    def __init__(self, session: SqlSession) -> None:
        self._session = session

    def begin(self) -> None:
        self._session.execute("START TRANSACTION")

    def commit(self) -> None:
        self._session.execute("COMMIT")

    def rollback(self) -> None:
        self._session.execute("ROLLBACK")


class SqlStore:
    """A payload is hexadecimal digits that a client drew, and so needs no escaping."""

    def __init__(self, session: SqlSession, table: str) -> None:
        self._session = session
        self.transactions = SqlTransactions(session)
        self._rows = f"{DATABASE}.{quote_name(table)}"
        self._counters = f"{DATABASE}.{quote_name(counters_table(table))}"

    def create(self, counters: Mapping[int, int], options: str) -> None:
        self._session.use(DATABASE)
        # A later ENGINE in the options wins.
        self._session.execute(
            f"CREATE TABLE {self._rows} (id BIGINT PRIMARY KEY, op BIGINT NOT NULL, "
            f"tag INT NOT NULL, payload MEDIUMTEXT NOT NULL, KEY by_tag (tag)) "
            f"ENGINE=InnoDB {options}"
        )
        if counters:
            self._session.execute(
                f"CREATE TABLE {self._counters} (id INT PRIMARY KEY, value BIGINT NOT NULL) "
                f"ENGINE=InnoDB {options}"
            )
            values = ", ".join(f"({key:d}, {value:d})" for key, value in counters.items())
            self._session.execute(f"INSERT INTO {self._counters} VALUES {values}")

    def insert(self, op: int, key: int, tag: int, payload: str) -> bool:
        statement = f"INSERT {mark(op)} INTO {self._rows} VALUES ({key}, {op}, {tag}, '{payload}')"
        return bool(self._session.change_rows(statement))

    def update(self, op: int, key: int, last_op: int, tag: int, payload: str) -> bool:
        statement = (
            f"UPDATE {mark(op)} {self._rows} SET op = {op}, tag = {tag}, payload = '{payload}' "
            f"WHERE id = {key} AND op = {last_op}"
        )
        return bool(self._session.change_rows(statement))

    def delete(self, op: int, key: int, last_op: int) -> bool:
        statement = f"DELETE {mark(op)} FROM {self._rows} WHERE id = {key} AND op = {last_op}"
        return bool(self._session.execute(statement))

    def add(self, counter: int, delta: int) -> None:
        self._session.execute(
            f"UPDATE {self._counters} SET value = value + {delta:d} WHERE id = {counter:d}"
        )

    def run(self, statement: bytes) -> None:
        deque(self._session.stream(statement), maxlen=0)

    def read_rows(self) -> list[Row]:
        query = f"SELECT id, op, tag, payload FROM {self._rows} FORCE INDEX (PRIMARY)"
        return [row(*columns) for columns in self._session.query(query)]

    def read_index(self) -> list[tuple[int, int]]:
        query = f"SELECT id, tag FROM {self._rows} FORCE INDEX (by_tag) ORDER BY tag"
        return [(number(key), number(tag)) for key, tag in self._session.query(query)]

    def read_counters(self) -> dict[int, int]:
        found = self._session.query(f"SELECT id, value FROM {self._counters}")
        return {number(key): number(value) for key, value in found}
