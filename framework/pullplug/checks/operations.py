"""Every operation of a history, in columns, since a history can hold millions."""

import math
from array import array

from pullplug.history.events import Complete, Invoke, Outcome, Table
from pullplug.isolation.transactions import APPEND, READ, Step, Transaction
from pullplug.results.model import Ops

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
        self.transactions: dict[int, Transaction] = {}
        """Those on lists that no audit has judged yet."""
        self.tables: list[Table] = []
        self.unaudited: dict[str, list[int]] = {}
        """For each table, the operations that no audit has judged yet."""
        self.sent_to: dict[str, list[int]] = {}
        """For each node of a cluster, the writes that were sent to it."""
        self.matched_no_row: set[int] = set()
        self.lost: set[int] = set()
        self.unknown_kept = 0
        self.confirmations = self.lost_confirmations = 0
        """An application's, which count as acknowledged writes."""
        self._numbers: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.key)

    def declare(self, table: Table) -> None:
        self._numbers[table.name], self.unaudited[table.name] = len(self.tables), []
        self.tables.append(table)

    def counts(self) -> Ops:
        acknowledged, refused, unknown = map(self.outcome.count, (ACKNOWLEDGED, REFUSED, UNKNOWN))
        lost = len(self.lost) + self.lost_confirmations
        return Ops(acknowledged + self.confirmations, refused, unknown, lost, self.unknown_kept)

    def own_outcomes(self) -> bytes:
        """Those of the scenario's own workloads."""
        canaries = {number for number, table in enumerate(self.tables) if table.is_canary}
        if not canaries:
            return bytes(self.outcome)
        return bytes(o for o, t in zip(self.outcome, self.table, strict=True) if t not in canaries)

    def invoke(self, event: Invoke) -> None:
        if event.op != len(self.key):
            raise ValueError(f"operation {len(self.key)} is missing.")
        self.table.append(self._numbers[event.table])
        self.unaudited[event.table].append(event.op)
        self.key.append(event.key)
        self.digest.append(DELETE if event.digest is None else event.digest)
        self.outcome.append(UNKNOWN)
        self.began.append(event.t)
        self.ended.append(event.t)
        self.applied.append(False)
        self.replaced.append(NONE)
        if event.steps:
            steps: list[Step] = [(READ if e is None else APPEND, key, e) for key, e in event.steps]
            self.transactions[event.op] = Transaction(
                event.op, event.client, Outcome.UNKNOWN, steps, event.t, math.inf, event.node
            )
        if event.node and event.action != "read":
            self.sent_to.setdefault(event.node, []).append(event.op)
        if event.deltas:
            self.deltas[event.op] = event.deltas

    def complete(self, event: Complete) -> None:
        if not 0 <= event.op < len(self.key):
            raise ValueError(f"operation {event.op} never began.")
        self.outcome[event.op] = _OUTCOMES[event.outcome]
        self.ended[event.op] = event.t
        if event.code == "no_row":
            self.matched_no_row.add(event.op)
        if transaction := self.transactions.get(event.op):
            transaction.outcome, transaction.ended = event.outcome, event.t
            places = [n for n, (verb, _, _) in enumerate(transaction.steps) if verb == READ]
            for place, elements in zip(places, event.reads or (), strict=False):
                transaction.steps[place] = (READ, transaction.steps[place][1], tuple(elements))

    def lineage(self, op: int, back_to: int = NONE) -> list[int]:
        """`op` and the earlier writes of its row, newest first, back to `back_to` or its insert."""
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
        what = (
            "transaction"
            if self.tables[self.table[op]].promise
            else f"{verb} of row {self.key[op]}"
        )
        return f"op {op} ({what}, {outcome} at {self.ended[op]:.3f} s)"
