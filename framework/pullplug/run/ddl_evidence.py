"""What a DDL statement and its objects say of whether its harm is a known bug."""

import re
from collections.abc import Iterator
from itertools import permutations

from pullplug.engines.contents import ObjectKind
from pullplug.engines.sql.ddl_marks import lost_only_foreign_keys
from pullplug.history.events import Change
from pullplug.results.causes import Evidence
from pullplug.run.standing import Standing

_PARTITIONED = re.compile(r"^ ?(/\*!\d+ )?PARTITION BY ", re.M)
_PARTITION_CLAUSE = re.compile(
    r"\b(ADD|DROP|TRUNCATE|COALESCE|REORGANIZE|REBUILD|EXCHANGE|CONVERT|TO)\s+PARTITION\b", re.I
)
_CREATE_WITH_SELECT = re.compile(r"\bCREATE\s[^(]*?\bTABLE\b.*\bSELECT\b", re.I | re.S)
_ARIA_OR_MEMORY = re.compile(r"^\) ENGINE=(Aria|MEMORY)\b", re.M)
_WITH_FILES = (ObjectKind.TABLE, ObjectKind.VIEW, ObjectKind.SEQUENCE, ObjectKind.TRIGGER)


def statement_evidence(statement: str, standing: Standing) -> Iterator[Evidence]:
    readings = (standing.before, standing.after)
    own = [r.objects[label] for r in readings for label in standing.own if label in r.objects]
    partitioned = {item.label for item in own if _PARTITIONED.search(item.definition)}
    if partitioned and partitioned.issuperset(standing.strange):
        yield Evidence.PARTITIONED
        if _PARTITION_CLAUSE.search(statement):
            yield Evidence.PARTITION_CLAUSE
    if own and not any(item.kind in _WITH_FILES for item in own):
        yield Evidence.NO_TABLE_INVOLVED
    if own and all(_ARIA_OR_MEMORY.search(item.definition) for item in own):
        yield Evidence.ARIA_OR_MEMORY
    if [item.kind for item in own] == [ObjectKind.VIEW] * len(readings):
        yield Evidence.REPLACES_A_VIEW
    if len(own) == 1:
        yield Evidence.MAKES_OR_DROPS
    if _CREATE_WITH_SELECT.search(statement):
        yield Evidence.CREATE_WITH_SELECT
    changes = {standing.from_after[label][0].change for label in standing.strange}
    if changes and changes <= {Change.UNUSABLE, Change.FAILS_CHECK}:
        yield Evidence.UNUSABLE
    if any(lost_only_foreign_keys(list(a.differences(b))) for a, b in permutations(readings)):
        yield Evidence.ONLY_FOREIGN_KEYS_CHANGE
    # A table that lacks only the keys which its statement adds looks as if that was undone.
    wrong = standing.strange or standing.absent
    if wrong and all(_lacks_only_foreign_keys(label, standing) for label in wrong):
        yield Evidence.ONLY_FOREIGN_KEYS_LOST


def _lacks_only_foreign_keys(label: str, standing: Standing) -> bool:
    sides = (standing.from_before, standing.from_after)
    return any(lost_only_foreign_keys(side.get(label, ())) for side in sides)
