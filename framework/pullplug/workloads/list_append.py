"""Transactions that read lists and append to them, so that each read shows the order of writes."""

import itertools
import threading
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from pullplug.engines.isolation import READ_CONCERNS, SQL_LEVELS
from pullplug.engines.session import DatabaseError
from pullplug.errors import PullplugError
from pullplug.history.events import Contents, ListStep, Outcome, Table
from pullplug.isolation.models import model_named
from pullplug.text import check_choice
from pullplug.workloads.client import Client, rolled_back
from pullplug.workloads.list_stores import ListStore, open_lists
from pullplug.workloads.route import Route
from pullplug.workloads.workload import Workload

_MAX_APPENDS = 10_000
_SINGLE_STEPS = ("linearizable",)
"""These read concerns cannot be used in a transaction."""


@dataclass(frozen=True, kw_only=True)
class ListAppend(Workload):
    """All clients read and append to the same few lists, and what they read is checked."""

    clients: int = 8
    isolation: str = ""
    """An SQL server's level. The default is the server's own."""
    read_concern: str = "snapshot"
    """The same for MongoDB."""
    model: str = ""
    """A consistency model to demand, besides what the server promises."""
    lists: int = 6
    """How many are in use at a time."""
    appends_per_list: int = 24
    """After this many, a new list takes its place."""
    max_steps: int = 4
    rollback_share: float = 0.05
    readers: int = 0
    """This many of the clients only read, and spread over all nodes, replicas too."""

    table_kind: ClassVar[str] = "lists"

    def __post_init__(self) -> None:
        if self.isolation:
            check_choice("level of isolation", self.sql_level, SQL_LEVELS)
        check_choice("read concern", self.read_concern, READ_CONCERNS)
        if self.model:
            model_named(self.model)
        if min(self.lists, self.max_steps) < 1 or not 1 <= self.appends_per_list <= _MAX_APPENDS:
            raise PullplugError(
                f"lists and max_steps are 1 or more, and appends_per_list 1 to {_MAX_APPENDS:,}."
            )
        if not (0 <= self.readers < self.clients and 0 <= self.rollback_share < 1):
            raise PullplugError("readers must be below clients, and rollback_share below 1.")

    @property
    def sql_level(self) -> str:
        return self.isolation.lower().replace(" ", "-").replace("_", "-")

    def new_clients(self, table: Table, route: Route, seed: str) -> list[Client]:
        shared = SharedLists(self.lists, self.appends_per_list)
        reading = Route(route.nodes, lambda n: route.nodes[n % len(route.nodes)], route.seconds)
        return [
            ListClient(number, table, reading if number < self.readers else route, seed, shared)
            for number in range(self.clients)
        ]

    def step(self, client: Client) -> None:
        assert isinstance(client, ListClient)
        client.run_transaction(self)


class SharedLists:
    """Which lists are in use, and the next element of each. Safe across threads."""

    def __init__(self, count: int, appends_per_list: int) -> None:
        self._keys = itertools.count(1)
        self.identities = itertools.count()
        self._count, self._appends_per_list = count, appends_per_list
        self._appends: dict[int, int] = {}
        self._lock = threading.Lock()

    def step(self, random: Random, append: bool) -> ListStep:
        with self._lock:
            while len(self._appends) < self._count:
                self._appends[next(self._keys)] = 0
            key = random.choice(list(self._appends))
            if not append:
                return key, None
            element = self._appends[key] = self._appends[key] + 1
            if element == self._appends_per_list:
                del self._appends[key]
            return key, element

    def retire_all(self) -> None:
        with self._lock:
            self._appends.clear()


class ListClient(Client):
    """It has a new identity on each connection, and so after each unknown outcome."""

    def __init__(
        self, number: int, table: Table, route: Route, seed: str, shared: SharedLists
    ) -> None:
        super().__init__(number, table.name, route, Random(f"{seed}:{number}"))
        assert table.promise
        self._level, self._shared = table.promise.level, shared
        self._identity = -1
        self._lists: ListStore | None = None

    def run_transaction(self, workload: ListAppend) -> None:
        store, only_reads = self._open_lists(), self.number < workload.readers
        # A MongoDB secondary takes no transactions.
        alone = self._level in _SINGLE_STEPS or (only_reads and self._level in READ_CONCERNS)
        count = 1 if alone else self.random.randint(1, workload.max_steps)
        appends = [not only_reads and self.random.random() < 0.5 for _ in range(count)]
        steps = [self._shared.step(self.random, append) for append in appends]
        action = "append" if any(appends) else "read"
        op = self._history.invoke(
            self._identity, self._table, action, 0, 0, node=self.node.name, steps=steps
        )
        reads: list[list[int]] = []

        def send_steps() -> bool:
            for key, element in steps:
                if element is None:
                    reads.append(store.read(key))
                else:
                    store.append(key, element)
            return True

        def commit() -> bool:
            store.transactions.commit()
            return True

        if alone:
            self._write(op, None, send_steps, reads)
            return
        try:
            store.transactions.begin()
            send_steps()
        except DatabaseError as error:
            # No commit was sent, and none will be.
            self._history.complete(op, Outcome.REFUSED, error.code)
            self.count_error(error, self.errors)
            if error.disconnected or not rolled_back(store.transactions.rollback):
                self.disconnect()
            return
        if self.random.random() < workload.rollback_share:
            self._history.complete(op, Outcome.REFUSED, "rollback")
        elif self._write(op, None, commit, reads) != Outcome.REFUSED:
            return
        if not rolled_back(store.transactions.rollback):
            self.disconnect()

    def resume_from(self, contents: Contents) -> None:
        """Go on with new lists, so that no later transaction depends on one before the audit."""
        self._shared.retire_all()

    def disconnect(self) -> None:
        self._lists = None
        super().disconnect()

    def _open_lists(self) -> ListStore:
        session, _ = self._connected()
        if self._lists is None:
            lists = open_lists(session, self._table)
            try:
                lists.use_level(self._level)
            except DatabaseError:
                self.disconnect()
                raise
            self._lists, self._identity = lists, next(self._shared.identities)
        return self._lists
