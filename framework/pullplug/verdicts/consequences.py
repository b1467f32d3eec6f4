"""A listed bug that harms one node also parts it from its peers. That is the same bug again."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pullplug.engines.sql.words import names_in
from pullplug.results.causes import Evidence, Symptom
from pullplug.results.model import Finding, Kind

# The source cannot send its binlog. MySQL 8 has a number of its own for that.
_UNSENT_BINLOG = re.compile(r"error (1236|13114):")
_MORE_THAN_LAG = {
    Evidence.LATER_WRITES_KEPT,
    Evidence.ROWS_NOBODY_WROTE,
    Evidence.OWN_OBJECTS_DIFFER,
}


def with_consequences(findings: Sequence[Finding], faults_before: Sequence[int]) -> list[Finding]:
    """Give a divergence the bug of the known findings that account for all of it.

    `faults_before` has, for each finding, how many faults had come before it.
    """
    labelled = []
    for finding, count in zip(findings, faults_before, strict=True):
        if finding.kind == Kind.DIVERGENCE and not (finding.known or finding.settings):
            earlier = (f for f, n in zip(findings, faults_before, strict=True) if n <= count)
            finding = _as_consequence(finding, [each for each in earlier if each.bug])
        labelled.append(finding)
    return labelled


def _as_consequence(divergence: Finding, known: list[Finding]) -> Finding:
    if divergence.stopped:
        # What it lacks from there on follows from that.
        is_only_behind = _MORE_THAN_LAG.isdisjoint(divergence.evidence)
        causes = [each for each in known if is_only_behind and _stops(each, divergence.stopped)]
    else:
        by_object = [[each for each in known if _harms(each, name)] for name in divergence.objects]
        causes = by_object[0] if by_object and all(by_object) else []
    if divergence.expected or not causes:
        return divergence
    first, unaccepted = causes[0], any(each.unaccepted for each in causes)
    return replace(
        divergence,
        known=first.known,
        bug=first.bug,
        unaccepted=unaccepted,
        last_seen=first.last_seen,
    )


def _harms(finding: Finding, name: str) -> bool:
    """A statement that the binlog and the data disagree on changes its objects on one side only."""
    is_unlogged = finding.symptom in (Symptom.DDL_BINLOG, Symptom.STATEMENT)
    return name in finding.objects or (
        is_unlogged and name.rpartition(".")[2] in names_in(finding.statement)
    )


def _stops(finding: Finding, error: str) -> bool:
    if _UNSENT_BINLOG.match(error):
        return finding.kind == Kind.BINLOG_MISMATCH
    harmed = {name.rpartition(".")[2] for name in finding.objects}
    return finding.kind != Kind.DIVERGENCE and not harmed.isdisjoint(names_in(error))
