"""The one way from a history to labelled findings and a verdict, for live and stored runs alike."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from pullplug.bugs.catalog import bug_for
from pullplug.bugs.policy import AtStake, is_accepted
from pullplug.builds.spec import parse_version
from pullplug.checks.confirmation import confirmations, with_origin
from pullplug.checks.history_check import HistoryCheck
from pullplug.engines.identity import Identity
from pullplug.history.events import Event, Header, Serving, Table
from pullplug.results.causes import Symptom, signature
from pullplug.results.model import Control, Ending, Finding, Known, Result, Verdict
from pullplug.settings.project import users_ticket
from pullplug.verdicts.consequences import with_consequences


class Judge:
    def __init__(
        self,
        header: Header,
        new_events: Callable[[], Iterable[Event]],
        case: Result,
        rules: Sequence[Known] = (),
    ) -> None:
        """`case` names the scenario and its server, by which the user's `rules` are chosen."""
        self._check = HistoryCheck(header.limits)
        self._header, self._control, self._new_events = header, header.control, new_events
        self._case, self._rules = case, rules

    def judge(self) -> Result:
        """Read the events that are new, and return the case with all that its history says."""
        check = self._check
        check.feed(self._new_events())
        earlier = (check.faults[:count] for count in check.found_after)
        found = map(with_origin, check.findings, earlier)
        findings = list(map(self._label, found, check.found_on))
        findings = with_consequences(findings, check.found_after)
        if check.ending and check.ending.voids_findings:
            findings = []
        verdict, summary = decide(
            findings, self._control, check.inconclusive_reason(), check.ending
        )
        return replace(
            self._case,
            verdict=verdict,
            summary=summary,
            findings=findings,
            isolation=list(check.context.isolation.values()),
            ops=check.context.ops.counts(),
            compared=check.compared,
            left_out=list(check.context.left_out),
            faults=list(check.faults),
            recoveries=list(check.recoveries),
            states=list(check.states),
            applications=check.applications.outcomes(),
            statements=self._case.statements or check.statements,
            settings=check.settings,
            notes=[*check.notes, *confirmations(findings)],
            control=self._control,
            ending=check.ending,
        )

    def tables(self) -> list[Table]:
        """The workloads' tables that the history has declared so far."""
        self._check.feed(self._new_events())
        return self._check.context.ops.tables

    def _label(self, finding: Finding, server: Serving | None) -> Finding:
        """Give a finding its signature, and mark it if a control expects it or it is known."""
        symptom = finding.symptom or finding.signature  # A scenario's own check may name its own.
        text = signature(symptom, finding.particulars, finding.causes)
        finding, control = replace(finding, signature=text), self._control
        if control and finding.kind in (*control.expects, *control.allows):
            return replace(finding, expected=True)
        if ticket := users_ticket(self._rules, self._case, finding):
            return replace(finding, known=ticket)
        identity = server and Identity(server.family, parse_version(server.version), "")
        if not identity or _is_applications(finding) or not (bug := bug_for(identity, finding)):
            return finding
        check, header = self._check, self._header
        stake = AtStake(
            header.brought, check.users_names, check.settings, check.applications.has_applications
        )
        return replace(
            finding,
            known=bug.title,
            bug=bug.id,
            unaccepted=not is_accepted(bug, finding, header.accept_known, stake),
            last_seen=bug.last_seen_before(identity),
        )


def _is_applications(finding: Finding) -> bool:
    """Whether it is about the user's own program, which no bug of a vendor excuses."""
    return finding.symptom == Symptom.APPLICATION


def decide(
    findings: list[Finding],
    control: Control | None,
    inconclusive_reason: str | None,
    ending: Ending | None = None,
) -> tuple[Verdict, str]:
    """The verdict on labelled findings, and its reason."""
    findings = sorted(findings, key=lambda finding: finding.mildness)
    if broken := [finding for finding in findings if finding.is_red]:
        return Verdict.FAIL, _summary(broken[0])
    if ending:
        return ending.verdict, ending.reason
    if inconclusive_reason:
        return Verdict.INCONCLUSIVE, inconclusive_reason
    seen = [finding for finding in findings if control and finding.kind in control.expects]
    if control and not seen:
        return Verdict.INCONCLUSIVE, (
            f"This control should have caused {' or '.join(control.expects)} and did not, so it "
            "does not show that the check works."
        )
    for finding in findings:
        if finding.known:
            return Verdict.KNOWN, _summary(finding)
    if seen:
        return Verdict.PASS, f"The control was caught: {seen[0].message}"
    return Verdict.PASS, "Every check held."


def _summary(finding: Finding) -> str:
    return f"{finding.message} Known: {finding.known}" if finding.known else finding.message
