"""What a run tested, and what it did not."""

from collections import Counter
from collections.abc import Iterator

from pullplug.reports.answer.causes import CAUGHT, shown_verdict
from pullplug.reports.naming import by_server, swept_name
from pullplug.results.model import JUDGED, FaultKind, Result, Verdict
from pullplug.results.run import Run, Sweep
from pullplug.text import counted, listed

_FAMILY_NAMES = {
    "mysql": "MySQL",
    "mariadb": "MariaDB",
    "mongodb": "MongoDB",
    "percona": "Percona Server",
    "pxc": "Percona XtraDB Cluster",
    "psmdb": "Percona Server for MongoDB",
}
_FAULT_NOUNS: dict[str, str] = {
    FaultKind.IO_ERROR: "I/O error",
    FaultKind.DISK_FULL: "full disk",
    FaultKind.COPY: "datadir transfer",
    FaultKind.BACKUP_KILL: "killed backup",
    FaultKind.RUNAWAY_QUERY: "runaway statement",
    FaultKind.LOST_REPLY: "lost answer",
    FaultKind.ERROR_REPLY: "injected error",
    FaultKind.CUT: "cut connection",
    FaultKind.SILENCE: "silent connection",
}
_DATA_OPTION = "--dbms-data="
_SHOWN_FAULTS = 9


def real_results(run: Run) -> list[Result]:
    """Those that say something about the server: no skips, errors or controls."""
    return [result for result in run.results if result.verdict in JUDGED and not result.control]


def tested(run: Run) -> Iterator[str]:
    results = real_results(run)
    if not results:
        return
    clusters = "; ".join(sorted({result.cluster for result in results} - {""}))
    where = f"{_servers(results)}{f' ({clusters})' if clusters else ''}{_users_files(results)}"
    if run.sweep:
        yield from _swept(run.sweep, results, where)
        return
    counts = Counter(fault.kind for result in results for fault in result.faults if fault.landed)
    faults = [
        counted(count, _FAULT_NOUNS.get(kind, kind.replace("_", " ")))
        for kind, count in counts.most_common()
    ]
    subject = counted(len(results), "case")
    subject = "Your application" if all(r.applications for r in results) else subject
    yield f"{subject} on {where}, with {listed(faults, _SHOWN_FAULTS) if faults else 'no fault'}."
    if checked := _checked(results):
        yield f"Checked: {listed(checked, 4)}."


def controls(run: Run) -> Iterator[str]:
    if caught := sum(shown_verdict(result) == CAUGHT for result in run.results):
        yield (
            f"In {counted(caught, 'control')}, the harness caught the loss that it planted. "
            "That shows that its checks work, and is no fault of the server."
        )


def not_tested(run: Run) -> Iterator[str]:
    results = real_results(run)
    if not run.finished:
        yield "The run was interrupted, or is still going."
    if reasons := skip_reasons(run.results):
        reason, count = reasons.most_common(1)[0]
        which = "" if len(reasons) == 1 else f", {count:,} of them for this reason"
        yield f"Skipped {counted(reasons.total(), 'case')}{which}: {reason}"
    faults = [fault for result in results for fault in result.faults if fault.landed]
    cuts = [fault for fault in faults if fault.kind == FaultKind.POWER_CUT]
    if run.sweep:
        if uncovered := run.sweep.points - run.sweep.covered:
            yield f"{counted(uncovered, 'file call')} got no verdict; the coverage says why."
    elif not cuts and any(fault.kind == FaultKind.KILL for fault in faults):
        yield "No power cut was made, and a kill alone passes unsafe settings."
    elif results and not faults:
        yield "No crash was made."
    if cuts or (run.sweep and results):
        yield "The disk itself: no hardware lost power."
    swept = run.sweep.pruned if run.sweep else []
    items = (item for result in results for item in result.left_out if item not in swept)
    if left_out := list(dict.fromkeys(item.what for item in items)):
        but_keys = ", but for their keys" if all(each.applications for each in results) else ""
        yield f"Left out of the comparison{but_keys}: {listed(left_out)}."


def skip_reasons(results: list[Result]) -> Counter[str]:
    return Counter(result.summary for result in results if result.verdict == Verdict.SKIP)


def _servers(results: list[Result]) -> str:
    servers = (own[0].dbms for own in by_server(results).values())
    names = {f"{_FAMILY_NAMES.get(each.family, each.family)} {each.version}" for each in servers}
    return listed(sorted(names), 4)


def _users_files(results: list[Result]) -> str:
    configs = list(dict.fromkeys(file for r in results if r.config for file in r.config.files))
    options = dict.fromkeys(option for result in results for option in result.options)
    data = [each.removeprefix(_DATA_OPTION) for each in options if each.startswith(_DATA_OPTION)]
    parts = [f"your config {listed(configs)}"] if configs else []
    parts += [f"your data {listed(data)}"] if data else []
    return f", using {' and '.join(parts)}" if parts else ""


def _swept(sweep: Sweep, results: list[Result], where: str) -> Iterator[str]:
    names = list(dict.fromkeys(map(swept_name, results)))
    name = listed(names)
    subject = f"The action{'s' * (len(names) > 1)} {name}"
    if sweep.tests:
        subject = f"A search of {counted(sweep.statements, 'statement')}"
    elif sweep.outcomes:
        subject = f"The migration {name}"
    elif all(each.lower().endswith(".sql") for each in names):
        subject = f"The last statement of {name}"
    if not sweep.points:
        yield f"{subject} on {where}, with no crash."
        return
    yield (
        f"{subject} on {where}, with a kill and a power cut at {sweep.covered:,} of "
        f"{counted(sweep.points, 'file call')}."
    )
    if any(result.cluster for result in results):
        yield "The calls were those of the writer and of one peer, and all nodes lost power too."
    if sweep.depth > 1:
        yield f"Recoveries were crashed too, up to {sweep.depth} crashes in a row."
    yield f"A server was recovered on each of {counted(sweep.recovered, 'distinct state')}."


def _checked(results: list[Result]) -> list[str]:
    plain = [result for result in results if not result.isolation]
    # An application's keys are among the acknowledged writes, and are named only once.
    keys = sum(each.confirmed for result in plain for each in result.applications)
    writes = sum(result.ops.acknowledged for result in plain) - keys
    amounts = {
        "acknowledged write": max(0, writes),
        "committed transaction": sum(each.committed for r in results for each in r.isolation),
        "confirmed key": sum(each.confirmed for r in results for each in r.applications),
    }
    parts = [counted(amount, noun) for noun, amount in amounts.items() if amount]
    most = max((result.compared for result in results), key=lambda each: each.rows + each.objects)
    if most.objects:
        rows = f"{counted(most.rows, 'row')} in {counted(most.objects, 'object')}"
        several = sum(bool(result.compared.objects) for result in results) > 1
        parts.append(f"{'up to ' * several}{rows}{' a case' * several}")
    return parts
