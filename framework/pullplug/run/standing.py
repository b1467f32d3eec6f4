"""Where each recovered object stands: as before a statement, as after it, or neither."""

from collections.abc import Iterable
from dataclasses import replace

from msgspec import structs

from pullplug.engines.contents import ObjectKind
from pullplug.engines.sql.words import names_in
from pullplug.history.events import Catalog, Change, Difference
from pullplug.run.data_reading import DataReading, consequences


class Standing:
    """Its lists are of labels. If no statement was under way, `before` and `after` are the same."""

    def __init__(
        self,
        before: DataReading,
        after: DataReading,
        now: DataReading,
        damaged: dict[str, list[Difference]],
        subject: str,
    ) -> None:
        """`subject` is the table of an interrupted DDL statement, which may only rebuild it."""
        _relabel_broken_views(before, now, damaged)
        self.before, self.after, self.now, self._damaged = before, after, now, damaged
        self.objects = before.objects | after.objects | now.objects
        changed = [] if before is after else list(by_subject(before.differences(after)))
        from_before = by_subject(before.differences(now)) | damaged
        from_after = by_subject(after.differences(now)) | damaged if changed else from_before
        self.changed, self.from_before, self.from_after = changed, from_before, from_after
        tables = [item for item in before.objects.values() if item.kind == ObjectKind.TABLE]
        named = [t.label for t in tables if t.name == subject and t.label not in before.ignored]
        self.own = changed or named[: len(named) == 1]
        """What the statement changes, or else rebuilds."""
        self.applied = [name for name in changed if name in from_before and name not in from_after]
        self.absent = [name for name in changed if name in from_after and name not in from_before]
        self.strange = [name for name in self.own if name in from_before and name in from_after]
        others = [name for name in from_before if name not in self.own]
        wrong = (found for name in (*self.strange, *others) for found in from_before[name])
        following = consequences(wrong, now.objects | after.objects | before.objects)
        self.harmed = [name for name in others if name not in following]
        """What differs, though the statement leaves it alone."""

    def excuse_parts(self, program: str) -> list[str]:
        """A statement that commits more than once may leave its own objects in any sound state.

        If it runs a `program`, those are also what that may make or change only for a while.
        """
        passing = [name for name in self.harmed if program and self._may_touch(program, name)]
        self.strange = [name for name in self.strange if not self._is_sound(name)]
        excused = [name for name in passing if self._is_sound(name)]
        self.harmed = [name for name in self.harmed if name not in excused]
        return [*self.changed, *excused]

    def nearer(self, label: str) -> list[Difference]:
        """The differences from the reading that the object is more like."""
        sides = (self.from_before[label], self.from_after[label])
        return min(sides, key=lambda found: sum(each.gone + each.new for each in found))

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
        for name in self.strange:
            found[name] = _strangeness(name, self.now, self.from_after[name][0])
        old, new = (
            {name: _brief(name, reading) for name in self.changed if name in reading.objects}
            for reading in (before, after)
        )
        return old, new, found

    def _may_touch(self, program: str, label: str) -> bool:
        if label not in self.before.objects:
            return True
        # It may come to a table through a routine, a trigger, a view or a foreign key.
        others = (item.definition for name, item in self.before.objects.items() if name != label)
        reachable = names_in(" ".join([program, *others]))
        item = self.before.objects[label]
        return item.name in reachable or " REFERENCES " in item.definition

    def _is_sound(self, label: str) -> bool:
        item = self.now.objects.get(label)
        is_unusable = item and item.error and item.kind != ObjectKind.VIEW
        return not is_unusable and label not in self._damaged


def by_subject(differences: Iterable[Difference]) -> dict[str, list[Difference]]:
    grouped: dict[str, list[Difference]] = {}
    for found in differences:
        grouped.setdefault(found.subject, []).append(found)
    return grouped


def _relabel_broken_views(
    before: DataReading, now: DataReading, damaged: dict[str, list[Difference]]
) -> None:
    """The server lists a view as a table once it cannot read its file."""
    for label, view in before.objects.items():
        as_table = replace(view, kind=ObjectKind.TABLE).label
        if view.kind == ObjectKind.VIEW and as_table in damaged and label not in now.objects:
            now.objects[label] = replace(now.objects.pop(as_table), kind=ObjectKind.VIEW)
            damaged[label] = [structs.replace(d, subject=label) for d in damaged.pop(as_table)]


def _brief(label: str, reading: DataReading) -> str:
    """A text for an object that changes whenever the object does."""
    item, rows = reading.objects[label], reading.rows.get(label)
    parts = [" ".join(item.definition.split())]
    parts += [] if rows is None else [f"with {len(rows)} rows, checksum {rows.checksum:x}"]
    parts += [f"next value {item.counter}"] if item.counter else []
    return " ".join([*parts, *([f"unreadable: {item.error}"] if item.error else [])])


def _strangeness(label: str, now: DataReading, difference: Difference) -> str:
    if label not in now.objects:
        return "missing"
    old, new = ([x.rstrip(",") for x in side] for side in (difference.before, difference.after))
    lines = [f"has {line}" for line in new if line not in old]
    lines += [f"lacks {line}" for line in old if line not in new]
    if difference.change in (Change.UNUSABLE, Change.FAILS_CHECK):
        lines = difference.after
    return f"{difference.change.replace('_', ' ')}: {'; '.join(lines) or _brief(label, now)}"
