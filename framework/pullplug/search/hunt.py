"""Sweeps one action after another until its time is up, and follows up each new cause."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

from pullplug.errors import OutOfTime, PullplugError, Unavailable, WouldNotStart
from pullplug.results.model import LeftOut, Result, Verdict
from pullplug.results.run import Sweep
from pullplug.search.action import Action
from pullplug.search.corpus import Corpus
from pullplug.search.follow_up import Case, followed_up, recorded
from pullplug.search.groups import Group
from pullplug.search.hunt_log import FORMAT, HuntLog, Swept
from pullplug.search.report import Passes, SweepReport
from pullplug.search.shapes import shape_of
from pullplug.search.states.material import Material
from pullplug.search.states.points import SeenPoint
from pullplug.search.states.record import Record
from pullplug.search.states.recording import Stopped
from pullplug.search.states.sweeper import Reach, Sweeper
from pullplug.search.sweep import Shard, SweepRun
from pullplug.text import counted

_POINTS_OF_A_KIND = 3
_MOST_REPEATS = 2
_NOT_A_CHANGE = "their statements change nothing"
_THINNED = f"of a statement's like calls, {_POINTS_OF_A_KIND} are taken"
_REPEATED = "a statement like theirs has been swept already"


@dataclass(frozen=True)
class Found:
    group: Group
    case: Case
    result: Result
    seconds: float


class Hunt:
    def __init__(
        self, sweeper: Sweeper, report: SweepReport, reach: Reach, log: HuntLog, shard: Shard
    ) -> None:
        self.skip_repeats, self.live_runs = False, 0
        self.on_progress: Callable[[str, int, int], object] = lambda name, done, total: None
        self._sweeper, self._report, self._reach = sweeper, report, reach
        self._log, self._shard, self._earlier = log, shard, set(log.tests)
        self._passes, self._sweeps = Passes(), list[Sweep]()
        self._pruned: Counter[str] = Counter()
        self._reported = {cause for cause in log.causes if cause.startswith(Verdict.FAIL)}
        red = tuple(verdict for verdict in Verdict if verdict.red)
        self._red_earlier = sorted(cause for cause in log.causes if cause.startswith(red))
        self._began, self._is_complete = time.monotonic(), False
        self._cut_off: list[Swept] = []

    def run(self, corpus: Corpus | None, shrink_seconds: float) -> Iterator[Found]:
        """Time that goes into following up a failure does not count against the budget."""
        finished = False
        try:
            with contextlib.suppress(OutOfTime):
                for action in self._actions(corpus):
                    self._sweeper.options.deadlines.check()
                    yield from self._sweep(action, shrink_seconds)
                self._is_complete = not self._cut_off
            finished = True
        except GeneratorExit:
            finished = True
            raise
        finally:
            if self._red_earlier and self._log.path:
                self._report.add_earlier_failures("explore", self._red_earlier, self._log.path)
            was_done = any(test.states for test in self._log.tests.values())
            if self._is_complete and was_done and self._earlier == set(self._log.tests):
                self._report.add_nothing_left("explore")
            self._report.finish("explore", self._passes, self._summary(corpus), finished)

    def account(self, corpus: Corpus | None) -> list[str]:
        tests, causes = self._log.tests.values(), self._log.causes
        so_far = " in all, with earlier searches" if self._earlier else ""
        lines = [
            f"{counted(len(tests), 'test' if corpus else 'trial')}, "
            f"{counted(sum(test.statements for test in tests), 'statement')} and "
            f"{counted(sum(test.states for test in tests), 'crash state')}{so_far}, in "
            f"{sum(test.seconds for test in tests):,.0f} s."
        ]
        lines += [
            f"  {counted(count, 'state')}: {cause}" for cause, count in sorted(causes.items())
        ]
        lines += [
            f"  Left out {each.what}: {each.reason}." for each in self._summary(corpus).pruned
        ]
        troubles = [
            test.trouble for test in tests if test.trouble and test.name not in self._earlier
        ]
        lines += [f"  Not swept to its end: {trouble}" for trouble in troubles]
        lines += [
            f"  Not counted: {test.name}, which was cut off after {counted(test.states, 'state')}. "
            "The next search begins it again, so give that the --minutes to finish it."
            for test in (self._cut_off if corpus else ())
        ]
        if corpus and tests:
            done = "Every test has had its turn" if self._is_complete else "It can go on from here"
            lines.append(f"{done}; {self._log.path} has what was swept.")
        return lines

    def _actions(self, corpus: Corpus | None) -> Iterator[Action]:
        if corpus is None:
            # Hypothesis is slow to import, and only this needs it.
            from pullplug.search.trial import trials

            options, sql = self._sweeper.options, "sql" in self._sweeper.target.engine.capabilities
            for number, trial in enumerate(trials(sql, False, options.seed), 1):
                if self._shard.has(name := f"trial {number}"):
                    yield trial.action(name)
        for name in corpus.names if corpus else ():
            assert corpus
            is_due = self._shard.has(name) and name not in self._log.tests
            if is_due and (action := corpus.action(name)):
                yield action

    def _sweep(self, action: Action, shrink_seconds: float) -> Iterator[Found]:
        began, shapes = time.monotonic(), list[str]()
        self.on_progress(action.name, 0, 0)
        with contextlib.ExitStack() as undo:
            try:
                material = undo.enter_context(recorded(self._sweeper, action))
            except OutOfTime:
                self._cut_off.append(Swept(FORMAT, action.name))
                raise
            except (Unavailable, WouldNotStart):
                raise
            except PullplugError as error:
                if isinstance(error, Stopped) and error.crash_log:
                    self._report.add_crash(action.name, str(error), error.crash_log)
                return self._log.add(Swept(FORMAT, action.name, trouble=f"{action.name}: {error}"))
            if crash_log := material.record.crash_log:
                self._report.add_crash(action.name, material.record.cut_short, crash_log)
            reach = replace(self._reach, why_not=self._choice(material.record, shapes))
            run = SweepRun(self._sweeper, self._report, reach, self.live_runs)
            run.passes, run.keeps_time = self._passes, False
            for _ in run.states(action, material):
                self.on_progress(action.name, run.progress.recovered, len(run.progress.queued))
            self._sweeps.append(summary := run.progress.summary())
            self._pruned.update(run.progress.pruned)
            groups = {_named(group): group for group in run.groups.worst_first()}
            swept = Swept(
                *(FORMAT, action.name, len(material.record.statements), summary.recovered),
                seconds=round(time.monotonic() - began, 1),
                shapes=shapes,
                causes={name: group.count for name, group in groups.items()},
                trouble=material.record.cut_short,
            )
            is_whole = run.progress.points and summary.recovered == summary.states
            try:
                for name, group in groups.items():
                    if name not in self._reported:
                        self._reported.add(name)
                        yield self._follow_up(action, material, group, shrink_seconds)
            finally:
                # The next search sweeps it again if it was cut off, or has a cause yet to report.
                if (is_whole and self._reported >= groups.keys()) or not self._log.path:
                    self._log.add(swept)
                else:
                    self._cut_off.append(swept)

    def _follow_up(self, action: Action, material: Material, group: Group, seconds: float) -> Found:
        budget, case = self._sweeper.options.deadlines.budget, Case(action, material, group.example)
        assert budget
        after, runs = time.monotonic() - self._began, self.live_runs
        runs = runs if group.example.result.verdict == Verdict.FAIL else 0
        with (
            budget.apart(seconds),
            followed_up(self._sweeper, case, group, self._reach, runs) as small,
        ):
            return Found(group, small, self._report.add(group, small), after)

    def _choice(self, record: Record, new_shapes: list[str]) -> Callable[[SeenPoint], str]:
        """All kinds of point in a new kind of statement; in others, one inside it and its end."""
        stages = [record.start, *(each.after for each in record.statements)]
        times_seen: list[int | None] = []
        for before, sent in zip(stages, record.statements, strict=False):
            shape = shape_of(before, sent)
            seen = self._log.shapes[shape] + new_shapes.count(shape) if shape else None
            times_seen.append(seen)
            new_shapes += [shape] if seen is not None and seen <= _MOST_REPEATS else []
        roll = Random(self._sweeper.options.seed)
        chosen: dict[int, SeenPoint] = {}

        def wanted(number: int) -> bool:
            seen = times_seen[number]
            return seen is not None and not (self.skip_repeats and seen > _MOST_REPEATS)

        def why_not(point: SeenPoint) -> str:
            if not point.call or any(map(wanted, point.answered)):
                return ""
            seen = times_seen[point.statement] if point.statement >= 0 else None
            if not seen:
                return (
                    _NOT_A_CHANGE if seen is None else _THINNED * (point.rank >= _POINTS_OF_A_KIND)
                )
            inside = chosen.setdefault(point.statement, roll.choice(point.siblings))
            return "" if point is inside and wanted(point.statement) else _REPEATED

        return why_not

    def _summary(self, corpus: Corpus | None) -> Sweep:
        counts = [("point", self._pruned)]
        counts += (
            [("test", corpus.tests_left_out), ("statement", corpus.statements_left_out)]
            if corpus
            else []
        )
        pruned = [
            LeftOut(counted(n, noun), why) for noun, each in counts for why, n in each.items()
        ]
        own = [test for name, test in self._log.tests.items() if name not in self._earlier]
        own += self._cut_off
        return Sweep(
            sum(each.points for each in self._sweeps),
            sum(each.covered for each in self._sweeps),
            sum(each.states for each in self._sweeps),
            sum(each.recovered for each in self._sweeps),
            round(sum(each.seconds for each in self._sweeps), 3),
            pruned=pruned,
            tests=len(own),
            statements=sum(test.statements for test in own),
            depth=self._reach.depth,
        )


def _named(group: Group) -> str:
    verdict = group.example.result.verdict
    return group.cause if group.cause.startswith(verdict) else f"{verdict}: {group.cause}"
