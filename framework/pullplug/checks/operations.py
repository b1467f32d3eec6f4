"""Every operation of a history, in columns, since a history can hold millions."""

from array import array

from pullplug.errors import PullplugError
from pullplug.history.events import Complete, Invoke, Outcome

NONE = -1
"""In place of an operation's number."""
DELETE = -1
"""In place of a digest."""

UNKNOWN, ACKNOWLEDGED, REFUSED = range(3)
_OUTCOMES = {Outcome.UNKNOWN: UNKNOWN, Outcome.ACKNOWLEDGED: ACKNOWLEDGED, Outcome.REFUSED: REFUSED}


class Operations:
    def __init__(self) -> None:
        self.table = array("H")
        self.key = array("q")
        self.digest = array("q")
        self.outcome = bytearray()
        """An operation that never completed is unknown."""
        self.began = array("d")
        self.ended = array("d")
        self.applied = bytearray()
        """Whether the database holds the operation, as of the last audit of its table."""
        self.replaced = array("q")
        """The applied operation on the same row that this one followed."""
        self.deltas: dict[int, dict[int, int]] = {}

    def __len__(self) -> int:
        return len(self.key)

    def invoke(self, event: Invoke, table: int) -> None:
        if event.op != len(self.key):
            raise PullplugError(f"The history is damaged: operation {len(self.key)} is missing.")
        self.table.append(table)
        self.key.append(event.key)
        self.digest.append(DELETE if event.digest is None else event.digest)
        self.outcome.append(UNKNOWN)
        self.began.append(event.t)
        self.ended.append(event.t)
        self.applied.append(False)
        self.replaced.append(NONE)
        if event.deltas:
            self.deltas[event.op] = event.deltas

    def complete(self, event: Complete) -> None:
        if not 0 <= event.op < len(self.key):
            raise PullplugError(f"The history is damaged: operation {event.op} never began.")
        self.outcome[event.op] = _OUTCOMES[event.outcome]
        self.ended[event.op] = event.t

    def lineage(self, op: int, back_to: int = NONE) -> list[int]:
        """`op` and those that it built on, newest first, short of `back_to` or the row's birth."""
        found: list[int] = []
        while op not in (NONE, back_to):
            if found and back_to == NONE and self.digest[op] == DELETE:
                break
            found.append(op)
            op = self.replaced[op]
        return found

    def describe(self, op: int) -> str:
        verb = "delete" if self.digest[op] == DELETE else "write"
        outcome = ("unanswered", "acknowledged", "refused")[self.outcome[op]]
        return f"op {op} ({verb} of row {self.key[op]}, {outcome} at {self.ended[op]:.3f} s)"
