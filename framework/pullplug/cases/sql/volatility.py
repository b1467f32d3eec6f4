"""Statements whose result may change although no row has."""

import re

from pullplug.cases.sql.script import Script
from pullplug.cases.sql.statements import Statement
from pullplug.engines.sql import lexicon
from pullplug.errors import PullplugError

_QUOTED = re.compile(lexicon.QUOTED_OR_COMMENT, re.S)
_SERVERS_STATE = (
    rb"(?:performance_schema|sys)\s*\."
    rb"|information_schema\s*\.\s*(?!columns|views|triggers|routines|\w*constraints|key_)\w+"
)
_VOLATILE = (
    rb"(?:UUID\w*|SYS_GUID|SYSDATE|RANDOM_BYTES|CONNECTION_ID)\s*\("
    + rb"|(?:NOW|CURDATE|CURTIME|NEXTVAL)\s*\(|(?:RAND|UNIX_TIMESTAMP)\s*\(\s*\)|NEXT\s+VALUE"
    + rb"|(?:(?:CURRENT|UTC)_(?:DATE|TIME|TIMESTAMP)|LOCALTIME(?:STAMP)?)\b"
    + rb"|"
    + _SERVERS_STATE
)
_STATISTICS = (
    rb"^\s*(?:EXPLAIN|ANALYZE|SHOW\s+(?:\w+\s+)?"
    rb"(?:STATUS|INDEX|INDEXES|KEYS|ENGINE|PROCESSLIST|OPEN|BINARY|BINLOG|LOGS|\w+_STATISTICS))\b"
    rb"|\bmysql\s*\.\s*\w+_stats\b|\b(?:%b)" % _SERVERS_STATE
)


def shows_statistics(statement: Statement) -> bool:
    """Whether it shows estimates or counts of work done, which no server keeps through a crash."""
    return bool(_find(_STATISTICS, statement))


def refuse_volatile_statements(script: Script) -> None:
    for select in script.selects:
        if cause := volatile(select):
            raise volatile_error(script, select, f"it uses {cause}")


def volatile_error(script: Script, select: Statement, why: str) -> PullplugError:
    problem = f"`{select}` is volatile, since {why}. Its results cannot be compared."
    return script.error(select.line, problem)


def volatile(statement: Statement) -> str | None:
    """What would differ between two runs of a SELECT."""
    if found := _find(rb"@@[\w.]+|\b(?:%b)" % _VOLATILE, statement):
        return found
    unordered = _find(rb"\bLIMIT\b", statement) and not _find(rb"\bORDER\s+BY\b", statement)
    return "LIMIT without ORDER BY" if unordered else None


def _find(pattern: bytes, statement: Statement) -> str | None:
    found = re.search(pattern, _QUOTED.sub(b"?", statement.text), re.I)
    return found and found[0].decode().rstrip("(.) ")
