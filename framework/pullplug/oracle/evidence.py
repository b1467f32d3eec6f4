"""What a DDL statement and its objects say of whether its harm is a known bug."""

import re
from itertools import permutations

from pullplug.engines.contents import ObjectKind
from pullplug.engines.sql.ddl_marks import lost_only_foreign_keys, retargeted_only_foreign_keys
from pullplug.oracle.comparison import Comparison
from pullplug.results.causes import Evidence
from pullplug.results.harm import Change

_PARTITIONED = re.compile(r"^ ?(/\*!\d+ )?PARTITION BY ", re.M)
_PARTITION_CLAUSE = re.compile(
    r"\b(ADD|DROP|TRUNCATE|COALESCE|REORGANIZE|REBUILD|EXCHANGE|CONVERT|TO)\s+PARTITION\b", re.I
)
_ARIA_OR_MEMORY = re.compile(r"^\) ENGINE=(Aria|MEMORY)\b", re.M)
_REPLACES_TABLE = re.compile(r"\bCREATE\s+OR\s+REPLACE\s+(TABLE|SEQUENCE)\b", re.I)
_WITH_FILES = {ObjectKind.TABLE, ObjectKind.VIEW, ObjectKind.SEQUENCE, ObjectKind.TRIGGER}


def statement_evidence(statement: str, comparison: Comparison) -> list[Evidence]:
    facts = _of_the_statement(statement, comparison) | _of_the_harm(statement, comparison)
    return [evidence for evidence, holds in facts.items() if holds]


def _of_the_statement(statement: str, comparison: Comparison) -> dict[Evidence, object]:
    readings = (comparison.before, comparison.after)
    own = [r.objects[label] for r in readings for label in comparison.own if label in r.objects]
    kinds = [item.kind for item in own]
    partitioned = {item.label for item in own if _PARTITIONED.search(item.definition)}
    is_partitioned = partitioned and partitioned.issuperset(comparison.mixed)
    self_references = [item.definition.count(f" REFERENCES `{item.name}` ") for item in own]
    both_ways = (list(one.differences(other)) for one, other in permutations(readings))
    return {
        Evidence.PARTITIONED: is_partitioned,
        Evidence.PARTITION_CLAUSE: is_partitioned and _PARTITION_CLAUSE.search(statement),
        Evidence.NO_TABLE_INVOLVED: own and _WITH_FILES.isdisjoint(kinds),
        Evidence.ARIA_OR_MEMORY: own and all(_ARIA_OR_MEMORY.search(i.definition) for i in own),
        Evidence.REPLACES_A_VIEW: kinds == [ObjectKind.VIEW, ObjectKind.VIEW],
        Evidence.ADDS_SELF_REFERENCE: len(own) == 2 and self_references[0] < self_references[1],
        Evidence.MAKES_OR_DROPS: len(own) == 1,
        Evidence.ONLY_FOREIGN_KEYS_CHANGE: any(map(lost_only_foreign_keys, both_ways)),
    }


def _of_the_harm(statement: str, comparison: Comparison) -> dict[Evidence, object]:
    mixed, sides = comparison.mixed, (comparison.from_before, comparison.from_after)
    changes = {comparison.from_after[label][0].change for label in mixed}
    is_nothing_left = comparison.now.objects.keys().isdisjoint(comparison.own)
    # A table that lacks only the keys which its statement adds looks as if that was undone.
    lacks_keys = [
        any(lost_only_foreign_keys(side.get(label, ())) for side in sides)
        for label in mixed or comparison.absent
    ]
    applied_kinds = {comparison.objects[label].kind for label in comparison.applied}
    retargeted = [retargeted_only_foreign_keys(comparison.from_before[label]) for label in mixed]
    return {
        Evidence.UNUSABLE: changes and changes <= {Change.UNUSABLE, Change.FAILS_CHECK},
        Evidence.NO_TABLE_APPLIED: comparison.applied and applied_kinds == {ObjectKind.TRIGGER},
        Evidence.GONE: changes == {Change.MISSING},
        Evidence.REPLACED_TABLE_GONE: is_nothing_left and _REPLACES_TABLE.search(statement),
        Evidence.ONLY_FOREIGN_KEYS_LOST: lacks_keys and all(lacks_keys),
        Evidence.FOREIGN_KEY_RETARGETED: retargeted and all(retargeted),
    }
