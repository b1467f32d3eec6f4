"""Upstream bugs and documented behaviour, each matched by server, kind, symptom and causes.

The docs' page of known findings has the evidence for each.
"""

from pullplug.engines.identity import Identity
from pullplug.engines.known.ddl import DDL_BUGS
from pullplug.engines.known.recovery import RECOVERY_BUGS
from pullplug.results.model import Finding

KNOWN = (*RECOVERY_BUGS, *DDL_BUGS)


def known_reference(identity: Identity, finding: Finding) -> str:
    """What `finding` is known as on this server, or an empty string."""
    return next((bug.reference for bug in KNOWN if bug.covers(identity, finding)), "")
