"""One sweep from start to end: record, recover every state, and follow up what failed."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import msgspec

from pullplug.engines.statements import Effect, text_of
from pullplug.errors import PullplugError
from pullplug.reports.sweeps import OTHER_SHARDS
from pullplug.results.model import Result, Verdict
from pullplug.results.run import MigrationOutcome, Sweep
from pullplug.search.action import Action
from pullplug.search.call_map import call_map
from pullplug.search.follow_up import Case, followed_up
from pullplug.search.groups import Group, Groups
from pullplug.search.live import plan_of, run_live
from pullplug.search.migration import POINTS_OF_A_KIND
from pullplug.search.report import Passes, SweepReport
from pullplug.search.states.material import Material
from pullplug.search.states.points import SeenPoint
from pullplug.search.states.record import Record, State
from pullplug.search.states.recoverer import Judged, evidence_in
from pullplug.search.states.sweeper import Progress, Reach, Sweeper

# Once something has failed, this share of the time is kept for following it up.
_FOLLOW_UP_SHARE = 0.25
_MOST_FOLLOW_UP_SECONDS = 180
THINNED = (
    f"of each long run of like calls, {POINTS_OF_A_KIND} come first: the first, the last and some "
    "between. If none of those fails, the others get the time that is left. "
    "--all-points requires every one"
)


@dataclass(frozen=True)
class Shard:
    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        number, _, count = text.partition("/")
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
            raise PullplugError(
                f"{text!r} is not a shard. Write K/N with K from 1 to N, as in 2/4."
            )
        return cls(int(number), int(count))

    def has(self, name: str) -> bool:
        """Names decide, since each shard makes a recording of its own."""
        return zlib.crc32(name.encode()) % self.count == self.number - 1

    def __str__(self) -> str:
        return f"{self.number}/{self.count}" if self.count > 1 else ""


def choose_points(only: str, shard: Shard, most: int | None) -> Callable[[SeenPoint], str]:
    """`most` limits how many of a statement's calls of one kind on one file are points."""

    def why_not(point: SeenPoint) -> str:
        if not shard.has(f"{point.statement} {point.name}"):
            return OTHER_SHARDS
        if only not in point.name:
            return "their names lack the text of --only"
        if most and point.rank >= most and not point.answered:
            return THINNED
        return ""

    return why_not


class SweepRun:
    def __init__(self, sweeper: Sweeper, report: SweepReport, reach: Reach, live_runs: int) -> None:
        self.sweeper, self.report, self.reach, self._live_runs = sweeper, report, reach, live_runs
        self.groups, self.passes, self.progress = Groups(), Passes(), Progress()
        self.keeps_time = True
        """Whether the recoveries end early enough for a failure to be followed up."""

    def states(
        self, action: Action, material: Material, keep_time: bool = False
    ) -> Iterator[Judged]:
        """Each state's verdict as it comes. `keep_time` leaves time for work afterwards."""
        budget = self.sweeper.options.deadlines.budget
        assert budget
        reach, end = self.reach, budget.end
        reach = replace(reach, why_not=lambda point: self._why_not(point, material.record))
        kept = min(_FOLLOW_UP_SHARE * budget.left(), _MOST_FOLLOW_UP_SECONDS) * self.keeps_time
        if self.sweeper.options.real_fs:
            reach = replace(reach, live_cut=lambda state: self._cut_live(action, material, state))
        with budget.only(budget.left() - kept * keep_time):
            for judged in self.sweeper.sweep(material, reach, self.progress):
                self.groups.add(judged)
                self.passes.add(judged)
                if judged.result.verdict == Verdict.FAIL:
                    budget.end = min(budget.end, end - kept)
                yield judged

    def report_uncovered(self, action: Action, material: Material) -> None:
        if left := self.progress.required - self.progress.verdicts.keys():
            numbers = sorted({state.statement for state in left} - {-1})
            texts = [text_of(material.record.statements[number].command) for number in numbers]
            self.report.add_uncovered(action.name, len(left), texts)

    def follow_up(self, action: Action, material: Material) -> Iterator[tuple[Group, Case, Result]]:
        budget, groups = self.sweeper.options.deadlines.budget, self.groups.worst_first()
        assert budget
        for done, group in enumerate(groups):
            case = Case(action, material, group.example)
            with (
                budget.only(budget.left() / min(2, len(groups) - done)),
                followed_up(self.sweeper, case, group, self.reach, self._live_runs) as small,
            ):
                yield group, small, self.report.add(group, small)

    def summary(self, shard: Shard, outcomes: list[MigrationOutcome], statements: int) -> Sweep:
        found = self.progress.summary()
        others = self.progress.pruned[OTHER_SHARDS]
        points = [point for point in self.progress.first_points if not point.victim]
        return msgspec.structs.replace(
            found,
            shard=str(shard),
            other_shards_points=others,
            outcomes=outcomes,
            statements=statements,
            depth=self.reach.depth,
            maps=[call_map(points, self.progress.verdicts, str(shard))] if points else [],
        )

    def _why_not(self, point: SeenPoint, record: Record) -> str:
        """Where a statement can commit more than once, each sync may be a commit of its own."""
        reason = self.reach.why_not(point)
        if reason == THINNED and point.call == "sync" and point.statement >= 0:
            sent = record.statements[point.statement]
            return "" if sent.parts or sent.effect == Effect.SEVERAL else reason
        return reason

    def _cut_live(self, action: Action, material: Material, state: State) -> Judged:
        plan = plan_of(action, material.record, state, optional=True)
        with self.sweeper.scratch() as folder:
            options = replace(self.sweeper.options, brought=tuple(material.record.brought))
            result = run_live(self.sweeper.target, options, plan, folder)
            return Judged(state, result, evidence=evidence_in(folder))
