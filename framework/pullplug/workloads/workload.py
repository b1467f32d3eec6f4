"""What a workload is, and those that are built in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from pullplug.history.events import Table
from pullplug.results.model import Kind
from pullplug.workloads.client import Client
from pullplug.workloads.route import Route

_OPENING_BALANCE = 1000


@dataclass(frozen=True, kw_only=True)
class Workload(ABC):
    """A table of rows that clients write, each its own. Every check applies to any subclass."""

    clients: int = 4
    engine: str = ""
    """An SQL server's storage engine, if it is not to be InnoDB."""
    table_options: str = ""
    """SQL that follows the columns in CREATE TABLE."""
    pause_seconds: float | None = None
    """Between a client's operations. The default is none on a server, and 40 ms on a cluster."""

    mismatch: ClassVar[str] = Kind.PARTIAL_TRANSACTION
    """The finding for a counter that disagrees with the transactions that survived."""

    table_kind: ClassVar[str] = "rows"
    """Names the schema, read-back and checker of the workload's table."""

    is_canary: ClassVar[bool] = False
    """This is for the package's own use."""

    def counters(self) -> Mapping[int, int]:
        """Shared counters that transactions add to, with their first values."""
        return {}

    def new_clients(self, table: Table, route: Route, seed: str) -> list[Client]:
        """This is for the package's own use."""
        return [
            Client(number, table.name, route, Random(f"{seed}:{number}"))
            for number in range(self.clients)
        ]

    @abstractmethod
    def step(self, client: Client) -> None:
        """Do one operation. Each client's thread calls this over and over."""


@dataclass(frozen=True, kw_only=True)
class Ledger(Workload):
    """Inserts, updates and deletes of rows with a verifiable payload and a secondary index."""

    payload_bytes: int = 100
    rows: int = 2000
    """The table stays below this size, so that a late check costs no more than an early one."""

    def step(self, client: Client) -> None:
        roll = client.random.random()
        full = len(client.keys) * self.clients >= self.rows
        if not client.keys or (roll < 0.5 and not full):
            client.insert(self.payload_bytes)
        elif roll < 0.85:
            client.update(client.random.choice(client.keys), self.payload_bytes)
        else:
            client.delete(client.random.choice(client.keys))


@dataclass(frozen=True, kw_only=True)
class Bank(Workload):
    """Transfers of three statements: some commit, some roll back, and some are left open."""

    accounts: int = 50
    rollback_share: float = 0.1
    left_open: int = 1
    """This many clients also keep a transfer open, on accounts of their own."""

    def counters(self) -> Mapping[int, int]:
        return dict.fromkeys(range(self.accounts + 2 * self.left_open), _OPENING_BALANCE)

    def step(self, client: Client) -> None:
        amount = client.random.randint(1, 100)
        if client.number < self.left_open and not client.holds_transaction:
            own = self.accounts + 2 * client.number
            client.transact({own: -amount, own + 1: amount}, end="open")
            return
        payer, payee = client.random.sample(range(self.accounts), 2)
        abandon = client.random.random() < self.rollback_share
        client.transact({payer: -amount, payee: amount}, end="rollback" if abandon else "commit")


@dataclass(frozen=True, kw_only=True)
class Increments(Workload):
    """Transactions that each add 1 to a row that all clients share, or to one of their own."""

    shared: bool = True

    mismatch: ClassVar[str] = Kind.LOST_UPDATE

    def counters(self) -> Mapping[int, int]:
        return dict.fromkeys(range(1 if self.shared else self.clients), 0)

    def step(self, client: Client) -> None:
        client.transact({0 if self.shared else client.number: 1})
