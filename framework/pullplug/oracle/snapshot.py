"""All that one node holds for the user at one moment, and how two such snapshots differ."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pullplug.engines.contents import Cells, ObjectKind, StoredObject
from pullplug.engines.sql.words import names_in, with_bare_table
from pullplug.history.events import Difference
from pullplug.oracle.row_sets import RowSet, RowSets
from pullplug.results.harm import BROKEN, Change
from pullplug.results.model import Amount, LeftOut
from pullplug.text import MAX_DETAILS

_GONE_OR_BROKEN = (Change.MISSING, *BROKEN)
_NAME_AND_TYPE = re.compile(r"^  (`(?:[^`]|``)*`(?: [^\s,]+(?:,\d+\))?)?|.)")
_COUNTED = re.compile(r"(?m)^  `.*` (tiny|small|medium|big|)int\S*( unsigned)? .*AUTO_INCREMENT")
_INTEGER_BITS = {"tiny": 8, "small": 16, "medium": 24, "": 32, "big": 64}
_FEW_ROWS = 1000

T = TypeVar("T")


@dataclass
class Snapshot:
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

    def amount(self, without_rows_of: Collection[str] = ()) -> Amount:
        """How much of the user's own a comparison with this reading covers."""
        own = [k for k, item in self.objects.items() if not item.built_in and k not in self.ignored]
        rows = (self.rows.get(label, ()) for label in own if label not in without_rows_of)
        return Amount(sum(map(len, rows)), len(own))

    def unusable(self) -> set[str]:
        return {label for label, item in self.objects.items() if item.error}

    def left_out_against(self, later: "Snapshot") -> list[LeftOut]:
        """All that a comparison with a later reading does not cover."""
        left_out = [*self.left_out, *(one for one in later.left_out if one.what in later.ignored)]
        reason = self._why_reprinted(later)
        return [*left_out, LeftOut("definitions", reason)] if reason else left_out

    def _why_reprinted(self, later: "Snapshot") -> str:
        same = self.version == later.version
        return self.reprinted if same else "each version prints them in its own way"

    def differences(self, later: "Snapshot") -> Iterator[Difference]:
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
        self, old: StoredObject, new: StoredObject, later: "Snapshot"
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
            shared = _shared_columns(old, new, ignored) if printed_alike else None
            if rows := self.store.difference(self.rows[label], later.rows[label], ignored, shared):
                change = Change.RESULT if old.kind == ObjectKind.RESULT else Change.ROWS
                yield Difference(
                    label, change, rows.gone, rows.new, rows.gone_count, rows.new_count
                )
                return  # Rows that are lost take their counter back with them.
        is_sequence = old.kind == ObjectKind.SEQUENCE
        least = old.counter if is_sequence else self.used_values.get(label, 0) + 1
        if least is not None and new.counter is not None and new.counter < least:
            yield Difference(label, Change.COUNTER, [str(old.counter)], [str(new.counter)])
        elif not is_sequence and _is_used_up(new) and not _is_used_up(old):
            yield Difference(label, Change.COUNTER_SPENT, [str(old.counter)], [str(new.counter)])

    def is_alike(self, other: "Snapshot", label: str) -> bool:
        """Whether an object is the same in both, or in neither. It is quick, and skips counters."""
        ours, theirs = self.objects.get(label), other.objects.get(label)
        if not (ours and theirs):
            return ours is theirs
        rows = [
            (len(s.rows[label]), s.rows[label].checksum) for s in (self, other) if label in s.rows
        ]
        is_same_shape = (_meaning(ours), bool(ours.error)) == (_meaning(theirs), bool(theirs.error))
        return is_same_shape and len(set(rows)) <= 1

    def unlike(self, other: "Snapshot") -> list[str]:
        labels = (self.objects.keys() | other.objects.keys()) - self.ignored - other.ignored
        return [label for label in labels if not self.is_alike(other, label)]

    def with_objects_of(self, other: "Snapshot", labels: Collection[str]) -> "Snapshot":
        """A copy in which these objects are as in the other, or absent if they are there."""

        def merged(ours: dict[str, T], theirs: dict[str, T]) -> dict[str, T]:
            kept = {label: value for label, value in ours.items() if label not in labels}
            return kept | {label: theirs[label] for label in labels if label in theirs}

        return replace(
            self,
            objects=merged(self.objects, other.objects),
            rows=merged(self.rows, other.rows),
            used_values=merged(self.used_values, other.used_values),
            ignored=self.ignored | (other.ignored & set(labels)),
            left_out=[*self.left_out, *(one for one in other.left_out if one.what in labels)],
        )


def stored_columns(item: StoredObject) -> list[str]:
    """The line of each column whose values are compared, in their order."""
    return [line for line in re.findall(r"(?m)^  `.*", item.definition) if "VIRTUAL" not in line]


def _shared_columns(
    old: StoredObject, new: StoredObject, ignored: Collection[int]
) -> tuple[list[int], list[int]] | None:
    """If their columns differ, the places in each of those that have the same name and type."""
    ours, theirs = ([_NAME_AND_TYPE.split(c)[1] for c in stored_columns(i)] for i in (old, new))
    if ours == theirs:
        return None
    both = [column for n, column in enumerate(ours) if column in theirs and n not in ignored]
    return list(map(ours.index, both)), list(map(theirs.index, both))


def _is_used_up(table: StoredObject) -> bool:
    """Whether its AUTO_INCREMENT counter leaves room for next to no more rows."""
    if not (table.counter and (column := _COUNTED.search(table.definition))):
        return False
    highest = 2 ** (_INTEGER_BITS[column[1]] - (not column[2])) - 1
    return bool(highest - table.counter < min(_FEW_ROWS, highest // 100))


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
    failing = {
        found.subject: found.change for found in differences if found.change in _GONE_OR_BROKEN
    }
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
