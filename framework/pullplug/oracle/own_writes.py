"""Tells harm from what a scenario's own writes have done since a reading was taken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from pullplug.engines.contents import HARNESS_DATABASE, ObjectKind, StoredObject
from pullplug.engines.sql.written import with_consequences
from pullplug.engines.writes import ANY, Writes, covers, rows_of
from pullplug.history.events import Difference
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.harm import BROKEN, Change

# In such a table, a write keeps the old row as history, or splits it in up to three.
_KEEPS_HISTORY = re.compile(r"SYSTEM VERSIONING|PERIOD FOR")
_MOST_ROWS_OF_A_WRITE = 3
# In such a collection, a write can remove or repack any number of other documents.
_MOVES_ROWS = re.compile(r"capped|expireAfterSeconds|timeseries")
_CYCLES = re.compile(r"\bcycle\b", re.I)
_NO_ROLLBACK = re.compile(r"^\) ENGINE=(?!InnoDB|ROCKSDB)", re.M)
_TABLES = (ObjectKind.TABLE, ObjectKind.VIEW, ObjectKind.SEQUENCE)
_NOT_READ_IN_SQL = (ANY, HARNESS_DATABASE, "sys", "performance_schema")
_NOT_READ_IN_MONGO = (ANY, HARNESS_DATABASE, "admin", "config", "local")


@dataclass
class Sorted:
    harm: list[Difference] = field(default_factory=list)
    explained: list[str] = field(default_factory=list)
    """The objects that the scenario has written to, or that differ only through that."""
    only_added_to: list[str] = field(default_factory=list)
    """Of those, the tables whose earlier rows must all be there still."""
    unjudged: list[str] = field(default_factory=list)
    """Those whose state may be harm, or the work of a write that cannot be followed."""


def sort_differences(earlier: Snapshot, now: Snapshot, writes: Writes, own: Writes) -> Sorted:
    """`writes` went to any node that may share its data with this one, and `own` to this one."""
    differences, found = list(earlier.differences(now)), Sorted()
    # A write that was lost leaves no difference.
    counts = (writes.added, writes.changed, writes.removed)
    tables = (earlier.objects[label] for label in earlier.rows if label not in earlier.ignored)
    found.explained = [
        t.label for t in tables if any(rows_of(n, t.database, t.name) for n in counts)
    ]
    if differences or own.acknowledged:
        writes = with_consequences(writes, (*earlier.objects.values(), *now.objects.values()))
    for difference in differences:
        label = difference.subject
        item = now.objects.get(label) or earlier.objects[label]
        harm = unexplained(difference, item, writes)
        if difference.gone and _may_have_moved(item, writes, is_explained=not harm):
            found.unjudged.append(label)
        elif not harm:
            # A foreign key follows its parent's new name, and the table is compared all the same.
            is_defined = covers(writes.definitions, item.database, item.name)
            found.explained += (
                [label] if is_defined or difference.change != Change.DEFINITION else []
            )
        elif writes.is_unknown and not (harm.change in BROKEN and item.kind == ObjectKind.TABLE):
            found.unjudged.append(label)
        else:
            found.harm.append(harm)
    settled = {*found.unjudged, *(harm.subject for harm in found.harm)}
    for label in earlier.rows.keys() & now.rows.keys() - settled - earlier.ignored - now.ignored:
        _require_acknowledged(earlier, now, label, writes, own, found)
    found.explained = sorted({*found.explained} - {harm.subject for harm in found.harm})
    others = {*writes.dropped, *(+writes.changed), *(+writes.removed)}
    found.only_added_to = [
        label
        for label in found.explained
        if (table := earlier.objects.get(label))
        and not covers(others, table.database, table.name)
        and _is_plain(table)
    ]
    return found


def filled_since(
    earlier: Snapshot, now: Snapshot, own: Writes, is_sql: bool
) -> Iterator[StoredObject]:
    """The tables that are newer than a reading and have acknowledged inserts, even if gone."""
    old, new = (
        {(i.database.lower(), i.name.lower()): i for i in s.objects.values() if i.kind in _TABLES}
        for s in (earlier, now)
    )
    not_read = _NOT_READ_IN_SQL if is_sql else _NOT_READ_IN_MONGO
    for way, name in +own.acknowledged:
        if way == "added" and name not in old and name[0] not in not_read:
            yield new.get(name) or StoredObject(ObjectKind.TABLE, *name)


def losses_in_new_tables(
    tables: list[StoredObject], now: Snapshot, writes: Writes, own: Writes
) -> Iterator[Difference]:
    writes = with_consequences(writes, tuple(now.objects.values())) if tables else writes
    for table in tables:
        name, label = (table.database.lower(), table.name.lower()), table.label
        least = own.acknowledged["added", name] - rows_of(writes.removed, *name)
        if writes.is_unknown or covers(writes.dropped, *name) or not _is_plain(table):
            continue
        if label not in now.objects:
            yield Difference(label, Change.MISSING, gone=max(least, 0))
        elif label in now.rows and label not in now.ignored and len(now.rows[label]) < least:
            yield Difference(label, Change.ROWS, gone=least - len(now.rows[label]))


def unexplained(found: Difference, item: StoredObject, writes: Writes) -> Difference | None:
    name = item.database, item.name
    is_defined, is_written = covers(writes.definitions, *name), covers(writes.rows, *name)
    if found.change == Change.EXTRA:
        is_explained = is_defined or is_written or covers(writes.created, *name)
    elif item.kind != ObjectKind.TABLE:
        may_go_back = _CYCLES.search(item.definition) or rows_of(writes.added, *name)
        is_its_use = found.change == Change.ROWS or (found.change == Change.COUNTER and may_go_back)
        is_explained = is_defined or (is_written and bool(is_its_use))
    elif found.change in BROKEN:
        is_explained = False
    elif covers(writes.dropped, *name):
        is_explained = True
    elif found.change == Change.ROWS:
        return _rows_past_the_writes(found, item, writes)
    elif found.change == Change.DEFINITION:
        is_explained = is_defined or covers(writes.dependents, *name)
    elif found.change == Change.COUNTER_SPENT:
        is_explained = is_defined or bool(rows_of(writes.added + writes.changed, *name))
    else:
        is_explained = found.change == Change.COUNTER and is_defined
    return None if is_explained else found


def _rows_past_the_writes(
    found: Difference, item: StoredObject, writes: Writes
) -> Difference | None:
    """A changed row counts as one gone and one new."""
    name, counts = (item.database, item.name), (writes.added, writes.changed, writes.removed)
    kept = rows_of(writes.in_transaction, *name) if _NO_ROLLBACK.search(item.definition) else 0
    added, changed, removed = (
        rows_of(each, *name) + (kept if covers(set(each), *name) else 0) for each in counts
    )
    if _KEEPS_HISTORY.search(item.definition):
        added, removed = added + _MOST_ROWS_OF_A_WRITE * (changed + removed), removed + changed
    changed = min(changed, found.gone, found.new)
    gone, new = max(found.gone - changed - removed, 0), max(found.new - changed - added, 0)
    return replace(found, gone=gone, new=new) if gone or new else None


def _may_have_moved(item: StoredObject, writes: Writes, is_explained: bool) -> bool:
    name = item.database, item.name
    is_repacked = _MOVES_ROWS.search(item.definition) and covers(writes.rows, *name)
    return bool((is_repacked and not is_explained) or covers(writes.renamed, *name))


def _is_plain(table: StoredObject) -> bool:
    kinds = (_KEEPS_HISTORY, _MOVES_ROWS, _NO_ROLLBACK)
    return not any(kind.search(table.definition) for kind in kinds)


def _require_acknowledged(
    earlier: Snapshot, now: Snapshot, label: str, writes: Writes, own: Writes, found: Sorted
) -> None:
    """The count of a table's rows shows a lost INSERT or DELETE, though not which one."""
    table = earlier.objects[label]
    name = table.database.lower(), table.name.lower()
    if writes.is_unknown or not _is_plain(table) or covers(writes.dropped | writes.created, *name):
        return
    added, removed = rows_of(writes.added, *name), rows_of(writes.removed, *name)
    growth = len(now.rows[label]) - len(earlier.rows[label])
    lacking = own.acknowledged["added", name] - removed - growth
    surplus = growth - added + own.acknowledged["removed", name]
    if lacking > 0 or surplus > 0:
        found.harm.append(Difference(label, Change.ROWS, gone=max(lacking, 0), new=max(surplus, 0)))
    elif own.acknowledged["changed", name] and not added and earlier.is_alike(now, label):
        found.unjudged.append(label)  # Its updates were lost, or they undid each other.
