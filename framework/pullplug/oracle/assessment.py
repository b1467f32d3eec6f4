"""Finds the step of an uncrashed run that a recovered server is nearest to, and how it differs."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

from pullplug.engines.contents import ObjectKind
from pullplug.engines.sql.words import defined_table, names_in
from pullplug.engines.statements import Effect, effect_of, text_of
from pullplug.history.events import Difference
from pullplug.oracle.comparison import Comparison, size_of
from pullplug.oracle.row_sets import RowSet
from pullplug.oracle.snapshot import Snapshot, consequences
from pullplug.oracle.stages import Promise, Sent, Stage
from pullplug.results.harm import BROKEN, Change, Harm
from pullplug.text import listed, shortened

# Of steps that a quick look cannot tell apart, this many are compared in full.
_MOST_STEPS = 20


@dataclass
class Assessment:
    """A server that has no harm has nothing in `comparison.mixed` or `.harmed`, and no surplus."""

    step: Sent | None
    """The statement, or the part of it, that the crash came inside or after."""
    comparison: Comparison
    surplus: int = 0
    """How many more transactions the binlog has than the data that survived; it may be negative."""
    unjudged: list[str] = field(default_factory=list)
    """The objects that may be harmed, or be in a state that the statement passes through."""

    @property
    def is_ddl(self) -> bool:
        if self.step is None:
            return False
        # DDL whose parts are not known may be left in part, but what it breaks is its own.
        breaks = self.comparison.mixed and effect_of(self.step.command) == Effect.SCHEMA
        return bool(self.step.effect == Effect.SCHEMA or breaks)

    @property
    def differences(self) -> list[Difference]:
        """All that is harmed, other than what a DDL statement has done to its own objects."""
        comparison = self.comparison
        found = [each for label in comparison.harmed for each in comparison.from_before[label]]
        return found if self.is_ddl else [*found, *self.own_differences]

    @property
    def own_differences(self) -> list[Difference]:
        return [each for label in self.comparison.mixed for each in self.comparison.nearer(label)]

    @property
    def own_harms(self) -> list[Harm]:
        """A trigger or a view that fails only because its table does is no further harm."""
        following = consequences(self.own_differences, self.comparison.objects)
        return [each.harm for each in self.own_differences if each.subject not in following]

    @property
    def doubt(self) -> str:
        if not (self.unjudged and self.step):
            return ""
        return (
            f"After a crash inside `{shortened(text_of(self.step.command))}`, "
            f"{listed(self.unjudged)} could not be judged. The statement can commit more than "
            "once, and the binlog does not show the states that it passes through."
        )

    def distance(self) -> tuple[object, ...]:
        comparison, wrong = self.comparison, [*self.differences, *self.own_differences]
        is_half = bool(comparison.applied and comparison.absent)
        return (
            len(comparison.harmed),
            len(comparison.mixed),
            is_half,
            size_of(wrong),
            abs(self.surplus),
        )


def assess(
    promise: Promise, now: Snapshot, damaged: dict[str, list[Difference]], logged: int | None
) -> Assessment:
    """The promise's stages must have been read.

    `damaged` is what the server's own check objects to, and `logged` how many of the user's
    transactions the recovered binlog has.
    """
    (before, after), latest = promise.stages, promise.latest
    if not (latest and promise.interrupted):
        last = latest.parts[-1] if latest and latest.parts else latest
        return _of_step(before, last, after, False, now, damaged, logged)
    if not latest.parts:
        found = _of_step(before, latest, after, True, now, damaged, logged)
        if latest.effect == Effect.SEVERAL:
            _set_aside_parts(found, latest)
        return found
    assert before.reading and after.reading
    now = replace(now, ignored=now.ignored | before.reading.ignored | after.reading.ignored)
    stages = [before, *(part.after for part in latest.parts)]
    far = [_quick_distance(stage, now, logged) for stage in stages]
    nearest_first = sorted(range(len(latest.parts)), key=lambda n: sorted(far[n : n + 2]))
    steps = list(zip(pairwise(stages), latest.parts, strict=True))
    is_exact = not (min(far)[0] or damaged)
    return min(
        (
            _of_step(first, part, second, True, now, damaged, logged)
            for (first, second), part in (
                steps[n] for n in nearest_first[: 2 if is_exact else _MOST_STEPS]
            )
        ),
        key=Assessment.distance,
    )


def _quick_distance(stage: Stage, now: Snapshot, logged: int | None) -> tuple[int, int]:
    assert stage.reading
    off = 0 if logged is None or stage.logged is None else abs(logged - stage.logged)
    return len(stage.reading.unlike(now)), off


def _of_step(
    before: Stage,
    step: Sent | None,
    after: Stage,
    interrupted: bool,
    now: Snapshot,
    damaged: dict[str, list[Difference]],
    logged: int | None,
) -> Assessment:
    assert before.reading and after.reading
    text = text_of(step.command) if step else ""
    rebuilds = step and interrupted and Effect.SCHEMA in (step.effect, effect_of(step.command))
    subject = defined_table(text) if rebuilds else ""
    comparison = Comparison(before.reading, after.reading, now, damaged, subject)
    found = Assessment(step, comparison)
    if step is None or logged is None or before.logged is None or after.logged is None:
        return found
    allowed = [before.logged, after.logged]
    is_whole = not comparison.mixed and bool(comparison.applied) != bool(comparison.absent)
    # What became of a table that is left out may be all that the binlog has, or lacks.
    if is_whole and step.effect != Effect.SEVERAL and not comparison.unsafe_tables(text):
        allowed = [after.logged] if comparison.applied else [before.logged]
    found.surplus = logged - min(max(logged, min(allowed)), max(allowed))
    return found


def _set_aside_parts(found: Assessment, latest: Sent) -> None:
    """A statement whose commits are not known may have left a sound object in any state."""
    comparison = found.comparison
    for label in [*comparison.mixed, *comparison.harmed]:
        if any(each.change in BROKEN for each in comparison.from_before[label]):
            item = comparison.now.objects.get(label)
            if not item or item.kind != ObjectKind.VIEW:
                continue
        if isinstance(latest.command, str):
            is_harm = label in comparison.harmed and not _may_touch(
                latest.command, label, comparison
            )
            is_doubtful = not is_harm
        else:
            is_harm, is_doubtful = _judge_documents(label, comparison)
        if not is_harm:
            (comparison.mixed if label in comparison.mixed else comparison.harmed).remove(label)
        if is_doubtful and not is_harm:
            found.unjudged.append(label)


def _judge_documents(label: str, comparison: Comparison) -> tuple[bool, bool]:
    """Whether a collection is harmed, and whether that is in doubt.

    MongoDB writes one document at a time, so each is as before its command or as after it.
    """
    before, after, now = comparison.before, comparison.after, comparison.now
    sides = (comparison.from_before[label], comparison.from_after[label])
    is_defined_alike = any(all(each.change == Change.ROWS for each in side) for side in sides)
    if label not in comparison.mixed or not is_defined_alike or label not in now.rows:
        return True, False
    first, last = (side.rows.get(label, RowSet()) for side in (before, after))
    gone, new = now.store.outside_both(first, last, now.rows[label])
    # A batch can change one document twice, and never leaves it out in between.
    return bool(gone), bool(new)


def _may_touch(program: str, label: str, comparison: Comparison) -> bool:
    objects = comparison.before.objects
    if label not in objects:
        return True
    # It may come to a table through a routine, a trigger, a view or a foreign key.
    others = (item.definition for name, item in objects.items() if name != label)
    reachable = names_in(" ".join([program, *others]))
    is_dynamic = "EXECUTE" in map(str.upper, reachable)
    return (
        is_dynamic
        or objects[label].name in reachable
        or " REFERENCES " in objects[label].definition
    )
