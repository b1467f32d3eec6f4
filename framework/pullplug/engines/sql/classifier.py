"""Tells what kind of statement a piece of SQL is, for files, dumps, sessions and the proxy."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from pullplug.engines.sql import lexicon


class SqlKind(Enum):
    PROGRAM = auto()
    """A CALL, a compound statement or the like, whose text hides what it does."""
    WRITE = auto()
    DDL = auto()
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    LOCK = auto()
    UNLOCK = auto()
    AUTOCOMMIT_ON = auto()
    AUTOCOMMIT_OFF = auto()
    SESSION_SETTING = auto()
    OTHER = auto()


_COMPOUND = rb"(?:BEGIN\s+NOT|IF|CASE|WHILE|LOOP|REPEAT|FOR|DECLARE)\b|\w+\s*:(?!=)"
_AUTOCOMMIT = rb"SET\b[^;]{0,200}?(?<![\w@])(?:@@)?autocommit\s*:?=\s*'?"
_WRITES = rb"INSERT|REPLACE|UPDATE|DELETE"
# How each kind begins. The first that matches counts.
_STARTS = {
    SqlKind.PROGRAM: rb"(?:CALL|EXECUTE)\b|" + _COMPOUND,
    SqlKind.WRITE: rb"(?:ANALYZE\s+(?:FORMAT\s*=\s*\w+\s+)?)?(?:%b|LOAD\s+(?:DATA|XML))\b"
    % _WRITES,
    SqlKind.DDL: rb"(?:CREATE|ALTER|DROP|RENAME|TRUNCATE|OPTIMIZE|REPAIR|ANALYZE|GRANT|REVOKE"
    rb"|INSTALL|UNINSTALL)\b",
    SqlKind.BEGIN: rb"(?:BEGIN|START\s+TRANSACTION|XA\s+(?:START|BEGIN))\b",
    SqlKind.COMMIT: rb"(?:XA\s+)?COMMIT\b",
    SqlKind.ROLLBACK: rb"(?:XA\s+)?ROLLBACK\b(?!\s+(?:WORK\s+)?TO\b)",
    SqlKind.LOCK: rb"LOCK\s+TABLE",
    SqlKind.UNLOCK: rb"UNLOCK\s+TABLE",
    SqlKind.AUTOCOMMIT_ON: _AUTOCOMMIT + rb"(?:1|ON|TRUE)\b",
    SqlKind.AUTOCOMMIT_OFF: _AUTOCOMMIT + rb"(?:0|OFF|FALSE)\b",
    SqlKind.SESSION_SETTING: rb"SET\b(?!\s+(?:@@)?(?:GLOBAL|PERSIST|PASSWORD))",
}
_START = re.compile(
    b"|".join(rb"(?P<%b>%b)" % (kind.name.encode(), start) for kind, start in _STARTS.items()), re.I
)
_LEAD = re.compile(
    rb"%b(?:SET\s+STATEMENT\s.*?\sFOR\s%b)?(?=([a-z]*))" % ((lexicon.BEFORE_VERB,) * 2), re.I | re.S
)
_ONE_STATEMENT = re.compile(rb"(?>[^;'\"`/\#-]++|%b|[^;])++" % lexicon.QUOTED_OR_COMMENT, re.S)
_HIDDEN = re.compile(lexicon.QUOTED_OR_COMMENT, re.S)
_INNER_WRITE = re.compile(rb"(?i)\b(INSERT|REPLACE|DELETE)\b(?!\s*\()|\bUPDATE\b(?s:.*)\bSET\b")
# The semicolons in the body of one of these do not end it.
_HAS_BODY = re.compile(
    rb"%b|(?:CREATE|ALTER)\b(?:(?!\bTABLE\b)[^(]|\(\)){0,300}?"
    rb"\b(?:PROCEDURE|FUNCTION|TRIGGER|EVENT|PACKAGE)\b" % _COMPOUND,
    re.I | re.S,
)
_SETTINGS = (SqlKind.SESSION_SETTING, SqlKind.AUTOCOMMIT_ON, SqlKind.AUTOCOMMIT_OFF)


def verb(statement: str | bytes) -> str:
    """Its first word, in upper case. After SET STATEMENT, that of the statement which is run."""
    return _lead(_as_bytes(statement[:100_000]))[1].decode().upper()


def verb_position(statement: bytes) -> int:
    return _lead(statement).end()


def kinds_in(request: str | bytes) -> Iterator[SqlKind]:
    """The kind of each of its statements."""
    sql = _as_bytes(request)
    for statement in (one[0] for one in _ONE_STATEMENT.finditer(sql)) if b";" in sql else [sql]:
        lead = _lead(statement)
        if found := _START.match(statement, lead.end()):
            yield SqlKind[str(found.lastgroup)]
        elif lead[1].upper() == b"WITH" and _INNER_WRITE.search(_HIDDEN.sub(b" ", statement)):
            yield SqlKind.WRITE
        elif lead[1]:
            yield SqlKind.OTHER
        if _HAS_BODY.match(statement, lead.end()):
            return


def kind_of(statement: str | bytes) -> SqlKind:
    return next(kinds_in(statement[:100_000]), SqlKind.OTHER)


def keeps_locks(request: str, locked: bool) -> bool:
    """Whether a session has tables locked after this request."""
    for kind in kinds_in(request):
        if kind in (SqlKind.LOCK, SqlKind.UNLOCK, SqlKind.BEGIN):
            locked = kind == SqlKind.LOCK
    return locked


def session_state(statements: list[str]) -> list[str]:
    """Those that a new connection needs, to have the same database, settings and locks."""
    database, settings, locks = [], [], []
    for statement in statements:
        if (kind := kind_of(statement)) in _SETTINGS:
            settings.append(statement)
        elif verb(statement) == "USE":
            database = [statement]
        elif kind == SqlKind.LOCK or not keeps_locks(statement, locked=True):
            locks = [statement] if kind == SqlKind.LOCK else []
    return [*database, *settings, *locks]


def _lead(statement: bytes) -> re.Match[bytes]:
    found = _LEAD.match(statement)
    assert found  # Every part of the pattern may be empty.
    return found


def _as_bytes(sql: str | bytes) -> bytes:
    return sql if isinstance(sql, bytes) else sql.encode(errors="replace")
