"""What a server promises of one statement or command when a crash interrupts it."""

import json
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from pullplug.engines.sql import words
from pullplug.engines.sql.lexicon import BEFORE_VERB
from pullplug.engines.sql.tokens import TokenKind, statements
from pullplug.history.events import Statements

Command = str | Mapping[str, Any]
"""SQL, or a MongoDB command."""


class Effect(StrEnum):
    SCHEMA = "schema"
    """DDL, which is applied whole or not at all."""
    ROWS = "rows"
    """At most one transaction."""
    SEVERAL = "several"
    """It may commit more than once, so a crash may rightly leave a part of it."""


_SQL_SCHEMA = (
    *("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "OPTIMIZE", "REPAIR", "ANALYZE"),
    *("GRANT", "REVOKE", "INSTALL", "UNINSTALL"),
)
_SQL_SEVERAL = ("call", "execute", "if", "case", "while", "loop", "repeat", "for", "declare")
_BLOCK = re.compile(BEFORE_VERB.decode() + r"(BEGIN\s+NOT\b|\w+\s*:)", re.I | re.S)
_HAVE_BODIES = ("PROCEDURE", "FUNCTION", "TRIGGER", "EVENT", "PACKAGE")
_MONGO_SCHEMA = (
    *("create", "drop", "createindexes", "dropindexes", "collmod"),
    *("renamecollection", "converttocapped"),
)
_MONGO_BATCHES = {"insert": "documents", "update": "updates", "delete": "deletes"}
_MOST_SHOWN, _MOST_CHARACTERS = 40, 10_000
_XA_STEPS = {
    "PREPARE": ("absent", "prepared"),
    "COMMIT": ("prepared", "committed"),
    "ROLLBACK": ("prepared", "absent"),
}


def verb_of(command: Command) -> str:
    """Its first word, in lower case."""
    if isinstance(command, str):
        return words.verb(command[:100_000].encode(errors="replace")).lower()
    return next(iter(command), "").lower()


def text_of(command: Command) -> str:
    if isinstance(command, str):
        return command.encode(errors="replace").decode()
    return json.dumps(command, default=str)


def runs_a_program(command: Command) -> bool:
    """Whether it is a CALL, a compound statement or the like, whose text hides what it does."""
    return isinstance(command, str) and bool(
        verb_of(command) in _SQL_SEVERAL or _BLOCK.match(command)
    )


def has_several(command: Command) -> bool:
    """Whether it is a request of several statements. The body of a routine is none."""
    if not isinstance(command, str) or ";" not in command.rstrip("; \t\r\n"):
        return False
    first, *rest = (each for each in statements(command, bool))
    has_body = any(token.word in _HAVE_BODIES for token in first) and verb_of(command) == "create"
    return not has_body and any(t.kind != TokenKind.COMMENT for each in rest for t in each)


def effect_of(command: Command) -> Effect:
    verb = verb_of(command)
    if isinstance(command, str):
        if verb.upper() in _SQL_SCHEMA:
            return Effect.SCHEMA
        return Effect.SEVERAL if runs_a_program(command) else Effect.ROWS
    if verb in _MONGO_SCHEMA:
        return Effect.SCHEMA
    # MongoDB makes only the write of one document atomic.
    batch = command.get(_MONGO_BATCHES.get(verb, ""), ())
    if len(batch) == 1 and (
        verb == "insert" or not (batch[0].get("multi") or batch[0].get("limit") == 0)
    ):
        return Effect.ROWS
    return Effect.ROWS if verb in ("findandmodify", "committransaction") else Effect.SEVERAL


def without_literals(statement: str) -> str:
    """A statement of a program's, whose values may be from rows that it has read. DDL has none."""
    if verb_of(statement).upper() in _SQL_SCHEMA:
        return statement
    parts, position = [], 0
    for token in (token for each in statements(statement, bool) for token in each):
        if token.kind in (TokenKind.STRING, TokenKind.HEX) or token.text[0].isdecimal():
            parts += [statement[position : token.start], "?"]
            position = token.start + len(token.text)
    return "".join([*parts, statement[position:]])


def xa_step(command: Command) -> tuple[str, str] | None:
    """The states between which a statement moves an XA transaction, if it is of two phases."""
    found = re.match(r"\s*XA\s+(\w+)(?!.*ONE\s+PHASE)", text_of(command), re.I | re.S)
    return _XA_STEPS.get(found[1].upper()) if found else None


def for_a_ticket(
    commands: Sequence[Command], synced: int, interrupted: bool, point: tuple[str, str, int] | None
) -> list[Statements]:
    """The event that lists them, unless there are none, or more than anybody would read."""
    if not 0 < len(commands) <= _MOST_SHOWN:
        return []
    texts = list(map(text_of, commands))
    fits = sum(map(len, texts)) <= _MOST_CHARACTERS
    return [Statements(texts, synced, interrupted, point if interrupted else None)] if fits else []
