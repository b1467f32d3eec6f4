"""A table of lists, through one connection to an SQL or a MongoDB server."""

from typing import Protocol

from pymongo import ReadPreference

from pullplug.engines.contents import DATABASE
from pullplug.engines.mongo.session import Document, MongoSession, classified
from pullplug.engines.session import Session
from pullplug.engines.sql.session import SqlSession, as_sql, quote_name
from pullplug.isolation.transactions import APPEND, READ
from pullplug.workloads.mongo_store import MongoTransactions
from pullplug.workloads.sql_store import SqlTransactions
from pullplug.workloads.store import Transactions, number


class ListStore(Protocol):
    """Methods raise DatabaseError."""

    statements: dict[str, str]
    """What each kind of step sends, with {key} and {element} in it."""

    @property
    def transactions(self) -> Transactions: ...

    def create(self, options: str) -> None: ...

    def use_level(self, level: str) -> None: ...

    def append(self, key: int, element: int) -> None: ...

    def read(self, key: int) -> list[int]: ...

    def read_all(self) -> dict[int, list[int]]: ...


def open_lists(session: Session, table: str) -> ListStore:
    if isinstance(session, MongoSession):
        return MongoLists(session, table)
    return SqlLists(as_sql(session), table)


class SqlLists:
    """Each list is a row, with its elements as text."""

    def __init__(self, session: SqlSession, table: str) -> None:
        self._session = session
        self.transactions = SqlTransactions(session)
        self._table = f"{DATABASE}.{quote_name(table)}"
        self.statements = {
            APPEND: f"INSERT INTO {self._table} VALUES ({{key}}, '{{element}}') "
            "ON DUPLICATE KEY UPDATE elements = CONCAT(elements, ',{element}')",
            READ: f"SELECT elements FROM {self._table} WHERE id = {{key}}",
        }

    def create(self, options: str) -> None:
        self._session.use(DATABASE)
        self._session.execute(
            f"CREATE TABLE {self._table} (id BIGINT PRIMARY KEY, elements TEXT NOT NULL) "
            f"ENGINE=InnoDB {options}"
        )

    def use_level(self, level: str) -> None:
        self._session.execute(f"SET SESSION TRANSACTION ISOLATION LEVEL {level.replace('-', ' ')}")

    def append(self, key: int, element: int) -> None:
        self._session.execute(self.statements[APPEND].format(key=key, element=element))

    def read(self, key: int) -> list[int]:
        text = self._session.value(self.statements[READ].format(key=key))
        return [] if text is None else _parsed(text)

    def read_all(self) -> dict[int, list[int]]:
        rows = self._session.query(f"SELECT id, elements FROM {self._table}")
        return {number(key): _parsed(text) for key, text in rows}


def _parsed(text: object) -> list[int]:
    """What damage has made unreadable becomes -1, which nobody appends."""
    return [
        int(part) if part.isdecimal() and len(part) < 19 else -1 for part in str(text).split(",")
    ]


class MongoLists:
    """Each list is a document, with its elements as an array."""

    def __init__(self, session: MongoSession, table: str) -> None:
        self._session, self._lists = session, session.db[table]
        self.transactions = MongoTransactions(session)
        self.statements = {
            APPEND: f"db.{table}.updateOne({{_id: {{key}}}}, {{$push: {{elements: {{element}}}}}}, "
            "{upsert: true})",
            READ: f"db.{table}.findOne({{_id: {{key}}}})",
        }

    @classified()
    def create(self, options: str) -> None:
        self._session.db.create_collection(self._lists.name)

    def use_level(self, level: str) -> None:
        self.transactions.read_concern = {"readConcern": {"level": level}}

    def append(self, key: int, element: int) -> None:
        update = {"q": {"_id": key}, "u": {"$push": {"elements": element}}, "upsert": True}
        self.transactions.write({"update": self._lists.name, "updates": [update]})

    @classified()
    def read(self, key: int) -> list[int]:
        command = {"find": self._lists.name, "filter": {"_id": key}, "singleBatch": True}
        reply = self._session.db.command(
            command | self.transactions.fields(outside=self.transactions.read_concern),
            session=self.transactions.logical_session,
            read_preference=ReadPreference.PRIMARY_PREFERRED,
        )
        return next(map(_elements, reply["cursor"]["firstBatch"]), [])

    @classified()
    def read_all(self) -> dict[int, list[int]]:
        return {number(found["_id"]): _elements(found) for found in self._lists.find()}


def _elements(document: Document) -> list[int]:
    elements = document.get("elements")
    return [*map(number, elements)] if isinstance(elements, list) else [-1]
