"""What a finding did to which object, in a form that a bound can be held against."""

from enum import StrEnum

from msgspec import Struct


class Change(StrEnum):
    MISSING = "missing"
    EXTRA = "extra"
    UNUSABLE = "unusable"
    FAILS_CHECK = "fails_check"
    PAGES = "pages"
    """It is unusable, or fails the server's check, because its pages are damaged."""
    DEFINITION = "definition"
    ROWS = "rows"
    COUNTER = "counter"
    COUNTER_SPENT = "counter_spent"
    RESULT = "result"
    NOT_APPLIED = "not_applied"
    """It is as before a statement that has taken effect on other objects, or was acknowledged."""
    LEFT_OVER = "left_over"
    """The subject is a file that no table owns."""
    BINLOG = "binlog"


BROKEN = (Change.UNUSABLE, Change.FAILS_CHECK)
"""The object is there, and cannot be relied on."""
_WORDS = {
    Change.MISSING: "is missing",
    Change.EXTRA: "is there, and should not be",
    Change.UNUSABLE: "cannot be read",
    Change.FAILS_CHECK: "fails the server's check",
    Change.PAGES: "has damaged pages",
    Change.DEFINITION: "has another definition",
    Change.ROWS: "has other rows",
    Change.COUNTER: "has a counter that went back",
    Change.COUNTER_SPENT: "has a counter that is used up",
    Change.RESULT: "differs",
    Change.NOT_APPLIED: "is as before its statement",
    Change.LEFT_OVER: "is left behind",
    Change.BINLOG: "disagrees with the data",
}
BINLOG = "the binlog"


class Harm(Struct, frozen=True, omit_defaults=True):
    subject: str
    change: Change
    gone: int = 0
    new: int = 0
    """Rows, or for the binlog transactions. A changed row counts as one gone and one new."""
    lacks: tuple[str, ...] = ()
    """The keys and constraints that its definition has lost."""

    def __str__(self) -> str:
        without = f", without {' and '.join(self.lacks)}" if self.lacks else ""
        return f"{self.subject} {_WORDS[self.change]}{without}"


def binlog_harm(surplus: int) -> Harm:
    """`surplus` is how many more transactions it has than the data; it may be negative."""
    return Harm(BINLOG, Change.BINLOG, max(-surplus, 0), max(surplus, 0))
