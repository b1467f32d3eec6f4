"""Where each recovered object stands: as before a statement, as after it, or neither."""

from collections.abc import Iterable
from dataclasses import replace

from msgspec import structs

from pullplug.engines.contents import ObjectKind
from pullplug.engines.sql.words import names_in
from pullplug.history.events import Catalog, Difference
from pullplug.oracle.snapshot import Snapshot, consequences
from pullplug.results.harm import BROKEN, Change


class Comparison:
    """Its lists are of labels. If no statement was under way, `before` and `after` are the same."""

    def __init__(
        self,
        before: Snapshot,
        after: Snapshot,
        now: Snapshot,
        damaged: dict[str, list[Difference]],
        subject: str,
    ) -> None:
        """`subject` is the table of an interrupted DDL statement, which may only rebuild it."""
        _relabel_broken_views(before, now, damaged)
        now = replace(now, ignored=now.ignored | before.ignored | after.ignored)
        self.before, self.after, self.now = before, after, now
        self.objects = before.objects | after.objects | now.objects
        changed = [] if before is after else list(by_subject(before.differences(after)))
        from_before = by_subject(before.differences(now)) | damaged
        from_after = by_subject(after.differences(now)) | damaged if changed else from_before
        self.changed, self.from_before, self.from_after = changed, from_before, from_after
        tables = [item for item in before.objects.values() if item.kind == ObjectKind.TABLE]
        named = [t.label for t in tables if t.name == subject and t.label not in before.ignored]
        self.own = named if not changed and len(named) == 1 else changed
        """What the statement changes, or else rebuilds."""
        self.applied = [name for name in changed if name in from_before and name not in from_after]
        self.absent = [name for name in changed if name in from_after and name not in from_before]
        self.mixed = [name for name in self.own if name in from_before and name in from_after]
        """Of those, what is neither as before it nor as after it."""
        others = [name for name in from_before if name not in self.own]
        wrong = (found for name in (*self.mixed, *others) for found in from_before[name])
        following = consequences(wrong, now.objects | after.objects | before.objects)
        self.harmed = [name for name in others if name not in following]
        """What differs, though the statement leaves it alone."""

    @property
    def is_nearer_after(self) -> bool:
        """Whether the statement has taken effect, though it may have done harm too."""
        sides = (self.from_before, self.from_after)
        old, new = (size_of(each for name in self.mixed for each in side[name]) for side in sides)
        return not self.absent and bool(self.applied or new < old)

    def nearer(self, label: str) -> list[Difference]:
        """The differences from the reading that the object is more like."""
        sides = (self.from_before[label], self.from_after[label])
        return min(sides, key=size_of)

    def unsafe_tables(self, statement: str) -> list[str]:
        """Those that it names, and that are left out since their engine is not crash-safe."""
        named = names_in(statement)
        return [
            label
            for reading in (self.before, self.after)
            for label, item in reading.objects.items()
            if item.unsafe_engine or item.unsafe_for_ddl
            if label in reading.ignored and item.name in named
        ]

    def catalogs(self) -> tuple[Catalog, Catalog, Catalog]:
        """The statement's objects as they are before it, after it, and now."""
        before, after = self.before, self.after
        like = dict.fromkeys(self.changed, before if self.absent else after)
        like |= dict.fromkeys(self.applied, after) | dict.fromkeys(self.absent, before)
        found = {name: _brief(name, each) for name, each in like.items() if name in each.objects}
        for name in self.mixed:
            found[name] = "; ".join(_in_words(name, self.now, each) for each in self.nearer(name))
        old, new = (
            {name: _brief(name, reading) for name in self.changed if name in reading.objects}
            for reading in (before, after)
        )
        return old, new, found


def size_of(differences: Iterable[Difference]) -> tuple[int, int, int]:
    """How much they amount to: objects that are gone, then rows, then lines of definitions."""
    found = list(differences)
    return (
        sum(each.change in (Change.MISSING, Change.EXTRA) for each in found),
        sum(each.gone + each.new for each in found),
        sum(len(each.before) + len(each.after) for each in found),
    )


def by_subject(differences: Iterable[Difference]) -> dict[str, list[Difference]]:
    grouped: dict[str, list[Difference]] = {}
    for found in differences:
        grouped.setdefault(found.subject, []).append(found)
    return grouped


def _relabel_broken_views(
    before: Snapshot, now: Snapshot, damaged: dict[str, list[Difference]]
) -> None:
    """The server lists a view as a table once it cannot read its file."""
    for label, view in before.objects.items():
        as_table = replace(view, kind=ObjectKind.TABLE).label
        if view.kind == ObjectKind.VIEW and as_table in damaged and label not in now.objects:
            now.objects[label] = replace(now.objects.pop(as_table), kind=ObjectKind.VIEW)
            damaged[label] = [structs.replace(d, subject=label) for d in damaged.pop(as_table)]


def _brief(label: str, reading: Snapshot) -> str:
    """A text for an object that changes whenever the object does."""
    item, rows = reading.objects[label], reading.rows.get(label)
    parts = [" ".join(item.definition.split())]
    parts += [] if rows is None else [f"with {len(rows)} rows, checksum {rows.checksum:x}"]
    parts += [f"next value {item.counter}"] if item.counter else []
    return " ".join([*parts, *([f"unreadable: {item.error}"] if item.error else [])])


def _in_words(label: str, now: Snapshot, difference: Difference) -> str:
    if label not in now.objects:
        return "missing"
    old, new = ([x.rstrip(",") for x in side] for side in (difference.before, difference.after))
    lines = [f"has {line}" for line in new if line not in old]
    lines += [f"lacks {line}" for line in old if line not in new]
    if difference.change in BROKEN:
        lines = difference.after
    return f"{difference.change.replace('_', ' ')}: {'; '.join(lines) or _brief(label, now)}"
