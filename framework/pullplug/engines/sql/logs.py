"""What SQL servers write in their error logs. Progress digits get glued to the front of lines."""

import re

from pullplug.engines.logs import LogPatterns
from pullplug.text import REMOVED

_CRASH = r"got signal \d+|got exception 0x|Assertion failure|Failing assertion|Assertion .* failed"
_ERROR = r"\[ERROR\]|\[FATAL\]|^\S*(mysqld|mariadbd): |cannot execute|Fatal error"
_ROLLBACK = (
    r"Starting in background the rollback",
    r"Rollback of non-prepared transactions completed",
)
# Dumps of pages and records, statements, and rows that CHECK TABLE or a replica could not place.
_ROWS = re.compile(
    r"(?:(?<=; hex )|(?<= asc )|(?<=Query: )|(?<=Statement: )|(?<=TUPLE )|(?<=RECORD\()"
    r"|(?<=misplaced row)|(?<=wrong partition)|(?<=incorrect record)|(?<=partition for value )"
    r"|(?<=Event Scheduler: \[)).*|\b[0-9a-f]{64,}\b"
)
_CRASHED_QUERY = re.compile(r"^(Query \(\w+\): ).*")
# A quote is known to be safe if it holds a file's path, or a name after a word that says so.
_QUOTE = re.compile(
    r"(?i)(?:\b(?:table|column|key|index|database|tablespace|constraint|trigger|plugin|variable"
    r"|option|engine|partition|channel|socket|file|version|log):? '[\w$#@./-]*'(?:\.'[\w$#@-]+')?"
    r"|'\.{0,2}/[\w$#@./-]+'|(?<=[a-z])'(?=[a-z]))|(?P<unknown>'.*'(?= for key ')|'.*)"
)


def _without_rows(line: str) -> str:
    line = _ROWS.sub(REMOVED, _CRASHED_QUERY.sub(rf"\1{REMOVED}", line))
    return _QUOTE.sub(lambda found: f"'{REMOVED}'" if found["unknown"] else found[0], line)


MYSQL_LOGS = LogPatterns(
    phases={
        "scan": (
            r"Log scan progressed past|Starting to parse redo log|MY-012552|MY-013086",
            r"scanned up to log sequence number|MY-012550",
        ),
        "apply": (r"Starting an apply batch|MY-012532", r"Apply batch completed|MY-012535"),
        "binlog": (
            r"Starting crash recovery\.\.\.|MY-010229",
            r"Crash recovery finished|MY-010232",
        ),
        "rollback": _ROLLBACK,
    },
    ready="ready for connections",
    crash=_CRASH,
    error=_ERROR,
    rollback=_ROLLBACK,
    without_rows=_without_rows,
)

MARIADB_LOGS = LogPatterns(
    phases={
        "scan": (r"Starting crash recovery from checkpoint", r"End of log at LSN|To recover: "),
        "apply": (
            r"To recover: |Starting (a|final) batch",
            r"rollback segments (in .* )?are active|Last binlog file",
        ),
        "binlog": (r"Starting (table )?crash recovery\.\.\.", r"Crash (table )?recovery finished"),
        "rollback": _ROLLBACK,
    },
    ready="ready for connections",
    crash=_CRASH,
    error=_ERROR,
    rollback=_ROLLBACK,
    without_rows=_without_rows,
)
