"""One client of a workload. It records each operation before sending it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Literal

from pullplug.engines.mongo.session import MongoSession
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.sql.session import SqlSession
from pullplug.errors import PullplugError
from pullplug.history.events import Contents, Outcome
from pullplug.nodes.node import Node
from pullplug.workloads.mongo_store import MongoStore
from pullplug.workloads.route import Route
from pullplug.workloads.sql_store import SqlStore
from pullplug.workloads.store import Store, digest

MAX_CLIENTS = 1000
_TAGS = 1000
_RECEIPT_BYTES = 20
_MESSAGE_CHARACTERS = 200


def open_store(session: Session, table: str) -> Store:
    if isinstance(session, SqlSession):
        return SqlStore(session, table)
    if isinstance(session, MongoSession):
        return MongoStore(session, table)
    raise TypeError(f"no store for {session!r}")


class Client:
    """What a workload's `step` is given. Its verbs return what became of the operation."""

    def __init__(self, number: int, table: str, route: Route, random: Random) -> None:
        self.number = number
        self.random = random
        self.keys: list[int] = []
        """This client's rows that it may write. A row with an unknown write is not among them."""
        self.node = route.nodes[0]
        self.acknowledged = 0
        self.errors: Counter[str] = Counter()
        self.unsent: Counter[str] = Counter()
        """The errors that kept it from connecting."""
        self.last_messages: dict[str, str] = {}
        """For each error's code."""
        self.abandoned: list[tuple[Node, int, str]] = []
        """Connections that were left with a write unknown: node, boot and tag."""
        self._table = table
        self._route = route
        self._history = self.node.history
        self._last_ops: dict[int, int] = {}
        self._receipts: set[int] = set()
        self.last_key = number
        self._main: tuple[Session, Store] | None = None
        self._held: tuple[Session, Store] | None = None
        self._boot = 0
        self._membership = ""

    @property
    def holds_transaction(self) -> bool:
        return self._held is not None

    def insert(self, payload_bytes: int = 100) -> Outcome:
        key, (tag, payload) = self._new_key(), self._contents(payload_bytes)
        store = self._store()
        op = self._invoke("insert", key, digest(tag, payload))
        return self._write(op, key, lambda: store.insert(op, key, tag, payload))

    def update(self, key: int, payload_bytes: int = 100) -> Outcome:
        last, (tag, payload) = self._last_op(key), self._contents(payload_bytes)
        store = self._store()
        op = self._invoke("update", key, digest(tag, payload))
        return self._write(op, key, lambda: store.update(op, key, last, tag, payload))

    def delete(self, key: int) -> Outcome:
        last, store = self._last_op(key), self._store()
        op = self._invoke("delete", key, None)
        outcome = self._write(op, key, lambda: store.delete(op, key, last))
        if outcome == Outcome.ACKNOWLEDGED:
            self._retire(key)
        return outcome

    def transact(
        self,
        deltas: Mapping[int, int],
        end: Literal["commit", "rollback", "open"] = "commit",
        statements: Sequence[bytes] = (),
    ) -> Outcome:
        """Add to counters, run `statements` and insert a receipt, all in one transaction.

        One that is left open has a connection of its own, and lasts until the client disconnects.
        """
        key, (tag, payload) = self._new_key(), self._contents(_RECEIPT_BYTES)
        store = self._store()
        self._receipts.add(key)
        if end == "open":
            self._release()
            self._held = self._connect()
            store = self._held[1]
        op = self._invoke(end, key, digest(tag, payload), dict(deltas))
        try:
            store.transactions.begin()
            # In one order everywhere, so that transfers do not deadlock.
            for counter in sorted(deltas):
                store.add(counter, deltas[counter])
            for statement in statements:
                store.run(statement)
            store.insert(op, key, tag, payload)
            if end == "rollback":
                store.transactions.rollback()
        except DatabaseError as error:
            # No commit was sent, and none will be.
            self._history.complete(op, Outcome.REFUSED, error.code)
            self.count_error(error, self.errors)
            if end == "open":
                self._release()
            elif error.disconnected or not rolled_back(store.transactions.rollback):
                self.disconnect()
            return Outcome.REFUSED
        if end != "commit":
            self._history.complete(op, Outcome.REFUSED, end)
            return Outcome.REFUSED

        def commit() -> bool:
            store.transactions.commit()
            return True

        outcome = self._write(op, None, commit)
        # A refusal can leave the transaction open, and the next BEGIN would commit it.
        if outcome == Outcome.REFUSED and not rolled_back(store.transactions.rollback):
            self.disconnect()
        return outcome

    def resume_from(self, contents: Contents) -> None:
        """Go on from the rows that an audit found, now that no write is unknown."""
        self._last_ops = {
            row.key: row.op
            for row in contents.rows
            if row.key % MAX_CLIENTS == self.number
            and row.key <= self.last_key
            and row.key not in self._receipts
        }
        self.keys = list(self._last_ops)

    def count_error(self, error: DatabaseError, counter: Counter[str]) -> None:
        self.last_messages[error.code] = str(error)[:_MESSAGE_CHARACTERS]
        counter[error.code] += 1

    def disconnect(self) -> None:
        self._release()
        main, self._main = self._main, None
        if main:
            main[0].close()

    def _write(
        self,
        op: int,
        key: int | None,
        send: Callable[[], bool],
        reads: list[list[int]] | None = None,
    ) -> Outcome:
        """Send what commits an operation. `key` is its row, if the client may write it again."""
        try:
            outcome, code = (Outcome.ACKNOWLEDGED, "") if send() else (Outcome.REFUSED, "no_row")
        except DatabaseError as error:
            refused = error.refused or (error.conflict and self._stayed_in_group())
            outcome, code = Outcome.REFUSED if refused else Outcome.UNKNOWN, error.code
            self.count_error(error, self.errors)
        self._history.complete(op, outcome, code, reads)
        if outcome == Outcome.ACKNOWLEDGED:
            self.acknowledged += 1
            if key is not None:
                if key not in self._last_ops:
                    self.keys.append(key)
                self._last_ops[key] = op
        elif key is not None and (outcome == Outcome.UNKNOWN or code == "no_row"):
            self._retire(key)
        if outcome == Outcome.UNKNOWN and self._main:
            self.abandoned.append((self.node, self._boot, self._main[0].tag))
            self.disconnect()
        return outcome

    def _stayed_in_group(self) -> bool:
        """Whether the node's group has had the same members for as long as this connection."""
        if not (self._main and self._membership):
            return False
        try:
            return self._route.membership(self._main[0], True) == self._membership
        except DatabaseError:
            return False

    def _release(self) -> None:
        held, self._held = self._held, None
        if held:
            # A MongoDB transaction outlives its connection.
            if self.node.boot.serving:
                rolled_back(held[1].transactions.rollback)
            held[0].close()

    def _store(self) -> Store:
        return self._connected()[1]

    def _connected(self) -> tuple[Session, Store]:
        """Raises DatabaseError, with nothing recorded, if the node cannot be reached."""
        node = self._route.pick(self.number)
        if node is not self.node or self._boot != len(node.boots):
            self.disconnect()
            self.node = node
        if self._main is None:
            self._boot = len(self.node.boots)
            self._main, self._membership = self._connect(), ""
            try:
                self._membership = self._route.membership(self._main[0], False)
            except DatabaseError as error:
                # A node outside its group may refuse the question, and must still be sent writes.
                if error.disconnected:
                    self.disconnect()
                    raise
        return self._main

    def _connect(self) -> tuple[Session, Store]:
        session = self.node.connect(self._route.seconds)
        return session, open_store(session, self._table)

    def _invoke(
        self, action: str, key: int, checksum: int | None, deltas: dict[int, int] | None = None
    ) -> int:
        node = self.node.name if len(self._route.nodes) > 1 else ""
        return self._history.invoke(self.number, self._table, action, key, checksum, deltas, node)

    def _new_key(self) -> int:
        self.last_key += MAX_CLIENTS
        return self.last_key

    def _contents(self, payload_bytes: int) -> tuple[int, str]:
        return self.random.randrange(_TAGS), self.random.randbytes(payload_bytes // 2).hex()

    def _last_op(self, key: int) -> int:
        if key not in self._last_ops:
            raise PullplugError(f"Row {key} is not among client {self.number}'s keys.")
        return self._last_ops[key]

    def _retire(self, key: int) -> None:
        if self._last_ops.pop(key, None) is not None:
            self.keys.remove(key)


def rolled_back(rollback: Callable[[], None]) -> bool:
    """False if the server did not answer or was not ready. Other errors mean that it is done."""
    try:
        rollback()
    except DatabaseError as error:
        return not (error.disconnected or error.transient)
    return True
