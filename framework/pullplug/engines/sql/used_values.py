"""Follows which AUTO_INCREMENT values are spent though no row has them.

A table's counter cannot tell: it also runs ahead over values that were only reserved or rolled
back, and a recovery may give those out again.
"""

import re
from collections.abc import Callable

from pullplug.engines.session import DatabaseError
from pullplug.engines.sql import words
from pullplug.engines.sql.classifier import verb
from pullplug.engines.sql.session import SqlSession, quote_name

_COLUMNS = (
    "SELECT table_schema, column_name FROM information_schema.columns "
    "WHERE table_name = %s AND extra LIKE '%%auto_increment%%'"
)
_DDL = ("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE")
_OPTION = re.compile(r"\bAUTO_INCREMENT\s*=?\s*(\d+)", re.I)


class UsedValues:
    def __init__(self, connect: Callable[[], SqlSession]) -> None:
        self.highest: dict[str, int] = {}
        """By a table's name, the highest value that must not be given out again."""
        self._connect = connect
        self._db: SqlSession | None = None
        self._queries: dict[str, str] = {}

    def before(self, statement: bytes) -> None:
        """Look at the tables of a statement that is about to be sent."""
        word = verb(statement)
        if word == "DELETE":
            text = statement.decode(errors="replace")
            targets = words.written_tables(text)
            for name in (name for name in words.names_in(text) if name.lower() in targets):
                self._read_highest(name)
        elif word in _DDL:
            self._queries.clear()
            text = statement.decode(errors="replace")
            for name in words.names_in(text) if word != "ALTER" else ():
                self.highest.pop(name, None)
            if (asked := _OPTION.search(text)) and (name := words.defined_table(text)):
                self.highest[name] = int(asked[1]) - 1

    def _read_highest(self, name: str) -> None:
        if self._db is None:
            self._db = self._connect()
            self._db.execute("SET lock_wait_timeout = 1")
        try:
            if name not in self._queries:
                self._queries[name] = ""
                for database, column in self._db.query(_COLUMNS, (name,)):
                    table = f"{quote_name(database)}.{quote_name(name)}"
                    self._queries[name] = f"SELECT MAX({quote_name(column)}) FROM {table}"
            if self._queries[name] and (highest := self._db.value(self._queries[name])):
                self.highest[name] = max(int(highest), self.highest.get(name, 0))
        except DatabaseError as error:
            if error.disconnected:
                raise
            self._queries[name] = ""  # It is locked, and asking again would only wait again.
