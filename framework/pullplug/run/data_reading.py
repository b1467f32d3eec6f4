"""One reading of the user's data on one node, and how two readings differ."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from pullplug.engines.contents import Cells, ObjectKind, StoredObject
from pullplug.engines.sql.words import names_in, with_bare_table
from pullplug.history.events import Change, Difference
from pullplug.results.model import Amount, LeftOut
from pullplug.run.row_sets import RowSet, RowSets
from pullplug.text import MAX_DETAILS

_BROKEN = (Change.MISSING, Change.UNUSABLE, Change.FAILS_CHECK)


@dataclass
class DataReading:
    store: RowSets
    version: str = ""
    objects: dict[str, StoredObject] = field(default_factory=dict)
    """By label."""
    rows: dict[str, RowSet] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    """Objects that may be anything, or absent, in a later reading."""
    ignored_columns: dict[str, Collection[int]] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    used_values: dict[str, int] = field(default_factory=dict)
    """For tables with AUTO_INCREMENT, the highest value that must not be given out again."""
    reprinted: str = ""
    """Why a later reading of the same version may print the definitions in another way."""

    def add_result(self, line: int, rows: Iterable[Cells]) -> None:
        item = StoredObject(ObjectKind.RESULT, "", f"line {line}", has_rows=True)
        self.objects[item.label], self.rows[item.label] = item, self.store.store(rows)

    def leave_out(self, label: str, reason: str) -> None:
        self.ignored.add(label)
        self.left_out.append(LeftOut(label, reason))

    def leave_out_rows(self, label: str, reason: str) -> None:
        if self.rows.pop(label, None) is not None:
            self.left_out.append(LeftOut(f"the rows of {label}", reason))

    def leave_out_server_objects(self, but: Collection[ObjectKind], reason: str) -> None:
        """Leave out what belongs to no database, except for these kinds."""
        for label, item in self.objects.items():
            if not item.database and item.kind not in but and label not in self.ignored:
                self.ignored.add(label) if item.built_in else self.leave_out(label, reason)

    def amount(self) -> Amount:
        """How much of the user's own a comparison with this reading covers."""
        own = [k for k, item in self.objects.items() if not item.built_in and k not in self.ignored]
        return Amount(sum(len(self.rows.get(label, ())) for label in own), len(own))

    def unusable(self) -> set[str]:
        return {label for label, item in self.objects.items() if item.error}

    def left_out_against(self, later: "DataReading") -> list[LeftOut]:
        """All that a comparison with a later reading does not cover."""
        left_out = [*self.left_out, *(one for one in later.left_out if one.what in later.ignored)]
        reason = self._why_reprinted(later)
        return [*left_out, LeftOut("definitions", reason)] if reason else left_out

    def _why_reprinted(self, later: "DataReading") -> str:
        same = self.version == later.version
        return self.reprinted if same else "each version prints them in its own way"

    def differences(self, later: "DataReading") -> Iterator[Difference]:
        for label in dict.fromkeys([*self.objects, *later.objects]):
            old, new = self.objects.get(label), later.objects.get(label)
            if label in self.ignored or label in later.ignored:
                continue
            if self.version != later.version and (item := old or new) and item.built_in:
                continue
            if old and new:
                yield from self._changes(old, new, later)
            elif old:
                yield Difference(label, Change.MISSING, gone=len(self.rows.get(label, ())))
            else:
                yield Difference(label, Change.EXTRA)

    def _changes(
        self, old: StoredObject, new: StoredObject, later: "DataReading"
    ) -> Iterator[Difference]:
        label = old.label
        if new.error and not old.error:
            yield Difference(label, Change.UNUSABLE, after=[new.error])
            return
        # A view that has begun to work is printed in another way.
        printed_alike = not self._why_reprinted(later) and bool(old.error) == bool(new.error)
        if printed_alike and _meaning(old) != _meaning(new):
            before, after = old.definition.splitlines(), new.definition.splitlines()
            yield Difference(label, Change.DEFINITION, _only(before, after), _only(after, before))
        if label in self.rows and label in later.rows:
            ignored = self.ignored_columns.get(label, ())
            if rows := self.store.difference(self.rows[label], later.rows[label], ignored):
                change = Change.RESULT if old.kind == ObjectKind.RESULT else Change.ROWS
                yield Difference(
                    label, change, rows.gone, rows.new, rows.gone_count, rows.new_count
                )
                return  # Rows that are lost take their counter back with them.
        is_sequence = old.kind == ObjectKind.SEQUENCE
        least = old.counter if is_sequence else self.used_values.get(label, 0) + 1
        if least is not None and new.counter is not None and new.counter < least:
            yield Difference(label, Change.COUNTER, [str(old.counter)], [str(new.counter)])


def _meaning(item: StoredObject) -> str:
    return with_bare_table(item.definition) if item.kind == ObjectKind.TRIGGER else item.definition


def _only(lines: list[str], others: list[str]) -> list[str]:
    """The lines that the other side lacks, or all of them if only their order differs."""
    lacking = set(lines) - set(others) if set(lines) != set(others) else set(lines)
    return [line.strip()[:300] for line in lines if line in lacking][: MAX_DETAILS // 2]


def consequences(
    differences: Iterable[Difference], objects: Mapping[str, StoredObject]
) -> set[str]:
    """The views and triggers that fail only because a table which they name is broken or gone."""
    failing = {found.subject: found.change for found in differences if found.change in _BROKEN}
    broken = {objects[label].name for label in failing if objects[label].kind == ObjectKind.TABLE}
    candidates = {
        label: names_in(objects[label].definition)
        for label, change in failing.items()
        if objects[label].kind == ObjectKind.TRIGGER
        or (objects[label].kind, change) == (ObjectKind.VIEW, Change.UNUSABLE)
    }
    found: set[str] = set()
    while more := {label for label, names in candidates.items() if names & broken} - found:
        found |= more
        broken |= {objects[label].name for label in more}
    return found
