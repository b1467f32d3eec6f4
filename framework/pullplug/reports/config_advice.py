"""What a run says about the user's own config, in plain words. It states only what was measured."""

from collections.abc import Iterator

from pullplug.engines.config.advice import by_setup, changes_to_make, used_as_given
from pullplug.reports.cluster_advice import cluster_advice
from pullplug.reports.isolation import isolation_summary
from pullplug.reports.naming import by_server, case_name
from pullplug.results.model import JUDGED, ConfigUse, FaultKind, Kind, Result, Verdict
from pullplug.results.recovery_times import describe_estimate, describe_largest, show_size
from pullplug.text import counted

UNTESTED = "own_config::power_cut"
_KILL_ALONE = "a kill alone passes unsafe settings"
_FAULTS = {FaultKind.KILL: "A kill", FaultKind.POWER_CUT: "A power cut"}
_MIN_BACKLOG = 10 << 20
"""With less, a recovery's time is all start-up."""


def answer(results: list[Result]) -> list[str]:
    """Write the advice for a DBA; none if no result ran with a config of the user's."""
    servers = sorted(_configs_and_results(results), key=lambda server: _tested_power_cut(server[1]))
    alone = [line for config, own in servers for line in _advice_for_server(config, own)]
    return [*alone, *cluster_advice(results)]


def untested_power_cuts(results: list[Result]) -> list[Result]:
    """Make an inconclusive result for each server whose config's power cut was not tested whole."""
    return [
        Result(
            id=f"{UNTESTED}[{own[0].dbms.label}]",
            scenario=UNTESTED,
            dbms=own[0].dbms,
            verdict=Verdict.INCONCLUSIVE,
            summary=why,
        )
        for config, own in _configs_and_results(results)
        if (why := _what_is_untested(config, own))
    ]


def _what_is_untested(config: ConfigUse, results: list[Result]) -> str:
    if not _tested_power_cut(results) and (why := _why_no_power_cut(config, results)):
        return f"The power cut could not be tested, and {_KILL_ALONE}. {why}"
    values = {r.settings.get("innodb_doublewrite") for r in results if used_as_given(r)}
    is_torn = any(fault.kind == FaultKind.TORN_PAGE for r in results for fault in r.faults)
    if (unsafe := values & {"OFF", "DETECT_ONLY"}) and _tested_power_cut(results) and not is_torn:
        return (
            f"With innodb_doublewrite={unsafe.pop()}, a power cut can tear a page beyond repair, "
            "and no scenario tore one. Run storage/test_torn_page.py too."
        )
    return ""


def _configs_and_results(results: list[Result]) -> list[tuple[ConfigUse, list[Result]]]:
    # In a cluster, the other nodes hide what one server loses.
    # What an application loses may be its own doing.
    groups = by_server(r for r in results if r.config and not (r.states or r.applications))
    return [(own[0].config, own) for own in groups.values() if own[0].config]


def _crash_kind(result: Result) -> str | None:
    """Name the crash that a result tested; None if it had other faults, or proved nothing."""
    kinds = {fault.kind for fault in result.faults}
    if result.verdict not in JUDGED or not kinds or not kinds <= _FAULTS.keys():
        return None
    return FaultKind.POWER_CUT if FaultKind.POWER_CUT in kinds else FaultKind.KILL


def _tested_power_cut(results: list[Result]) -> bool:
    return any(
        used_as_given(result) and _crash_kind(result) == FaultKind.POWER_CUT for result in results
    )


def _why_no_power_cut(config: ConfigUse, results: list[Result]) -> str:
    """Say what kept a power cut from being tested; "" if no scenario that ran has one.

    A scenario that ended early may have been about to cut the power, so it counts as well.
    A skip does not, unless the tap is what was lacking.
    """
    given = list(filter(used_as_given, results))
    tried = [r for r in given if any(fault.kind == FaultKind.POWER_CUT for fault in r.faults)]
    tried += [r for r in given if r.verdict not in (*JUDGED, Verdict.SKIP)]
    reasons = (f"{case_name(r)} ended as {r.verdict}: {r.summary}" for r in tried)
    return config.no_tap or next(reasons, "")


