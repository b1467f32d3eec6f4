"""What is done with each cause of failure: it is shrunk, tried live, and kept with its record."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pullplug.cases.plans.plan import Plan
from pullplug.errors import OutOfTime, PullplugError
from pullplug.results.model import Result, Verdict, lead_finding
from pullplug.search.action import Action
from pullplug.search.groups import Group, cause_of, plainness
from pullplug.search.live import plan_of, run_live
from pullplug.search.shrink import shrink, without
from pullplug.search.states.material import Material, material_of
from pullplug.search.states.points import SeenPoint
from pullplug.search.states.record import Record
from pullplug.search.states.recording import record
from pullplug.search.states.recoverer import Judged
from pullplug.search.states.sweeper import Progress, Reach, Sweeper

_SHRINKING_SHARE = 0.7


@dataclass
class Case:
    """The smallest known way to one failure."""

    action: Action
    material: Material
    judged: Judged
    live: list[Result] = field(default_factory=list)

    @property
    def plan(self) -> Plan:
        return plan_of(self.action, self.material.record, self.judged.state)

    @property
    def hits(self) -> int:
        """How many of the live runs had a finding of the same kind."""
        wanted = lead_finding(self.judged.result)
        return sum(
            any((f.kind, f.known) == (wanted.kind, wanted.known) for f in run.findings)
            for run in self.live
        )


@contextlib.contextmanager
def recorded(sweeper: Sweeper, action: Action) -> Iterator[Material]:
    """Record an action. Its files last as long as this block."""
    target, options = sweeper.target, replace(sweeper.options, real_fs="")
    with (
        sweeper.scratch() as folder,
        material_of(action.name, record(target, options, action, folder), target) as material,
    ):
        yield material


@contextlib.contextmanager
def followed_up(
    sweeper: Sweeper, case: Case, group: Group, reach: Reach, runs: int
) -> Iterator[Case]:
    """Shrink a case and run it live, as far as the budget goes. Its record lasts for this block."""
    budget = sweeper.options.deadlines.budget
    assert budget
    with contextlib.closing(_Shrinker(sweeper, case, group, reach)) as shrinker:
        if case.judged.result.verdict == Verdict.FAIL and not case.action.is_migration:
            with contextlib.suppress(OutOfTime), budget.only(_SHRINKING_SHARE * budget.left()):
                shrinker.run()
        case = shrinker.best
        with contextlib.suppress(OutOfTime):
            can_run = case.judged.result.findings and not case.action.program
            for _ in range(runs if can_run and case.judged.state.crashes else 0):
                sweeper.options.deadlines.check()
                with sweeper.scratch() as folder:
                    case.live.append(run_live(sweeper.target, sweeper.options, case.plan, folder))
        yield case


class _Shrinker:
    def __init__(self, sweeper: Sweeper, case: Case, group: Group, reach: Reach) -> None:
        self.best, self._sweeper, self._cause = case, sweeper, group.cause
        crashes = case.judged.state.crashes
        self._point = crashes[0].point if crashes else None
        drawn = any(crash.seed is not None for crash in crashes)
        self._reach = replace(reach, depth=len(crashes), lose=reach.lose if drawn else "all")
        statement, sent = case.judged.state.statement, case.material.record.statements
        self._is_refused = statement >= 0 and bool(sent[statement].error)
        self._best_record = contextlib.ExitStack()

    def close(self) -> None:
        self._best_record.close()

    def run(self) -> None:
        action, last = self.best.action, self.best.judged.state.statement
        if last >= 0:
            # A statement may fail once another has gone, and that says nothing against the rest.
            action = replace(action, may_fail=True)
            end = action.prepared + last + 1
            interrupted = self.best.judged.state.promise.interrupted
            action = without(action, end, len(action.statements))
            # Many tests drop all that they have made, and then begin again.
            if fresh := _last_fresh_start(self.best.material.record, last):
                later = without(action, action.prepared, action.prepared + fresh)
                action = later if self._still_fails(later) else action
            shrink(action, self._still_fails, interrupted)

    def _still_fails(self, action: Action) -> bool:
        def why_not(point: SeenPoint) -> str:
            wanted = self._point
            alike = (point.call, point.file) == (wanted.call, wanted.file) if wanted else False
            last = len(action.swept) - 1
            is_end = last in point.answered or not point.call
            return "" if is_end or (alike and point.statement == last) else "it is being shrunk"

        self._sweeper.options.deadlines.check()
        with contextlib.ExitStack() as undo:
            try:
                material = undo.enter_context(recorded(self._sweeper, action))
            except OutOfTime:
                raise
            except PullplugError:
                return False
            # A case whose last statement cannot succeed would look like a mistake.
            if len(action.statements) - 1 in material.record.refused and not self._is_refused:
                return False
            reach = replace(self._reach, why_not=why_not, if_time_is_left="")
            states = self._sweeper.sweep(material, reach, Progress())
            with contextlib.closing(states):
                judged = next(filter(self._is_alike, states), None)
            if judged is None:
                return False
            self._best_record.close()
            self.best, self._best_record = Case(action, material, judged), undo.pop_all()
            return True

    def _is_alike(self, judged: Judged) -> bool:
        as_plain = plainness(judged)[:3] <= plainness(self.best.judged)[:3]
        return (
            as_plain and judged.result.verdict == Verdict.FAIL and cause_of(judged) == self._cause
        )


def _last_fresh_start(record: Record, last: int) -> int:
    """The latest statement up to `last` before which the server held only what it began with."""
    stages = [record.start, *(sent.after for sent in record.statements[:last])]
    held = [stage.reading and stage.reading.objects.keys() for stage in stages]
    return max(number for number, labels in enumerate(held) if labels == held[0])
