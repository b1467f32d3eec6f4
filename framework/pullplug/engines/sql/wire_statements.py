"""Tells from a connection's statements which of them commit writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from pullplug.engines.client_protocol import TEXT_BYTES
from pullplug.engines.sql import lexicon

_MAX_WRITES = 100
_ONE_STATEMENT = re.compile(rb"(?>[^;'\"`/\#-]++|%b|[^;])++" % lexicon.QUOTED_OR_COMMENT, re.S)
_LEAD = re.compile(lexicon.BEFORE_VERB, re.S)
_HIDDEN = re.compile(lexicon.QUOTED_OR_COMMENT, re.S)
_INNER_WRITE = re.compile(rb"(?i)\b(INSERT|REPLACE|DELETE)\b(?!\s*\()|\bUPDATE\b(?s:.*)\bSET\b")


class Effect(Enum):
    WRITE = auto()
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    AUTOCOMMIT_ON = auto()
    AUTOCOMMIT_OFF = auto()
    DDL = auto()
    PREFIXED = auto()
    """The verb that matters comes later in the statement."""


_AUTOCOMMIT = rb"SET\b[^;]{0,200}?(?<![\w@])(?:@@)?autocommit\s*:?=\s*'?"
_STARTS = {
    # What a procedure or a statement made with PREPARE does cannot be seen. Most of them write.
    Effect.WRITE: rb"INSERT|REPLACE|UPDATE|DELETE|LOAD\s+(?:DATA|XML)|CALL|EXECUTE"
    rb"|BEGIN\s+NOT\s+ATOMIC",
    Effect.BEGIN: rb"BEGIN|START\s+TRANSACTION|XA\s+(?:START|BEGIN)",
    Effect.COMMIT: rb"COMMIT|XA\s+COMMIT",
    Effect.ROLLBACK: rb"(?:XA\s+)?ROLLBACK(?!\s+(?:WORK\s+)?TO\b)",
    Effect.AUTOCOMMIT_ON: _AUTOCOMMIT + rb"(?:1|ON|TRUE)",
    Effect.AUTOCOMMIT_OFF: _AUTOCOMMIT + rb"(?:0|OFF|FALSE)",
    Effect.DDL: rb"CREATE|ALTER|DROP|RENAME|TRUNCATE|GRANT|REVOKE|OPTIMIZE|ANALYZE|LOCK",
    Effect.PREFIXED: rb"WITH|SET\s+STATEMENT",
}
_START = re.compile(
    b"|".join(
        rb"(?P<%b>%b)\b" % (effect.name.encode(), start) for effect, start in _STARTS.items()
    ),
    re.I,
)
# The semicolons in the body of one of these do not end it.
_HAS_BODY = re.compile(
    rb"(?is)BEGIN\s+NOT\s+ATOMIC|CREATE\b[^(]{0,300}?\b(PROCEDURE|FUNCTION|TRIGGER|EVENT)\b"
)


@dataclass(frozen=True)
class Statements:
    """The SQL of one request."""

    text: str
    effects: tuple[Effect, ...]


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
        for effect in statements.effects:
            if effect == Effect.WRITE and state.autocommit and not state.open:
                committed += (statements.text,)
            elif effect == Effect.WRITE:
                writes = (*state.writes[-_MAX_WRITES:], statements.text)
                state = Transaction(state.autocommit, True, writes)
            elif effect == Effect.ROLLBACK:
                state = Transaction(state.autocommit)
            elif effect in (Effect.BEGIN, Effect.COMMIT):
                committed += state.writes
                state = Transaction(state.autocommit, effect == Effect.BEGIN)
            elif effect == Effect.AUTOCOMMIT_OFF:
                state = replace(state, autocommit=False)
            elif effect == Effect.AUTOCOMMIT_ON and not state.autocommit:
                committed += state.writes
                state = Transaction()
        return state, committed


def read_statements(sql: bytes) -> Statements:
    start = _first_word(sql)
    text = sql[start : start + TEXT_BYTES].decode(errors="replace")
    return Statements(text, tuple(_effects(sql)))


def _effects(sql: bytes) -> Iterator[Effect]:
    several = b";" in sql
    for statement in (one[0] for one in _ONE_STATEMENT.finditer(sql)) if several else (sql,):
        start = _first_word(statement)
        if not (found := _START.match(statement, start)):
            continue
        effect = Effect[str(found.lastgroup)]
        if effect != Effect.PREFIXED:
            yield effect
        elif _INNER_WRITE.search(_HIDDEN.sub(b" ", statement)):
            yield Effect.WRITE
        if several and _HAS_BODY.match(statement, start):
            return


def _first_word(sql: bytes) -> int:
    """The position after blanks, brackets and comments."""
    found = _LEAD.match(sql)
    return found.end() if found else 0
