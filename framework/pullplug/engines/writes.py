"""What a scenario's own connections may have changed, as far as their commands tell."""

import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

Name = tuple[str, str]
"""A database and an object in it, in lower case."""
ANY = "*"
SERVER: Name = ("", ANY)
"""Accounts, and all else that belongs to no database."""
UNCOUNTED = 1 << 60
"""How many rows a write may have touched while the server has not said."""
_LOCK = threading.Lock()


@dataclass
class Writes:
    rows: set[Name] = field(default_factory=set)
    """What was written to, or called."""
    added: Counter[Name] = field(default_factory=Counter)
    changed: Counter[Name] = field(default_factory=Counter)
    removed: Counter[Name] = field(default_factory=Counter)
    """At most how many rows of each table."""
    in_transaction: Counter[Name] = field(default_factory=Counter)
    """Rows that were written inside one. An engine with no rollback keeps them, however it ends."""
    acknowledged: Counter[tuple[str, Name]] = field(default_factory=Counter)
    """At least how many rows of a table were "added", "changed" or "removed"."""
    definitions: set[Name] = field(default_factory=set)
    """What was made, altered or dropped."""
    dropped: set[Name] = field(default_factory=set)
    """Of those, what may be gone, or have lost rows."""
    renamed: set[Name] = field(default_factory=set)
    """Of those, what may have its rows under another name."""
    created: set[Name] = field(default_factory=set)
    dependents: set[Name] = field(default_factory=set)
    """Tables whose definition, though not their rows, may follow from that."""
    ends_xa: bool = False
    """An XA transaction was ended, which may be one that was prepared in the user's datadir."""
    is_unknown: bool = False
    """There was a command whose reach cannot be told."""

    def count(self, names: Iterable[Name], how: Iterable[str], rows: int = UNCOUNTED) -> None:
        """`how` has "added", "changed" or "removed". A negative number takes a guess back."""
        self.rows.update(names := set(names))
        for each in how:
            getattr(self, each).update(dict.fromkeys(names, rows))

    def drop(self, *names: Name) -> None:
        self.definitions.update(names)
        self.dropped.update(names)

    def holding_definitions(self) -> "Writes":
        """The same, if an object that is altered or dropped is to count as harmed."""
        created = self.created | self.definitions
        kept = {key: n for key, n in self.acknowledged.items() if not covers(self.dropped, *key[1])}
        held = replace(self, created=created, acknowledged=Counter(kept))
        return replace(held, definitions=set(), dropped=set(), renamed=set())

    def include(self, other: "Writes") -> None:
        with _LOCK:
            for name, value in vars(other).items():
                if isinstance(value, bool):
                    setattr(self, name, value or getattr(self, name))
                else:
                    getattr(self, name).update(value)


ANY_WAY = ("added", "changed", "removed")
WriteLog = list[Writes]
"""For each reading that is to be compared, the writes since it was taken."""


def covers(names: set[Name], database: str, name: str) -> bool:
    return not names.isdisjoint(_spellings(database, name))


def rows_of(counts: Counter[Name], database: str, name: str) -> int:
    return sum(counts[each] for each in _spellings(database, name))


def _spellings(database: str, name: str) -> set[Name]:
    return {(within, one) for within in (database.lower(), ANY) for one in (name.lower(), ANY)}
