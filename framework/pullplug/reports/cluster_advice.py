"""What a run says about the user's own kind of cluster. It states only what was measured."""

from collections.abc import Iterator

from pullplug.engines.config.advice import remedy, used_as_given
from pullplug.reports.naming import by_server
from pullplug.results.model import JUDGED, Kind, RecoveryKind, Result
from pullplug.text import counted

_OF_DATA = (Kind.LOST_WRITE, Kind.CHANGED_DATA, Kind.PHANTOM_WRITE, Kind.PARTIAL_TRANSACTION)


def cluster_advice(results: list[Result]) -> Iterator[str]:
    tested = [r for r in results if r.cluster and r.verdict in JUDGED and used_as_given(r)]
    for own in by_server(r for r in tested if not r.applications).values():
        for cluster in dict.fromkeys(result.cluster for result in own):
            yield from _advice([result for result in own if result.cluster == cluster])


def _advice(results: list[Result]) -> Iterator[str]:
    first, config = results[0], results[0].config
    assert config
    yield f"{', '.join(config.files)} on {first.dbms.label}, as {first.cluster}:"
    failovers = [
        r for r in results if any(t.kind == RecoveryKind.NEW_PRIMARY for t in r.recoveries)
    ]
    findings = [finding for result in failovers for finding in result.findings]
    among = f"{sum(result.ops.acknowledged for result in failovers):,} writes"
    among += f", in {counted(len(failovers), 'case')}"
    if lost := sum(result.ops.lost for result in failovers):
        window = max(
            (f.window_seconds or 0 for f in findings if f.kind == Kind.LOST_WRITE), default=0
        )
        yield f"A failover loses acknowledged writes: {lost:,} of {among}, over {window:.2f} s."
    elif harm := next((f for f in findings if f.kind in _OF_DATA), None):
        yield f"A failover harmed data: {harm.message}"
    elif failovers:
        yield f"A failover lost nothing that was acknowledged: 0 of {among}."
    else:
        yield "No failover was tested, so what one loses is not known."
    recoveries = (each for result in results for each in result.recoveries)
    if outages := [each.seconds for each in recoveries if each.kind == RecoveryKind.WRITE_OUTAGE]:
        yield f"Writes stopped for up to {max(outages):.1f} s, with any wait of the scenario's own."
    blamed = (s for result in results for finding in result.findings for s in finding.settings)
    yield from (remedy(setting, config) for setting in dict.fromkeys(blamed))
