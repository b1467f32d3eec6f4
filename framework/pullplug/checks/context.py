"""What all checkers share: the operations, the latest faults, and each node's settings."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from pullplug.checks.operations import Operations
from pullplug.history.events import Durability, Hazard, Limits
from pullplug.results.causes import Cause, Causes, Evidence
from pullplug.results.isolation import IsolationReport
from pullplug.results.model import Fault, FaultKind, Finding, LeftOut

_MOMENTS: dict[str, str] = {
    FaultKind.KILL: "the kill",
    FaultKind.POWER_CUT: "the power cut",
    FaultKind.RESTORE: "the restore",
    FaultKind.UPGRADE: "the upgrade",
    FaultKind.PARTITION: "the partition ended",
}
FAULT_HAZARDS: dict[str, Hazard] = {
    FaultKind.KILL: Hazard.KILL,
    FaultKind.POWER_CUT: Hazard.POWER_CUT,
    FaultKind.PARTITION: Hazard.PARTITION,
    FaultKind.PAUSE: Hazard.PAUSE,
    # These two can cause a failover, as a partition does.
    FaultKind.SLOW_LINK: Hazard.PARTITION,
    FaultKind.WRONG_CLOCK: Hazard.PARTITION,
}


@dataclass
class CheckContext:
    limits: Limits
    ops: Operations = field(default_factory=Operations)
    faults: list[Fault] = field(default_factory=list)
    """Those that landed since the last audit."""
    durability: dict[str, Durability] = field(default_factory=dict)
    """By node."""
    left_out: dict[LeftOut, None] = field(default_factory=dict)
    """What was not compared, in order and each once."""
    kept_until: dict[str, float] = field(default_factory=dict)
    """For each node, when the latest write that is known to have survived was sent."""
    isolation: dict[str, IsolationReport] = field(default_factory=dict)
    """By table, what its transactions have shown so far."""

    def measure(self, finding: Finding, oldest: float, now: float, *hazards: Hazard) -> Finding:
        """Add to a loss the time from its `oldest` write to the fault, its causes and settings."""
        later = (fault for fault in self.faults if _moment(fault) >= oldest)
        fault = next(later, self.faults[-1] if self.faults else None)
        window = round(max(0.0, (_moment(fault) if fault else now) - oldest), 3)
        name = _MOMENTS.get(fault.kind, "the fault") if fault else "the check"
        message = f"{finding.message.rstrip('.')}; the oldest was {window:.3f} s before {name}."
        setup = self.durability[finding.node].cause if finding.node in self.durability else None
        causes = (*([setup] if setup else []), *self.causes(oldest))
        finding = replace(finding, message=message, window_seconds=window, causes=causes)
        if self.kept_until.get(finding.node, 0.0) > oldest:
            finding = replace(finding, evidence=(Evidence.LATER_WRITES_KEPT,))
        return self.blame(finding, *hazards, *self.hazards())

    def hazards(self) -> list[Hazard]:
        return [FAULT_HAZARDS[fault.kind] for fault in self.faults if fault.kind in FAULT_HAZARDS]

    def had(self, kind: FaultKind) -> bool:
        return any(fault.kind == kind for fault in self.faults)

    def with_cut_after_kill(self, finding: Finding) -> Finding:
        """For a binlog that lacks what a kill interrupted, and its recovery committed."""
        kinds = [fault.kind for fault in self.faults if fault.node == finding.node]
        if kinds[:1] != [FaultKind.KILL] or FaultKind.POWER_CUT not in kinds:
            return finding
        return replace(finding, causes=(*finding.causes, Cause.RECOVERED_UNSYNCED))

    def causes(self, moment: float) -> Causes:
        """The causes that the faults which had begun by `moment` give to harm done then."""
        begun = (fault for fault in self.faults if fault.at <= moment)
        return tuple(dict.fromkeys(cause for fault in begun for cause in fault.causes))

    def with_undone_names(self, finding: Finding) -> Finding:
        """Add its cause to a finding if a cut undid a name of every object that it is about."""
        cuts = (fault for fault in self.faults if fault.node == finding.node)
        undone = {name for fault in cuts for name in fault.undone_objects}
        if not finding.objects or any(
            undone.isdisjoint((name, name.partition(".")[0])) for name in finding.objects
        ):
            return finding
        return replace(finding, causes=(*finding.causes, Cause.UNSYNCED_DIRECTORY))

    def blame(self, finding: Finding, *hazards: Hazard) -> Finding:
        """Name the settings of the finding's node that leave it open to these hazards."""
        if not (settings := self.lossy_settings(finding.node, *hazards)):
            return finding
        verb = "allows" if len(settings) == 1 else "allow"
        message = f"{finding.message.rstrip('.')}. {' and '.join(settings)} {verb} this."
        return replace(finding, message=message, settings=settings)

    def settings_of(self, node: str) -> dict[str, str]:
        return self.durability[node].settings if node in self.durability else {}

    def lossy_settings(self, node: str, *hazards: Hazard) -> list[str]:
        lossy = self.durability[node].lossy if node in self.durability else {}
        return list(dict.fromkeys(s for hazard in hazards for s in lossy.get(hazard, ())))

    def tolerates(self, finding: Finding) -> bool:
        """Whether a loss lies within --max-loss."""
        window, limit = finding.window_seconds, self.limits.max_loss
        return bool(self.faults) and window is not None and limit > 0 and window <= limit


def blame_engine(finding: Finding, engine: str) -> Finding:
    message = f"{finding.message} It is stored by {engine}, which is not crash-safe."
    return replace(finding, message=message, settings=[f"ENGINE={engine}"])


def _moment(fault: Fault) -> float:
    return fault.at if fault.until is None else fault.until
