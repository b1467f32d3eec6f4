"""Tells statements apart by what they make a server do with its files."""

import re

from pullplug.engines.statements import Effect, text_of, verb_of
from pullplug.oracle.stages import Sent, Stage

_OF_A_STATEMENT = re.compile(
    r"\b(TABLES?|DATABASE|SCHEMA|VIEW|INDEX|TRIGGER|PROCEDURE|FUNCTION|EVENT|SEQUENCE|USER|ROLE"
    r"|PACKAGE|TABLESPACE|REPLACE|TEMPORARY|SELECT|LIKE|RENAME|ADD|DROP|MODIFY|CHANGE|CONVERT|FORCE"
    r"|EXCHANGE|REORGANIZE|COALESCE|REMOVE|REBUILD|TRUNCATE|INSTANT|INPLACE|COPY|PRIMARY|FOREIGN"
    r"|FULLTEXT|SPATIAL|PARTITION|VERSIONING|UNIQUE|HISTORY)\b",
    re.I,
)
_OF_AN_OBJECT = re.compile(
    r"\b(PARTITION|SUBPARTITION|FULLTEXT|SPATIAL|FOREIGN|VERSIONING|COMPRESSED|PAGE_COMPRESSED"
    r"|REDUNDANT|GENERATED|TABLESPACE|VECTOR|ENGINE=\w+|capped|clusteredIndex|timeseries)\b"
)


def shape_of(before: Stage, sent: Sent) -> str:
    """Empty for a statement that changes neither the data nor the binlog, not even for a while."""
    old, new = before.reading, sent.after.reading
    changed = {found.subject for found in old.differences(new)} if old and new else set()
    counters = [{k: item.counter for k, item in r.objects.items()} for r in (old, new) if r]
    changed |= (
        {k for k in counters[0] if counters[0][k] != counters[-1].get(k)} if counters else set()
    )
    is_undone = sent.error and sent.effect == Effect.SCHEMA
    if not (changed or is_undone) and before.logged == sent.after.logged and old and new:
        return ""
    items = [r.objects[k] for r in (old, new) if r for k in changed if k in r.objects]
    words = {str(item.kind) for item in items}
    words |= {word for item in items for word in _OF_AN_OBJECT.findall(item.definition)}
    if sent.effect != Effect.ROWS:
        words |= {word.lower() for word in _OF_A_STATEMENT.findall(text_of(sent.command)[:5000])}
    words |= {"several"} if len(changed) > 1 else set()
    words |= {"refused"} if sent.error else set()
    return " ".join([verb_of(sent.command), *sorted(words)])
