"""What a server promises of one statement or command when a crash interrupts it."""

import json
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from pullplug.engines.sql.classifier import SqlKind, kind_of, kinds_in, verb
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


_SQL_EFFECTS = {SqlKind.DDL: Effect.SCHEMA, SqlKind.PROGRAM: Effect.SEVERAL}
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
    return (verb(command) if isinstance(command, str) else next(iter(command), "")).lower()


def text_of(command: Command) -> str:
    if isinstance(command, str):
        return command.encode(errors="replace").decode()
    return json.dumps(command, default=str)


def has_several(command: Command) -> bool:
    """Whether it is a request of several statements. The body of a routine is none."""
    return isinstance(command, str) and len(list(kinds_in(command))) > 1


def effect_of(command: Command) -> Effect:
    if isinstance(command, str):
        return _SQL_EFFECTS.get(kind_of(command), Effect.ROWS)
    verb = verb_of(command)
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
    if kind_of(statement) == SqlKind.DDL:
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
