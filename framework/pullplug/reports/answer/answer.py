"""The answer that every report begins with. It is a function of the run's results alone."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pullplug.isolation.models import NAMES, meaning
from pullplug.reports.answer import scope
from pullplug.reports.answer.causes import CAUGHT, CauseGroup, by_cause, shown_verdict
from pullplug.reports.sweeps import replica_lines
from pullplug.results.causes import Symptom
from pullplug.results.model import Finding, Kind, RecoveryKind, Result, Verdict
from pullplug.results.recovery_times import describe_largest
from pullplug.results.run import Run
from pullplug.text import counted, kept_from, listed

_HARMS: dict[str, str] = {
    Kind.LOST_WRITE: "acknowledged writes were lost",
    Kind.PHANTOM_WRITE: "writes appeared that were never committed",
    Kind.PARTIAL_TRANSACTION: "a transaction or statement was half applied",
    Kind.CHANGED_DATA: "data was changed",
    Kind.CORRUPTION: "data was damaged",
    Kind.NO_RECOVERY: "a server did not start again",
    Kind.SLOW_RECOVERY: "recovery took too long",
    Kind.UNEXPECTED_CRASH: "a server crashed by itself",
    Kind.BINLOG_MISMATCH: "the binlog disagrees with the data",
    Kind.DIVERGENCE: "nodes hold different data",
    Kind.LOST_UPDATE: "an update was overwritten",
    Kind.ISOLATION_ANOMALY: "transactions were less isolated than promised or demanded",
    Kind.STALE_READ: "a read missed an acknowledged write",
    Kind.MINORITY_WRITE: "a node took writes without a quorum",
    Kind.UNPROTECTED_DATA: "data was readable without its key",
    Kind.UNREPEATABLE_MIGRATION: "the migration cannot be run again after a crash",
}
_HARMS_BY_AN_APPLICATION: dict[str, str] = {
    Kind.LOST_WRITE: "the application confirmed writes that are not stored",
    Kind.DUPLICATE_WRITE: "the application stored writes twice",
    Kind.APPLICATION_CRASH: "the application crashed",
    Kind.SLOW_RECOVERY: "the application did not get back to work in time",
}
_RECOVERIES = {
    RecoveryKind.RESTART: "A server took writes again",
    RecoveryKind.WRITE_OUTAGE: "The cluster took writes again",
    RecoveryKind.APPLICATION: "With its database in reach, the application confirmed a key",
}
_SHOWN_CAUSES, _SHOWN_ANOMALIES = 3, 5


@dataclass(frozen=True)
class Answer:
    tone: Verdict
    headline: str
    parts: list[tuple[str, str]]
    """Each is a label and its sentences."""


def answer_of(run: Run) -> Answer:
    groups, results = by_cause(run.results), scope.real_results(run)
    parts = [
        ("Tested", scope.tested(run)),
        *_found(groups),
        ("Refused", _refused(run)),
        ("Migration", _migration(run)),
        ("Replicas", replica_lines(run.sweep) if run.sweep else []),
        ("Allowed", _allowed(results)),
        ("Recovery", _recovery(results)),
        ("Controls", scope.controls(run)),
        ("Not tested", scope.not_tested(run)),
    ]
    joined = ((label, " ".join(sentences)) for label, sentences in parts)
    return Answer(*_headline(run, groups), [(label, text) for label, text in joined if text])


def _headline(run: Run, groups: list[CauseGroup]) -> tuple[Verdict, str]:
    results = scope.real_results(run)
    worst = groups[0].verdict if groups else Verdict.PASS
    findings = [each for group in groups if group.verdict == worst for each in group.findings]
    findings.sort(key=lambda finding: finding.mildness)
    harms = listed(list(dict.fromkeys(map(_harm, findings))) or ["a check did not hold"])
    if worst == Verdict.FAIL:
        return worst, f"Failed: {harms}."
    if worst.red:
        unjudged = counted(sum(result.verdict.red for result in run.results), "case")
        return worst, f"No verdict: {unjudged} of {len(run.results):,} could not be judged."
    if not run.finished:
        return Verdict.INCONCLUSIVE, "No verdict: the run has not finished."
    if worst == Verdict.KNOWN and run.sweep and any(each.harm for each in run.sweep.outcomes):
        return worst, f"A crash in this migration can do harm, through known problems: {harms}."
    if worst == Verdict.KNOWN:
        return worst, f"Only known problems were found: {harms}."
    if results:
        return Verdict.PASS, f"Passed: {_what_held(run, results)}."
    if any(shown_verdict(result) == CAUGHT for result in run.results):
        return Verdict.SKIP, "Only controls ran, and the harness caught what it planted."
    return Verdict.INCONCLUSIVE, "No scenario ran, so this run proves nothing."


def _harm(finding: Finding) -> str:
    if finding.symptom == Symptom.DDL_ORPHANS:
        return "files were left behind"
    harms = _HARMS_BY_AN_APPLICATION if finding.symptom == Symptom.APPLICATION else _HARMS
    return harms.get(finding.kind, "a scenario's own check did not hold")


def _what_held(run: Run, results: list[Result]) -> str:
    if lost := sum(result.ops.lost for result in results):
        return f"the loss of {counted(lost, 'acknowledged write')} was within what you allow"
    if run.sweep:
        return "no crash that was tried lost or broke anything"
    if all(result.applications for result in results):
        return "the application lost nothing, and repeated nothing"
    if all(result.isolation for result in results):
        return "transactions kept to what the server promises"
    return "nothing was lost or broken"


def _found(groups: list[CauseGroup]) -> Iterator[tuple[str, Iterable[str]]]:
    for group in groups[:_SHOWN_CAUSES]:
        label = "Found" if group.findings else "Not judged"
        yield label, [f"On {group.servers}:", *group.effects[:2]]
        if group.findings:
            yield "Cause", [group.cause, *group.remedies]
    if rest := groups[_SHOWN_CAUSES:]:
        known = sum(group.verdict == Verdict.KNOWN for group in rest)
        yield "Also", [f"{counted(len(rest), 'more cause')}, {known:,} of them known."]


def _refused(run: Run) -> Iterator[str]:
    addresses = (each for result in run.results for each in result.refused_connections)
    if said := kept_from(list(dict.fromkeys(addresses)), "Your program"):
        yield said


def _migration(run: Run) -> Iterator[str]:
    if outcomes := run.sweep.outcomes if run.sweep else []:
        harmed = sum(bool(outcome.harm) for outcome in outcomes)
        littered = sum(bool(outcome.left_on_disk) for outcome in outcomes)
        where = " on the writer" if any(result.cluster for result in run.results) else ""
        yield (
            f"A crash can leave {counted(len(outcomes), 'schema')}{where}. Rows or objects are "
            f"harmed in {harmed or 'none'} of them, and files are left behind in "
            f"{littered or 'none'}."
        )


def _allowed(results: list[Result]) -> Iterator[str]:
    seen: dict[str, set[str]] = {}
    for report in (report for result in results for report in result.isolation):
        for anomaly in report.allowed:
            seen.setdefault(report.promise.level, set()).add(anomaly.name)
    for level, names in seen.items():
        anomalies = [meaning(name) for name in NAMES if name in names]
        yield f"Level {level} allows what it showed: {listed(anomalies, _SHOWN_ANOMALIES)}."


def _recovery(results: list[Result]) -> Iterator[str]:
    recoveries = [recovery for result in results for recovery in result.recoveries]
    if cold := [recovery for recovery in recoveries if recovery.cold]:
        yield from describe_largest(cold)
        return
    for kind, subject in _RECOVERIES.items():
        times = [recovery.seconds for recovery in recoveries if recovery.kind == kind]
        if times:
            usual, most = f"{statistics.median(times):.1f} s", f"{max(times):.1f} s"
            spread = "" if usual == most else f" as a rule, and after {most} at the most"
            yield f"{subject} after {usual}{spread}."
