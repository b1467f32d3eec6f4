"""A workload's table, through one connection. The seam between workloads and query languages."""

import zlib
from collections.abc import Mapping
from typing import Protocol

from pullplug.history.events import Row


def digest(tag: object, payload: object) -> int:
    return zlib.crc32(f"{tag}:{payload}".encode(errors="replace"))


def row(key: object, op: object, tag: object, payload: object) -> Row:
    """A row as it was read, which damage may have given any type."""
    return Row(number(key), number(op), digest(tag, payload), number(tag))


def number(value: object) -> int:
    return value if isinstance(value, int) else -1


def counters_table(table: str) -> str:
    return f"{table}_counters"


class Transactions(Protocol):
    """Those of one connection. Writes commit by themselves, unless `begin` came first."""

    def begin(self) -> None: ...

    def commit(self) -> None: ...

    def rollback(self) -> None: ...


class Store(Protocol):
    """Methods raise DatabaseError."""

    @property
    def transactions(self) -> Transactions: ...

    def create(self, counters: Mapping[int, int], options: str) -> None: ...

    def insert(self, op: int, key: int, tag: int, payload: str) -> bool: ...

    def update(self, op: int, key: int, last_op: int, tag: int, payload: str) -> bool:
        """False if the row does not hold `last_op`. Overwriting it would hide a lost write."""

    def delete(self, op: int, key: int, last_op: int) -> bool: ...

    def add(self, counter: int, delta: int) -> None: ...

    def run(self, statement: bytes) -> None: ...

    def read_rows(self) -> list[Row]: ...

    def read_index(self) -> list[tuple[int, int]]: ...

    def read_counters(self) -> dict[int, int]: ...
