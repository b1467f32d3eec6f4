"""Groups a run's findings by their cause, so that one setting or one bug is reported once."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from pullplug.bugs.catalog import listed_bugs
from pullplug.engines.config.advice import remedy
from pullplug.results.causes import Symptom
from pullplug.results.model import Finding, Kind, Result, Verdict
from pullplug.text import counted, listed

CAUGHT = "caught"
"""What a control is shown as, in place of a pass."""
RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}


def shown_verdict(result: Result) -> str:
    return CAUGHT if result.control and result.verdict == Verdict.PASS else result.verdict


@dataclass
class CauseGroup:
    verdict: Verdict
    findings: list[Finding] = field(default_factory=list)
    """Empty for results that could not be judged."""
    results: dict[int, Result] = field(default_factory=dict)
    """By their place in the run."""

    @property
    def example(self) -> Result:
        return next(iter(self.results.values()))

    @property
    def effects(self) -> list[str]:
        """A sentence for each kind of finding. Lost writes are added up, and others an example."""
        messages: dict[str, list[str]] = {}
        for finding in self.findings:
            messages.setdefault(finding.kind, []).append(finding.message)
        sentences = {
            kind: own[0] if len(set(own)) == 1 else f"One of {len(own):,} such findings: {own[0]}"
            for kind, own in messages.items()
        }
        if total := self._total_loss():
            sentences[Kind.LOST_WRITE] = total
        return list(sentences.values()) or [self.example.summary]

    def _total_loss(self) -> str:
        losses = [each for each in self.findings if each.kind == Kind.LOST_WRITE]
        if len(losses) < 2 or any(each.symptom != Symptom.ROWS for each in losses):
            return ""
        total = 0
        for result in self.results.values():
            own = sum(each.count or 0 for each in result.findings if each in losses)
            # In a cluster, each node that lacks a write has a finding about it.
            total += min(own, result.ops.lost)
        lost = counted(total, "acknowledged write")
        oldest = max(each.window_seconds or 0 for each in losses)
        reach = f"; the oldest was {oldest:.2f} s before its fault" if oldest else ""
        return f"{lost} were lost in all, in {counted(len(self.results), 'case')}{reach}."

    @property
    def servers(self) -> str:
        return listed(sorted({result.dbms.label for result in self.results.values()}))

    @property
    def cause(self) -> str:
        """One sentence."""
        if not self.findings:
            return "pullplug could not judge this, so it says nothing about the server."
        finding = self.findings[0]
        if finding.known:
            return " ".join(_about_known(finding))
        if finding.settings and finding.symptom == Symptom.ISOLATION:
            return f"You demand more than {finding.settings[0]} promises."
        if finding.settings:
            named = " with ".join(finding.settings)
            # "Asynchronous replication" is a state of things, and no line of a file.
            is_state = named[0].isupper() and "=" not in finding.settings[0]
            return f"{named} allows this." if is_state else f"The setting {named} allows this."
        if finding.symptom == Symptom.APPLICATION:
            return "This is the application's doing, and no fault of the server."
        return "No setting and no known bug explains this."

    @property
    def remedies(self) -> list[str]:
        if self.findings and self.findings[0].unaccepted:
            bug = listed_bugs().get(self.findings[0].bug)
            return [f"To avoid it: {bug.avoid}", f"To repair it: {bug.repair}"] if bug else []
        settings = self.findings[0].settings if self.findings else []
        return [remedy(setting, self.example.config) for setting in settings]


def by_cause(results: list[Result]) -> list[CauseGroup]:
    """The worst come first, and of those the most frequent."""
    groups: dict[Hashable, CauseGroup] = {}
    for number, result in enumerate(results):
        for verdict, key, finding in _causes(result):
            group = groups.setdefault((verdict, key), CauseGroup(verdict))
            group.results[number] = result
            group.findings += [finding] if finding else []
    for group in groups.values():
        group.findings.sort(key=lambda finding: finding.mildness)
    return sorted(groups.values(), key=_rank)


def _rank(group: CauseGroup) -> tuple[int, int, int]:
    mildness = group.findings[0].mildness if group.findings else 0
    return RANK[group.verdict], mildness, -len(group.results)


def _about_known(finding: Finding) -> Iterator[str]:
    yield f"Known: {finding.known}."
    if finding.last_seen:
        yield f"This server is newer than {finding.last_seen}, the newest on which that was seen."
    if finding.unaccepted:
        yield f"It fails this run, unless you give --accept-known {finding.bug}."


def _causes(result: Result) -> Iterator[tuple[Verdict, Hashable, Finding | None]]:
    findings = [finding for finding in result.findings if not finding.expected]
    is_explained = result.verdict == Verdict.FAIL and any(each.is_red for each in findings)
    if result.verdict.red and not is_explained:
        yield result.verdict, re.sub(r"\S*\d\S*", "", result.summary), None
    for finding in findings:
        if finding.known:
            yield Verdict.FAIL if finding.unaccepted else Verdict.KNOWN, finding.known, finding
        elif finding.settings:
            yield Verdict.FAIL, frozenset(finding.settings), finding
        else:
            # With nothing to tell the cause by, two scenarios may well have met two bugs.
            place = "" if finding.causes else result.scenario
            alike = (finding.kind, finding.signature, result.dbms.family, place)
            yield Verdict.FAIL, (*alike, result.params.get("cause")), finding
