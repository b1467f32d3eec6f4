"""A server crashes only when it is told to, comes back, and does so in time."""

from collections.abc import Iterator

from pullplug.checks.context import CheckContext
from pullplug.history.events import Crashed, Hazard, NotRecovered, Recovered
from pullplug.results.causes import Evidence, Symptom
from pullplug.results.model import FaultKind, Finding, Kind, RecoveryKind

_TIMES = {
    RecoveryKind.RESTART: "{} took {:.2f} s from exec to its first commit",
    RecoveryKind.WRITE_OUTAGE: "The {} acknowledged no write for {:.2f} s",
    RecoveryKind.NEW_PRIMARY: "{} became primary {:.2f} s after the fault",
    RecoveryKind.REJOIN: "{} took {:.2f} s to rejoin",
    RecoveryKind.APPLICATION: "The {} confirmed nothing for {:.2f} s after the database was back",
}


def check_crash(event: Crashed, context: CheckContext) -> Iterator[Finding]:
    message = f"{event.node} {event.how}, which the scenario did not cause."
    yield Finding(Kind.UNEXPECTED_CRASH, message, event.node, details=event.log)
    if event.corrupt_page:
        message = f"Before it crashed, {event.node} logged: {event.corrupt_page}."
        yield Finding(Kind.CORRUPTION, message, event.node, symptom=Symptom.PAGE)


def check_start(event: NotRecovered, context: CheckContext) -> Iterator[Finding]:
    found = [(Kind.NO_RECOVERY, f"{event.node} did not recover: it {event.how}.", event.log)]
    if page := event.corrupt_page:
        found.append((Kind.CORRUPTION, f"As it started, {event.node} logged: {page}.", []))
    was_cut = any(f.kind == FaultKind.POWER_CUT and f.node == event.node for f in context.faults)
    for kind, message, details in found:
        finding = Finding(
            kind,
            message,
            event.node,
            details=details,
            symptom=event.symptom,
            particulars=event.particulars,
            causes=context.causes(event.t),
            evidence=(Evidence.AFTER_A_POWER_CUT,) if was_cut and event.symptom else (),
        )
        yield context.blame(finding, Hazard.CORRUPTION)


def check_time(event: Recovered, context: CheckContext) -> Iterator[Finding]:
    recovery, limit = event.recovery, context.limits.max_recovery
    if limit is not None and recovery.seconds > limit:
        took = _TIMES[recovery.kind].format(recovery.node, recovery.seconds)
        message = f"{took}, and --max-recovery is {limit:g} s."
        symptom = Symptom.APPLICATION if recovery.kind == RecoveryKind.APPLICATION else Symptom.NONE
        yield Finding(Kind.SLOW_RECOVERY, message, recovery.node, symptom=symptom)
