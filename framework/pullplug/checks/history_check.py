"""Runs every checker over a history. It can be fed a part at a time, or a stored file at once."""

from collections.abc import Iterable

from msgspec.structs import replace

from pullplug.checks import recovery
from pullplug.checks.application import ApplicationChecker
from pullplug.checks.checker import Checker, EachEvent
from pullplug.checks.context import CheckContext
from pullplug.checks.divergence import DivergenceChecker
from pullplug.checks.list_isolation import isolation_doubt
from pullplug.checks.list_tables import ListTablesChecker
from pullplug.checks.operations import ACKNOWLEDGED
from pullplug.checks.quorum import QuorumChecker
from pullplug.checks.row_tables import RowTablesChecker
from pullplug.checks.schema import check_schema
from pullplug.checks.statement import check_statement
from pullplug.checks.user_data import check_user_data
from pullplug.checks.xa import check_xa
from pullplug.history import events
from pullplug.results.causes import Cause, Evidence, Symptom
from pullplug.results.model import (
    Amount,
    Ending,
    Fault,
    FaultKind,
    Finding,
    Kind,
    NodeState,
    Recovery,
    SentStatement,
)

MIN_ACKNOWLEDGED = 10
"""With fewer before its last fault, a workload had nothing to lose."""
_UNREADABLE = (Kind.NO_RECOVERY, Kind.UNEXPECTED_CRASH, Kind.CORRUPTION)


def all_checkers() -> list[Checker]:
    return [
        RowTablesChecker(),
        ListTablesChecker(),
        QuorumChecker(),
        DivergenceChecker(),
        EachEvent((events.SchemaRead,), check_schema),
        EachEvent((events.StatementRead,), check_statement),
        EachEvent((events.Compared,), check_user_data),
        EachEvent((events.XaRead,), check_xa),
        EachEvent((events.Crashed,), recovery.check_crash),
        EachEvent((events.NotRecovered,), recovery.check_start),
        EachEvent((events.Recovered,), recovery.check_time),
        EachEvent((events.Reported,), lambda event, context: [event.finding]),
    ]


