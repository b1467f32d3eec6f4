"""What a DDL statement and its objects say of whether its harm is a known bug."""

import re
from itertools import permutations

from pullplug.engines.contents import ObjectKind
from pullplug.engines.sql.ddl_marks import lost_only_foreign_keys, retargeted_only_foreign_keys
from pullplug.history.events import Change
from pullplug.results.causes import Evidence
from pullplug.run.standing import Standing

_PARTITIONED = re.compile(r"^ ?(/\*!\d+ )?PARTITION BY ", re.M)
_PARTITION_CLAUSE = re.compile(
    r"\b(ADD|DROP|TRUNCATE|COALESCE|REORGANIZE|REBUILD|EXCHANGE|CONVERT|TO)\s+PARTITION\b", re.I
)
_CREATE_WITH_SELECT = re.compile(r"\bCREATE\s[^(]*?\bTABLE\b.*\bSELECT\b", re.I | re.S)
_ARIA_OR_MEMORY = re.compile(r"^\) ENGINE=(Aria|MEMORY)\b", re.M)
_REPLACES_TABLE = re.compile(r"\bCREATE\s+OR\s+REPLACE\s+(TABLE|SEQUENCE)\b", re.I)
_WITH_FILES = {ObjectKind.TABLE, ObjectKind.VIEW, ObjectKind.SEQUENCE, ObjectKind.TRIGGER}


def statement_evidence(statement: str, standing: Standing) -> list[Evidence]:
    facts = _of_the_statement(statement, standing) | _of_the_harm(statement, standing)
    return [evidence for evidence, holds in facts.items() if holds]


def _of_the_statement(statement: str, standing: Standing) -> dict[Evidence, object]:
    readings = (standing.before, standing.after)
    own = [r.objects[label] for r in readings for label in standing.own if label in r.objects]
    kinds = [item.kind for item in own]
    partitioned = {item.label for item in own if _PARTITIONED.search(item.definition)}
    is_partitioned = partitioned and partitioned.issuperset(standing.strange)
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
        Evidence.CREATE_WITH_SELECT: _CREATE_WITH_SELECT.search(statement),
        Evidence.ONLY_FOREIGN_KEYS_CHANGE: any(map(lost_only_foreign_keys, both_ways)),
    }


def _of_the_harm(statement: str, standing: Standing) -> dict[Evidence, object]:
    strange, sides = standing.strange, (standing.from_before, standing.from_after)
    changes = {standing.from_after[label][0].change for label in strange}
    is_nothing_left = standing.now.objects.keys().isdisjoint(standing.own)
    # A table that lacks only the keys which its statement adds looks as if that was undone.
    lacks_keys = [
        any(lost_only_foreign_keys(side.get(label, ())) for side in sides)
        for label in strange or standing.absent
    ]
    retargeted = [retargeted_only_foreign_keys(standing.from_before[label]) for label in strange]
    return {
        Evidence.UNUSABLE: changes and changes <= {Change.UNUSABLE, Change.FAILS_CHECK},
        Evidence.GONE: changes == {Change.MISSING},
        Evidence.REPLACED_TABLE_GONE: is_nothing_left and _REPLACES_TABLE.search(statement),
        Evidence.ONLY_FOREIGN_KEYS_LOST: lacks_keys and all(lacks_keys),
        Evidence.FOREIGN_KEY_RETARGETED: retargeted and all(retargeted),
    }