def _advice_for_server(config: ConfigUse, results: list[Result]) -> Iterator[str]:
    dbms, given = results[0].dbms, list(filter(used_as_given, results))
    title = f"{', '.join(config.files)} on {dbms.label} ({dbms.family} {dbms.version})"
    if _tested_power_cut(results):
        yield f"{title}:"
    elif why := _why_no_power_cut(config, results):
        yield (
            f"The power cut could not be tested, so the run is inconclusive for {title}: "
            f"{_KILL_ALONE}. {why}"
        )
    else:
        yield (
            f"The power cut was not tested for {title}, and {_KILL_ALONE}. "
            "Run crash_recovery/test_power_cut.py."
        )
    for setup, group in by_setup(config, list(filter(_crash_kind, results))):
        yield from [f"{setup}: {' '.join(_losses(group))}"] if setup else _losses(group)
    yield from changes_to_make(config, results)
    yield from _downtime(config, given)
    reports = (report for result in given for report in result.isolation)
    yield from dict.fromkeys(f"Isolation: {isolation_summary(report)}" for report in reports)
    yield from config.caveats
    if changes := results[0].config_changes:
        yield f"The report lists {counted(len(changes), 'change')} made to run this file safely."


def _losses(results: list[Result]) -> Iterator[str]:
    for kind, name in _FAULTS.items():
        crashed = [result for result in results if _crash_kind(result) == kind]
        if not crashed:
            continue
        crashes = sum(fault.kind == kind for result in crashed for fault in result.faults)
        acknowledged = sum(result.ops.acknowledged for result in crashed)
        among = f"{acknowledged:,} writes, in {counted(crashes, kind.replace('_', ' '))}"
        findings = [finding for result in crashed for finding in result.findings]
        if lost := sum(result.ops.lost for result in crashed):
            windows = [f.window_seconds or 0 for f in findings if f.kind == Kind.LOST_WRITE]
            reach = f"going back up to {max(windows):.2f} s" if windows else "all within --max-loss"
            yield f"{name} loses acknowledged writes: {lost:,} of {among}, {reach}."
        elif own := [f for f in findings if f.kind == Kind.LOST_WRITE]:
            yield f"{name} loses committed data of your own: {own[0].message}"
        elif any(f.kind == Kind.NO_RECOVERY for f in findings):
            yield f"{name} can leave a server that does not start, so what it lost is not known."
        elif not acknowledged:
            rows = counted(sum(result.compared.rows for result in crashed), "row")
            yield f"{name} lost none of the {rows} of your own that were compared."
        else:
            yield f"{name} lost nothing that was acknowledged: 0 of {among}."
        known = {f.known for f in findings if f.known}
        others = {f.kind: f for f in findings if f.kind != Kind.LOST_WRITE and not f.known}
        yield from (f"After {name.lower()}: {finding.message}" for finding in others.values())
        yield from (f"{name} also met a known issue: {reference}." for reference in sorted(known))


def _downtime(config: ConfigUse, results: list[Result]) -> Iterator[str]:
    recoveries = [r for result in results if _crash_kind(result) for r in result.recoveries]
    # Under the tap, a recovery is slower than the server's own.
    timed = [r for r in recoveries if not r.tapped] or recoveries
    if not timed:
        return
    if cold := [r for r in timed if r.cold]:
        yield from describe_largest(cold)
        yield describe_estimate(cold, config.redo_bytes)
        return
    largest = max(timed, key=lambda r: (r.backlog_bytes or 0, r.seconds))
    size = largest.backlog_bytes
    backlog = "an unknown backlog" if size is None else show_size(size)
    tapped = ", slowed by the I/O tap" if largest.tapped else ""
    yield f"Recovery took {largest.seconds:.1f} s with {backlog} of log to replay{tapped}."
    if largest.tapped or (largest.backlog_bytes or 0) < _MIN_BACKLOG:
        yield "For an estimate at full size, run crash_recovery/test_recovery_time.py."
        return
    # One scenario's recoveries differ only in their backlog.
    series = next(result.recoveries for result in results if largest in result.recoveries)
    yield describe_estimate([r for r in series if not r.tapped], config.redo_bytes)
    yield "Those recoveries found their pages in the page cache, so a real one may take longer."
