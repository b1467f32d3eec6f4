"""Tells from a connection's statements which of them commit writes."""

from dataclasses import dataclass, replace

from pullplug.engines.client_protocol import TEXT_BYTES
from pullplug.engines.sql.classifier import SqlKind, kinds_in, verb_position

# What a procedure or a statement made with PREPARE does cannot be seen. Most of them write.
WRITING = (SqlKind.WRITE, SqlKind.PROGRAM)
_MAX_WRITES = 100


@dataclass(frozen=True)
class Statements:
    """The SQL of one request."""

    text: str
    kinds: tuple[SqlKind, ...]


@dataclass(frozen=True)
class Transaction:
    """The state of a connection."""

    autocommit: bool = True
    open: bool = False
    writes: tuple[str, ...] = ()
    """The texts of its latest writes that are not committed."""

    def after(self, statements: Statements) -> tuple["Transaction", tuple[str, ...]]:
        """The state if the statements succeed, and the writes that they then commit."""
        state = self
        committed: tuple[str, ...] = ()
        for kind in statements.kinds:
            if kind in WRITING and state.autocommit and not state.open:
                committed += (statements.text,)
            elif kind in WRITING:
                writes = (*state.writes[-_MAX_WRITES:], statements.text)
                state = Transaction(state.autocommit, True, writes)
            elif kind == SqlKind.ROLLBACK:
                state = Transaction(state.autocommit)
            elif kind in (SqlKind.BEGIN, SqlKind.COMMIT):
                committed += state.writes
                state = Transaction(state.autocommit, kind == SqlKind.BEGIN)
            elif kind == SqlKind.AUTOCOMMIT_OFF:
                state = replace(state, autocommit=False)
            elif kind == SqlKind.AUTOCOMMIT_ON and not state.autocommit:
                committed += state.writes
                state = Transaction()
        return state, committed


def read_statements(sql: bytes) -> Statements:
    start = verb_position(sql)
    text = sql[start : start + TEXT_BYTES].decode(errors="replace")
    return Statements(text, tuple(kinds_in(sql)))
