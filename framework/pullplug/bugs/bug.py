"""One upstream bug or documented behaviour, and the most harm that it can do."""

from msgspec import Struct

from pullplug.builds.spec import parse_version
from pullplug.engines.contents import ObjectKind
from pullplug.engines.identity import MONGO_FAMILIES, Identity
from pullplug.engines.sql.tokens import keywords
from pullplug.results.causes import Cause, Evidence, Symptom
from pullplug.results.harm import Change, Harm
from pullplug.results.model import Finding, Kind

# These are read from the server's own files, and hold whatever other faults came before.
_PROVEN = {Cause.STALE_REDO, Cause.EMPTY_KEYRING, Cause.BARE_JOURNAL_HEADER, Cause.EMPTY_PAR}
_VENDORS = {
    "mysql": ("mysql", "percona", "pxc"),
    "mariadb": ("mariadb",),
    "mongodb": MONGO_FAMILIES,
}


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Affected(_Table, frozen=True):
    family: str
    """mysql and mongodb include Percona's servers."""
    seen_on: list[str]
    since: str = ""
    fixed: str = ""

    def has(self, server: Identity) -> bool:
        is_fixed = self.fixed and server.version >= parse_version(self.fixed)
        is_vendors = server.family in _VENDORS[self.family]
        return is_vendors and parse_version(self.since) <= server.version and not is_fixed


class Bound(_Table, frozen=True):
    """Harm past any of these is a finding of its own."""

    changes: list[Change] = []
    """What it can do to an object of the user's, or to the binlog."""
    objects: int = 1
    """How many objects or files one finding may be about."""
    rows: int = 0
    """How many of a table's rows it can lose, add or change."""
    binlog: int = 1
    """By how many transactions the binlog can be off."""
    keeps_keys: bool = True
    """A definition that it changes still has all its keys and constraints."""
    keeps_tables: bool = False
    """What it can lose is a trigger, a routine or the like, and never a table."""
    count: int = 0
    """How many of a workload's writes, rows or GTIDs one finding may be about."""
    seconds: float | None = None
    """How far back from the fault a loss can reach."""

    def holds(self, finding: Finding) -> bool:
        if self.seconds is not None and (finding.window_seconds or 0) > self.seconds:
            return False
        if not finding.harms:
            return (finding.count or 0) <= self.count
        subjects = {harm.subject for harm in finding.harms}
        return len(subjects) <= self.objects and all(map(self._allows, finding.harms))

    def _allows(self, harm: Harm) -> bool:
        most = {Change.ROWS: self.rows, Change.BINLOG: self.binlog}.get(harm.change)
        is_within = most is None or max(harm.gone, harm.new) <= most
        if self.keeps_tables and harm.change == Change.MISSING and _is_table(harm.subject):
            return False
        return harm.change in self.changes and is_within and not (harm.lacks and self.keeps_keys)


class Shown(_Table, frozen=True):
    """One form in which a bug shows. A finding must meet all of it."""

    kinds: list[Kind]
    harm: Bound
    symptoms: list[Symptom] | None = None
    """None is any."""
    causes: list[str] = []
    """It has all of these, and no others but those in `may_have`."""
    may_have: list[str] = []
    about: list[str] = []
    """Among its particulars, such as a statement's verb."""
    words: list[str] = []
    """Keywords of its statement."""
    evidence: list[Evidence] = []
    ruled_out_by: list[Evidence] = []

    def fits(self, finding: Finding) -> bool:
        causes, needed = set(map(str, finding.causes)), set(self.causes)
        return (
            finding.kind in self.kinds
            and (self.symptoms is None or finding.symptom in self.symptoms)
            and set(self.about) <= set(finding.particulars)
            and set(self.evidence) <= set(finding.evidence)
            and set(self.ruled_out_by).isdisjoint(finding.evidence)
            and needed <= causes
            and (bool(needed & _PROVEN) or causes - needed <= set(self.may_have))
            and (not self.words or set(self.words) <= keywords(finding.statement))
            and self.harm.holds(finding)
        )


class Plan(_Table, frozen=True):
    scenario: str
    """A file under `scenarios` that shows the bug."""
    text: str = ""
    """If that is a plan or an SQL file, what `make docs` writes into it."""


class Bug(_Table, frozen=True):
    id: str
    title: str
    affects: list[Affected]
    shows: list[Shown]
    avoid: str
    repair: str
    settings: list[str] = []
    """Giving any of these another value than the baseline's is what lets it show."""
    plans: list[Plan] = []

    def form_of(self, server: Identity, finding: Finding) -> Shown | None:
        """How a finding is this bug. One that a setting or an engine explains never is."""
        if finding.settings or not any(each.has(server) for each in self.affects):
            return None
        return next((shown for shown in self.shows if shown.fits(finding)), None)

    def last_seen_before(self, server: Identity) -> str:
        """The newest version on which it was seen, if this server is newer still."""
        seen = [version for each in self.affects if each.has(server) for version in each.seen_on]
        newest = max(seen, key=parse_version, default="")
        return newest if parse_version(newest) < server.version else ""


def _is_table(label: str) -> bool:
    """Any other object's label begins with its kind."""
    return not label.startswith(tuple(f"{kind} " for kind in ObjectKind))
