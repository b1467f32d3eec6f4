"""A workload's collection on a MongoDB server."""

from collections.abc import Mapping

from bson import Int64
from pymongo.client_session import ClientSession

from pullplug.engines.contents import DATABASE
from pullplug.engines.mongo.session import Document, MongoSession, classified
from pullplug.errors import PullplugError
from pullplug.history.events import Row
from pullplug.workloads.store import counters_table, number, row

# With the id in it, the index alone answers the query that reads it back.
_INDEX = [("tag", 1), ("_id", 1)]


class MongoTransactions:
    """One connection's transactions, sent as plain commands so that the driver retries nothing."""

    def __init__(self, session: MongoSession) -> None:
        self._session = session
        self._concern = {"writeConcern": session.write_concern.document}
        self.read_concern: Document = {}
        self.logical_session: ClientSession | None = None
        self._count = 0
        self._open: Document = {}
        """The fields that put a command in the open transaction."""
        self._first: Document = {}
        """Those that only its first command has."""

    @classified()
    def begin(self) -> None:
        self.logical_session = self._session.logical_session
        self._count += 1
        self._open = {"txnNumber": Int64(self._count), "autocommit": False}
        self._first = {"startTransaction": True, **self.read_concern}

    def fields(self, outside: Document) -> Document:
        """What to add to the next command. `outside` is for one that is in no transaction."""
        first, self._first = self._first, {}
        return self._open | first if self._open else outside

    def write(self, command: Document) -> bool:
        command = command | self.fields(outside=self._concern)
        return bool(self._session.write(command, DATABASE, self.logical_session))

    def commit(self) -> None:
        self._end({"commitTransaction": 1, **self._concern})

    def rollback(self) -> None:
        self._end({"abortTransaction": 1, "writeConcern": {"w": 1}})

    def _end(self, command: Document) -> None:
        transaction, self._open = self._open, {}
        if transaction:
            self._session.write(command | transaction, "admin", self.logical_session)


class MongoStore:
    def __init__(self, session: MongoSession, table: str) -> None:
        self._rows = session.db[table]
        self._counters = session.db[counters_table(table)]
        self.transactions = MongoTransactions(session)

    @classified()
    def create(self, counters: Mapping[int, int], options: str) -> None:
        self._rows.create_index(_INDEX, name="by_tag")
        if counters:
            self._counters.insert_many({"_id": k, "value": v} for k, v in counters.items())

    def insert(self, op: int, key: int, tag: int, payload: str) -> bool:
        document = {"_id": key, "op": op, "tag": tag, "payload": payload}
        return self.transactions.write({"insert": self._rows.name, "documents": [document]})

    def update(self, op: int, key: int, last_op: int, tag: int, payload: str) -> bool:
        change = {"$set": {"op": op, "tag": tag, "payload": payload}}
        update = {"q": {"_id": key, "op": last_op}, "u": change}
        return self.transactions.write({"update": self._rows.name, "updates": [update]})

    def delete(self, op: int, key: int, last_op: int) -> bool:
        delete = {"q": {"_id": key, "op": last_op}, "limit": 1}
        return self.transactions.write({"delete": self._rows.name, "deletes": [delete]})

    def add(self, counter: int, delta: int) -> None:
        update = {"q": {"_id": counter}, "u": {"$inc": {"value": delta}}}
        self.transactions.write({"update": self._counters.name, "updates": [update]})

    def run(self, statement: bytes) -> None:
        raise PullplugError("A MongoDB server takes no SQL.")

    @classified()
    def read_rows(self) -> list[Row]:
        found = self._rows.find(hint=[("$natural", 1)])
        return [row(*map(document.get, ("_id", "op", "tag", "payload"))) for document in found]

    @classified()
    def read_index(self) -> list[tuple[int, int]]:
        found = self._rows.find({}, {"_id": 1, "tag": 1}, hint="by_tag")
        return [(number(entry.get("_id")), number(entry.get("tag"))) for entry in found]

    @classified()
    def read_counters(self) -> dict[int, int]:
        return {number(c["_id"]): number(c.get("value")) for c in self._counters.find()}
