"""Tells harm from what a scenario's own writes have done since a reading was taken."""

import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from pullplug.engines.contents import ObjectKind, StoredObject
from pullplug.engines.sql.written import with_consequences
from pullplug.engines.writes import Writes, covers, rows_of
from pullplug.history.events import Difference
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.harm import BROKEN, Change

# In such a table, one write can add, change and remove other rows than its own.
_MOVES_ROWS = re.compile(r"SYSTEM VERSIONING|PERIOD FOR|capped|expireAfterSeconds|timeseries")
_NO_ROLLBACK = re.compile(r"^\) ENGINE=(?!InnoDB|ROCKSDB)", re.M)


@dataclass
class Sorted:
    harm: list[Difference] = field(default_factory=list)
    explained: list[str] = field(default_factory=list)
    """The objects that the scenario has written to, or that differ only through that."""
    only_added_to: list[str] = field(default_factory=list)
    """Of those, the tables whose earlier rows must all be there still."""
    unjudged: list[str] = field(default_factory=list)
    """Those that only a command of unknown reach could account for."""


def sort_differences(earlier: Snapshot, now: Snapshot, writes: Writes) -> Sorted:
    differences, found = list(earlier.differences(now)), Sorted()
    # A write that was lost leaves no difference.
    counts = (writes.added, writes.changed, writes.removed)
    tables = (earlier.objects[label] for label in earlier.rows if label not in earlier.ignored)
    found.explained = [
        t.label for t in tables if any(rows_of(n, t.database, t.name) for n in counts)
    ]
    if differences:
        writes = with_consequences(writes, (*earlier.objects.values(), *now.objects.values()))
    for difference in differences:
        label = difference.subject
        item = now.objects.get(label) or earlier.objects[label]
        if not (harm := unexplained(difference, item, writes)):
            # A foreign key follows its parent's new name, and the table is compared all the same.
            is_defined = covers(writes.definitions, item.database, item.name)
            found.explained += (
                [label] if is_defined or difference.change != Change.DEFINITION else []
            )
        elif writes.is_unknown and not (harm.change in BROKEN and item.kind == ObjectKind.TABLE):
            found.unjudged.append(label)
        else:
            found.harm.append(harm)
    found.explained = sorted({*found.explained} - {harm.subject for harm in found.harm})
    others = {*writes.dropped, *(+writes.changed), *(+writes.removed)}
    found.only_added_to = [
        label
        for label in found.explained
        if (table := earlier.objects.get(label))
        and not covers(others, table.database, table.name)
        and not (_MOVES_ROWS.search(table.definition) or _NO_ROLLBACK.search(table.definition))
    ]
    return found


def unexplained(found: Difference, item: StoredObject, writes: Writes) -> Difference | None:
    name = item.database, item.name
    is_defined, is_written = covers(writes.definitions, *name), covers(writes.rows, *name)
    if found.change == Change.EXTRA:
        is_explained = is_defined or is_written or covers(writes.created, *name)
    elif item.kind != ObjectKind.TABLE:
        is_explained = is_defined or (is_written and found.change in (Change.ROWS, Change.COUNTER))
    elif found.change in BROKEN:
        is_explained = False
    elif covers(writes.dropped, *name):
        is_explained = True
    elif found.change == Change.ROWS:
        moves_rows = (is_written or is_defined) and _MOVES_ROWS.search(item.definition)
        is_never_undone = covers(writes.in_transaction, *name) and _NO_ROLLBACK.search(
            item.definition
        )
        return None if moves_rows or is_never_undone else _rows_past_the_writes(found, item, writes)
    elif found.change == Change.DEFINITION:
        is_explained = is_defined or covers(writes.dependents, *name)
    else:
        is_explained = found.change != Change.MISSING and (is_defined or is_written)
    return None if is_explained else found


def _rows_past_the_writes(
    found: Difference, item: StoredObject, writes: Writes
) -> Difference | None:
    """A changed row counts as one gone and one new."""
    counts = (writes.added, writes.changed, writes.removed)
    added, changed, removed = (rows_of(each, item.database, item.name) for each in counts)
    changed = min(changed, found.gone, found.new)
    gone, new = max(found.gone - changed - removed, 0), max(found.new - changed - added, 0)
    return replace(found, gone=gone, new=new) if gone or new else None
