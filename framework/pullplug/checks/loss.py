"""Puts a loss in its context: which fault, how long a window, which setting, and is it allowed."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from pullplug.history.events import Durability, Limits
from pullplug.results.model import Fault, Finding

_FAULT_NAMES = {
    "kill": "the kill",
    "power_cut": "the power cut",
    "restore": "the restore",
    "upgrade": "the upgrade",
    "partition": "the partition ended",
}


@dataclass
class LossContext:
    limits: Limits
    faults: list[Fault] = field(default_factory=list)
    """Those that landed since the last audit."""
    durability: dict[str, Durability] = field(default_factory=dict)
    """By node."""

    def measure(self, finding: Finding, oldest: float, now: float, *hazards: str) -> Finding:
        """Add the time from the `oldest` write concerned to the fault, and who is to blame."""
        later = (fault for fault in self.faults if _moment(fault) >= oldest)
        fault = next(later, self.faults[-1] if self.faults else None)
        window = round(max(0.0, (_moment(fault) if fault else now) - oldest), 3)
        name = _FAULT_NAMES.get(fault.kind, "the fault") if fault else "the check"
        message = f"{finding.message[:-1]}; the oldest was {window:.3f} s before {name}."
        signature = ":".join(filter(None, [finding.signature, self._of(finding).trait]))
        signature += self.causes(oldest)
        finding = replace(finding, message=message, window_seconds=window, signature=signature)
        return self.blame(finding, *hazards, *(fault.kind for fault in self.faults))

    def causes(self, moment: float) -> str:
        """The end of a signature, for harm done at `moment`: the faults that had begun by then."""
        names = (fault.signature for fault in self.faults if fault.signature and fault.at <= moment)
        return "".join(f":{name}" for name in dict.fromkeys(names))

    def blame(self, finding: Finding, *hazards: str) -> Finding:
        lossy = self._of(finding).lossy
        settings = list(dict.fromkeys(s for hazard in hazards for s in lossy.get(hazard, ())))
        if not settings:
            return finding
        verb = "allows" if len(settings) == 1 else "allow"
        message = f"{finding.message} {' and '.join(settings)} {verb} this."
        return replace(finding, message=message, settings=settings)

    def tolerates(self, finding: Finding) -> bool:
        window = finding.window_seconds
        limit = self.limits.max_loss
        return bool(self.faults) and window is not None and limit > 0 and window <= limit

    def _of(self, finding: Finding) -> Durability:
        return self.durability.get(finding.node, Durability(finding.node, {}))


def _moment(fault: Fault) -> float:
    return fault.at if fault.until is None else fault.until