class HistoryCheck:
    def __init__(self, limits: events.Limits) -> None:
        self.context = CheckContext(limits)
        self.findings: list[Finding] = []
        self.found_on: list[events.Serving | None] = []
        """For each finding, the server that had the datadir at the time."""
        self.found_after: list[int] = []
        """For each finding, how many faults had come before it."""
        self.notes: list[str] = []
        self.faults: list[Fault] = []
        self.recoveries: list[Recovery] = []
        self.states: list[NodeState] = []
        self.statements: list[SentStatement] = []
        self.settings: dict[str, str] = {}
        self.compared = Amount()
        self.ending: Ending | None = None
        self.applications = ApplicationChecker()
        self._checkers = [*all_checkers(), self.applications]
        self._serving: dict[str, events.Serving] = {}
        self.users_names: set[str] = set()
        """The databases of the user's data, and its objects in the scenario's."""
        self._unjudged = ""
        self._ended = self._unchecked_fault = self._has_own_check = False
        self._at_stake = self._findings_before_fault = 0

    def feed(self, history: Iterable[events.Event]) -> None:
        """Take in more events. Those after the scenario's end count for nothing."""
        invoke, complete = self.context.ops.invoke, self.context.ops.complete
        for event in () if self._ended else history:
            if type(event) is events.Invoke:
                invoke(event)
            elif type(event) is events.Complete:
                complete(event)
            elif type(event) is events.Ended:
                self._ended, self.ending = True, event.ending
                return
            else:
                self._run_checkers(event)
                self._keep_track(event)

    def inconclusive_reason(self) -> str | None:
        """Why this history proves nothing, unless it has a finding."""
        ops = self.context.ops
        # What transactions read puts a promise to the test even with no fault.
        if not (self.faults or self.context.isolation):
            return "No fault was injected."
        if missed := [fault for fault in self.faults if not fault.landed]:
            return missed[0].why_missed()
        if self._unjudged:
            return self._unjudged
        # A dead server or a corrupt table cannot be read, and is a finding already.
        unreadable = any(finding.kind in _UNREADABLE for finding in self.findings)
        if (self._unchecked_fault or any(ops.unaudited.values())) and not unreadable:
            return "Nothing was read back after the last fault or write."
        if not unreadable and (doubt := isolation_doubt(self.context)):
            return doubt
        if not self.faults:
            return "No fault was injected." if self.applications.has_applications else None
        if self.applications.has_applications and not unreadable:
            return self.applications.inconclusive_reason()
        # A check of the scenario's own can stand in for a workload, but not for an idle one.
        # It never runs on a server that does not start, which is a finding with no workload too.
        stopped = any(finding.kind == Kind.NO_RECOVERY for finding in self.findings)
        is_checked = (self._has_own_check or stopped) and not ops.own_outcomes()
        if self._at_stake < MIN_ACKNOWLEDGED and not is_checked:
            return (
                f"Only {self._at_stake} writes were acknowledged before the last fault, and "
                f"{MIN_ACKNOWLEDGED} are needed. Wait for progress with load.wait_for(), or put "
                "data of your own at stake with server.record() before the fault."
            )
        return None

    def _run_checkers(self, event: events.Event) -> None:
        for checker in (each for each in self._checkers if isinstance(event, each.reads)):
            for finding in map(self.context.with_undone_names, checker.check(event, self.context)):
                if self.context.tolerates(finding):
                    self.notes.append(f"Within --max-loss: {finding.message}")
                elif not (isinstance(event, events.Audit) and finding in self.findings):
                    self.findings.append(finding)
                    self.found_after.append(len(self.faults))
                    self.found_on.append(self._serving.get(finding.node, self._serving.get("")))

    def _keep_track(self, event: events.Event) -> None:
        match event:
            case events.Table():
                self.context.ops.declare(event)
            case events.Serving():
                self._serving[event.node] = self._serving[""] = event
            case events.Audit():
                self.context.faults.clear()
                self.context.kept_until.clear()
                self._unchecked_fault = False
            case events.Durability():
                self.settings = event.settings
                self.context.durability[event.node] = event
            case events.Injected(fault):
                self.faults.append(fault)
                if fault.landed:
                    self.context.faults.append(fault)
                    self._at_stake = self.context.ops.own_outcomes().count(ACKNOWLEDGED)
                    self._unchecked_fault = True
                    self._findings_before_fault = len(self.findings)
            case events.Observed(state):
                self.states.append(state)
            case events.Recovered():
                self.recoveries.append(event.recovery)
            case events.SchemaRead():
                self._has_own_check = True
                self._count(event.amount)
            case events.XaRead() | events.Checked():
                self._has_own_check = True
            case events.Compared(amount=amount):
                # A record that no fault came after has put nothing at stake.
                self._has_own_check |= bool(
                    amount.objects and (event.results or self.context.faults)
                )
                if not event.results:
                    self._count(amount)
            case events.Statements(texts):
                self.statements = [SentStatement(text) for text in texts]
            case events.Omitted(items):
                self.context.left_out |= dict.fromkeys(items)
            case events.Unjudged(reason):
                self._unjudged = self._unjudged or reason
            case events.Seeded():
                self.users_names.update(event.names)
            case events.MarkKept():
                self.context.kept_until[event.node] = event.t
            case events.Diagnosed():
                for number in range(self._findings_before_fault, len(self.findings)):
                    found = self.findings[number]
                    if found.node == event.node and _may_explain(event, found, self.faults):
                        self.findings[number] = replace(found, causes=(*found.causes, event.cause))

    def _count(self, amount: Amount) -> None:
        self.compared = max(self.compared, amount, key=lambda each: each.rows + each.objects)


def _may_explain(mark: events.Diagnosed, finding: Finding, faults: list[Fault]) -> bool:
    if finding.settings:
        return False
    # The DDL log keeps the entries of finished drops too, but only a power cut undoes a link.
    if mark.cause == Cause.UNLINKED_DROP:
        was_cut = any(fault.kind == FaultKind.POWER_CUT for fault in faults)
        return was_cut and finding.symptom in (Symptom.DDL_TABLES, Symptom.DDL_BINLOG)
    if mark.cause == Cause.LOGGED_DELETE:
        return finding.symptom == Symptom.DDL_ORPHANS and set(finding.details) <= set(mark.files)
    if mark.cause == Cause.ALTER_IN_PLACE:
        evidence = set(finding.evidence)
        is_broken = evidence >= {Evidence.PARTITIONED, Evidence.UNUSABLE}
        is_about_it = is_broken and finding.symptom == Symptom.DDL_TABLES
        return is_about_it or Evidence.REFUSED_YET_LOGGED in evidence
    return True
