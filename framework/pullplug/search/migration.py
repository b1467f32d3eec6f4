"""Each schema that a crash in a migration can leave, and how to get from it to the end."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from pullplug.engines.statements import text_of
from pullplug.errors import OutOfTime
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.harm import Change
from pullplug.results.model import JUDGED, Finding, Kind
from pullplug.results.run import MigrationOutcome
from pullplug.search.action import Action
from pullplug.search.rerun import NO_START, WORKS, Rerun
from pullplug.search.states.material import Material
from pullplug.search.states.record import Record
from pullplug.search.states.recoverer import Judged
from pullplug.search.states.sweeper import Sweeper
from pullplug.text import counted, shortened

POINTS_OF_A_KIND = 5
"""Of the many like calls that copy a table, a migration's sweep takes so many by default."""
_NOT_TRIED = "not tried, since --minutes ran out"


@dataclass
class _Outcome:
    applied: int
    harm: tuple[str, ...]
    example: Judged
    states: int = 0
    orphans: set[str] = field(default_factory=set)
    binlog_wrong: int = 0
    run_again: str = _NOT_TRIED
    resume: str = _NOT_TRIED


class Outcomes:
    """It collects nothing unless the action is a migration."""

    def __init__(self, sweeper: Sweeper, action: Action) -> None:
        self._sweeper, self._action = sweeper, action
        self._found: dict[tuple[int, tuple[str, ...]], _Outcome] = {}
        self._has_binlog, self._texts = False, list[str]()
        self.varying: list[str] = []

    def add(self, material: Material, judged: Judged) -> None:
        if not self._action.is_migration or judged.result.verdict not in JUDGED:
            return
        if material.peers and judged.state.peers_moment is None:
            return  # The other nodes went on to the end, so nothing is left to run.
        if judged.found is None and not judged.result.findings:
            return  # A cut by the kernel, which was judged in a run of its own.
        self._has_binlog = material.record.start.logged is not None
        self._texts = [shortened(text_of(each.command)) for each in material.record.statements]
        applied, harm = _surviving(judged)
        key = _earliest(material.record, applied, judged.found), harm
        outcome = self._found.setdefault(key, _Outcome(*key, judged))
        outcome.states += 1
        outcome.orphans |= {re.sub(r"(?<=#sql).*(?=\.)", "*", path) for path in judged.orphans}
        outcome.binlog_wrong += any(f.kind == Kind.BINLOG_MISMATCH for f in judged.result.findings)
        outcome.example = max(outcome.example, judged, key=lambda each: len(each.orphans))

    def try_again(self, material: Material) -> None:
        """On a state of each outcome, run the whole migration, and on another only its rest."""

        if not self._found:
            return
        with contextlib.suppress(OutOfTime), ThreadPoolExecutor(self._sweeper.jobs) as pool:
            rerun = Rerun(self._sweeper, self._action, material)
            self.varying = rerun.varying

            def run_again(outcome: _Outcome) -> None:
                outcome.run_again = rerun.outcome(outcome.example.state, 0)

            def resume(outcome: _Outcome) -> None:
                outcome.resume = self._resume(rerun, outcome)

            tries = [run_again] if self._action.program else [run_again, resume]
            for tried in [pool.submit(one, each) for each in self._found.values() for one in tries]:
                tried.result()

    def findings(self) -> list[Finding]:
        """A program must get to its end from whatever a crash leaves unharmed."""
        stuck = [
            each
            for _, each in sorted(self._found.items())
            if self._action.program and not each.harm and each.run_again not in (WORKS, _NOT_TRIED)
        ]
        return [
            Finding(
                Kind.UNREPEATABLE_MIGRATION,
                f"After a crash that follows `{self._last_applied(each) or 'its start'}`, a second "
                f"run of {self._action.name} {each.run_again}. The server is not at fault: the "
                "migration does not allow for steps that are done but not yet recorded.",
            )
            for each in stuck
        ]

    @property
    def is_unfinished(self) -> bool:
        return any(each.run_again == _NOT_TRIED for each in self._found.values())

    def summary(self) -> list[MigrationOutcome]:
        return [
            MigrationOutcome(
                each.applied,
                each.states,
                list(each.harm),
                sorted(each.orphans),
                self._binlog(each),
                each.run_again,
                "" if self._action.program else each.resume,
                self._last_applied(each),
            )
            for _, each in sorted(self._found.items())
        ]

    def _binlog(self, outcome: _Outcome) -> str:
        if not self._has_binlog or outcome.harm:
            return "not compared" if self._has_binlog else "is off"
        wrong = outcome.binlog_wrong
        return f"disagrees in {counted(wrong, 'state')}" if wrong else "agrees"

    def _resume(self, rerun: Rerun, outcome: _Outcome) -> str:
        if outcome.applied == len(self._action.swept):
            return "repair the harm first" if outcome.harm else "nothing is left to run"
        line = self._action.line(self._action.prepared + outcome.applied)
        return f"from {line}: {rerun.outcome(outcome.example.state, outcome.applied)}"

    def _last_applied(self, outcome: _Outcome) -> str:
        return self._texts[outcome.applied - 1] if outcome.applied else ""


def _surviving(judged: Judged) -> tuple[int, tuple[str, ...]]:
    """How many statements are whole in a recovered state, and what its findings say is harmed."""
    findings, promise = judged.result.findings, judged.state.promise
    is_applied = judged.is_applied or not promise.interrupted
    harms = [
        str(harm)
        for finding in findings
        for harm in finding.harms
        if harm.change not in (Change.LEFT_OVER, Change.BINLOG)
    ]
    if judged.found is None:
        harms = [NO_START]
    elif not harms:
        harms = [
            each.message
            for each in findings
            if not each.harms and each.kind != Kind.BINLOG_MISMATCH
        ]
    return judged.state.statement + is_applied, tuple(dict.fromkeys(harms))


def _earliest(record: Record, applied: int, found: Snapshot | None) -> int:
    """Where to resume: before any statements that have left nothing, such as a SET or a BEGIN.

    If acknowledged statements were undone, that is before those too.
    """
    stages = [record.start, *(each.after for each in record.statements)]
    alike = [
        bool(found and stage.reading and not stage.reading.unlike(found))
        for stage in stages[: applied + 1]
    ]
    if not any(alike):
        return applied
    applied = max(number for number, is_alike in enumerate(alike) if is_alike)
    while applied and alike[applied - 1]:
        applied -= 1
    return applied
