"""When a finding is one upstream bug, or one documented behaviour."""

import math
from dataclasses import dataclass

from pullplug.builds.spec import Version
from pullplug.engines.identity import Identity
from pullplug.results.causes import Cause, Causes, Evidence, Symptom
from pullplug.results.model import Finding, Kind

MYSQL = ("mysql", "percona", "pxc")
ANY_SYMPTOM = tuple(Symptom)
INTERRUPTED = (Evidence.INTERRUPTED,)
# These are read from the server's own files, and hold whatever other faults came before.
_PROVEN = {Cause.STALE_REDO, Cause.EMPTY_KEYRING, Cause.BARE_JOURNAL_HEADER, Cause.EMPTY_PAR}


@dataclass(frozen=True)
class KnownBug:
    reference: str
    families: tuple[str, ...]
    kinds: tuple[Kind, ...]
    symptoms: tuple[Symptom, ...]
    causes: Causes = ()
    """A finding must have all of these, and no others but those in `may_have`."""
    may_have: Causes = ()
    particulars: tuple[str, ...] = ()
    needs: tuple[Evidence, ...] = ()
    ruled_out_by: tuple[Evidence, ...] = ()
    """Signs of more harm than this bug can do."""
    seen_on: str = ""
    since: Version = ()
    fixed: Version | None = None
    max_window: float = math.inf
    """A loss that reaches further back than this is some other fault."""

    def covers(self, identity: Identity, finding: Finding) -> bool:
        """Whether a finding is this bug. One that a setting or an engine explains never is."""
        causes, needed = set(finding.causes), set(self.causes)
        return (
            identity.family in self.families
            and self.since <= identity.version
            and (self.fixed is None or identity.version < self.fixed)
            and finding.kind in self.kinds
            and finding.symptom in self.symptoms
            and set(self.particulars) <= set(finding.particulars)
            and not finding.settings
            and set(self.needs) <= set(finding.evidence)
            and not set(self.ruled_out_by) & set(finding.evidence)
            and needed <= causes
            and (bool(needed & _PROVEN) or causes - needed <= set(self.may_have))
            and (finding.window_seconds or 0) <= self.max_window
        )
