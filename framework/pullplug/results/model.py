"""One result in results.json. Keys, verdicts and kinds may be added, and are never removed."""

from enum import StrEnum

from msgspec import Struct

from pullplug.results.causes import Causes, Evidence, Symptom
from pullplug.results.harm import Harm
from pullplug.results.isolation import IsolationReport

Cell = str | int | float | bool | None


class Verdict(StrEnum):
    """In the order in which reports list them."""

    FAIL = "fail"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    KNOWN = "known"
    PASS = "pass"
    SKIP = "skip"

    @property
    def red(self) -> bool:
        return self in (Verdict.FAIL, Verdict.ERROR, Verdict.INCONCLUSIVE)


JUDGED = (Verdict.PASS, Verdict.KNOWN, Verdict.FAIL)
"""The verdicts that say something about the server."""


class Kind(StrEnum):
    """The kinds of finding."""

    LOST_WRITE = "lost_write"
    PHANTOM_WRITE = "phantom_write"
    PARTIAL_TRANSACTION = "partial_transaction"
    CHANGED_DATA = "changed_data"
    CORRUPTION = "corruption"
    NO_RECOVERY = "no_recovery"
    SLOW_RECOVERY = "slow_recovery"
    UNEXPECTED_CRASH = "unexpected_crash"
    BINLOG_MISMATCH = "binlog_mismatch"
    DIVERGENCE = "divergence"
    LOST_UPDATE = "lost_update"
    ISOLATION_ANOMALY = "isolation_anomaly"
    STALE_READ = "stale_read"
    MINORITY_WRITE = "minority_write"
    UNPROTECTED_DATA = "unprotected_data"
    DUPLICATE_WRITE = "duplicate_write"
    APPLICATION_CRASH = "application_crash"
    FAILED_ASSERTION = "failed_assertion"
    UNREPEATABLE_MIGRATION = "unrepeatable_migration"


_WORST_FIRST: tuple[str, ...] = (
    *(Kind.NO_RECOVERY, Kind.UNEXPECTED_CRASH, Kind.CORRUPTION, Kind.LOST_WRITE),
    *(Kind.CHANGED_DATA, Kind.PHANTOM_WRITE, Kind.PARTIAL_TRANSACTION, Kind.DIVERGENCE),
    Kind.BINLOG_MISMATCH,
)


class FaultKind(StrEnum):
    """The kinds of fault that pullplug injects. A scenario may record kinds of its own."""

    KILL = "kill"
    POWER_CUT = "power_cut"
    PAUSE = "pause"
    PARTITION = "partition"
    SLOW_LINK = "slow_link"
    WRONG_CLOCK = "wrong_clock"
    TORN_PAGE = "torn_page"
    IO_ERROR = "io_error"
    SLOW_DISK = "slow_disk"
    STALL = "stall"
    DISK_FULL = "disk_full"
    RUNAWAY_QUERY = "runaway_query"
    COPY = "copy"
    BACKUP_KILL = "backup_kill"
    JOB_KILL = "job_kill"
    RESTORE = "restore"
    UPGRADE = "upgrade"
    MISSING_KEY = "missing_key"
    LOST_REPLY = "lost_reply"
    CUT = "cut"
    DELAY = "delay"
    SILENCE = "silence"
    ERROR_REPLY = "error_reply"
    RESTART = "restart"
    SWITCHOVER = "switchover"


class RecoveryKind(StrEnum):
    RESTART = "restart"
    WRITE_OUTAGE = "write_outage"
    NEW_PRIMARY = "new_primary"
    REJOIN = "rejoin"
    APPLICATION = "back_at_work"


class Finding(Struct, frozen=True, omit_defaults=True):
    """A promise that the server broke."""

    kind: str
    message: str
    """One plain sentence."""
    node: str = ""
    signature: str = ""
    """The symptom and the causes as one text, for users' rules to match."""
    details: list[str] = []
    count: int | None = None
    window_seconds: float | None = None
    settings: list[str] = []
    """The settings that allow this, as NAME=VALUE."""
    known: str = ""
    """The upstream bug or documented behaviour that this is."""
    expected: bool = False
    """The scenario is a control, and set out to cause this."""
    symptom: Symptom = Symptom.NONE
    particulars: tuple[str, ...] = ()
    """What the symptom is about, such as a statement's verb or the version before an upgrade."""
    causes: Causes = ()
    objects: tuple[str, ...] = ()
    """The objects that were harmed, each as DATABASE or DATABASE.NAME, if a check can tell."""
    evidence: tuple[Evidence, ...] = ()
    fs_model: str = ""
    """The model of the last simulated power cut before this, if there was one."""
    real_fs: str = ""
    """The file system of the last power cut before this, if the kernel made it."""
    tap_only: str = ""
    """What a fault before this simulated that no kernel's power cut does."""
    harms: tuple[Harm, ...] = ()
    """What it did to the user's objects, where the oracle has compared those."""
    statement: str = ""
    """The one that it is about, if any."""
    stopped: str = ""
    """Why its node no longer follows its peers, if it does not."""
    bug: str = ""
    """The id of the listed bug that `known` describes."""
    unaccepted: bool = False
    """Though it is known, it fails the result: it harms what the user brought, or they said so."""
    last_seen: str = ""
    """If the server is newer than any on which that bug was seen, the newest of those."""

    @property
    def is_red(self) -> bool:
        return not self.expected and (self.unaccepted or not self.known)

    @property
    def mildness(self) -> int:
        """0 for the worst harm. Files that are left over come after all else."""
        if self.symptom == Symptom.DDL_ORPHANS:
            return len(_WORST_FIRST) + 1
        return _WORST_FIRST.index(self.kind) if self.kind in _WORST_FIRST else len(_WORST_FIRST)


class Amount(Struct, frozen=True):
    """How much of the user's own data was compared."""

    rows: int = 0
    objects: int = 0


class LeftOut(Struct, frozen=True):
    what: str
    reason: str


class Ops(Struct, frozen=True):
    acknowledged: int = 0
    refused: int = 0
    unknown: int = 0
    lost: int = 0
    unknown_kept: int = 0
    """Unknown operations that turned out to be applied."""


class Fault(Struct, frozen=True):
    kind: str
    landed: bool
    evidence: str
    node: str = ""
    at: float = 0.0
    """Seconds from the scenario's start, as are all moments."""
    until: float | None = None
    """When a lasting fault ended."""
    simulated: bool = False
    during_recovery: bool = False
    signature: str = ""
    """Its `causes` as one text."""
    tap_only: str = ""
    """What it did that the kernel's own power cut does not."""
    causes: Causes = ()
    """A finding about harm that was done after this fault began gets these causes."""
    fs_model: str = ""
    """The file-system model of a simulated power cut."""
    real_fs: str = ""
    """The file system that the kernel shut down, for a power cut that was not simulated."""
    undone_objects: tuple[str, ...] = ()
    """The objects for whose files that cut undid a create, rename or unlink."""
    undone_logs: tuple[str, ...] = ()
    """The files of the binlog whose names it undid."""

    def why_missed(self) -> str:
        return f"The {self.kind.replace('_', ' ')} did not land: {self.evidence}"


class Phase(Struct, frozen=True):
    name: str
    start: float
    """Seconds after exec."""
    seconds: float


class Recovery(Struct, frozen=True):
    seconds: float
    """For a restart, from exec to the first commit."""
    node: str = ""
    at: float = 0.0
    connection_seconds: float | None = None
    rollback_seconds: float | None = None
    """From exec to the end of the background rollback, if there was one."""
    cpu_seconds: float | None = None
    backlog_bytes: int | None = None
    phases: list[Phase] = []
    tapped: bool = False
    kind: RecoveryKind = RecoveryKind.RESTART
    cold: bool = False
    """None of the server's files was in the page cache."""


class Measurement(Struct, frozen=True):
    """A table of a scenario's own figures."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""
    plot: bool = False
    """Draw the other columns against the first."""


class ConfigChange(Struct, frozen=True):
    """An option of the user's config file that was not used as written."""

    option: str
    place: str
    """The file and line."""
    change: str


class ConfigUse(Struct, frozen=True):
    """How one result stands to the user's own config."""

    files: list[str]
    places: dict[str, str] = {}
    """The file and line of each durability setting."""
    overridden: list[str] = []
    """The durability settings that the scenario chose for itself, as NAME=VALUE."""
    caveats: list[str] = []
    redo_bytes: int | None = None
    """The file's redo capacity, before any scaling."""
    standalone: bool = False
    """The file is that of a MongoDB server in no replica set."""
    no_tap: str = ""
    """Why there could be no power cut, if so."""


class KeyOutcome(Struct, frozen=True):
    key: str
    confirmed: bool
    stored: int
    """How often the last reading had it."""


class ApplicationOutcome(Struct, frozen=True):
    name: str
    """Its output is in NAME.log."""
    confirmed: int
    """How many different keys."""
    at_stake: list[KeyOutcome] = []
    """The keys that it was writing when its fault struck."""


class NodeState(Struct, frozen=True):
    """From this moment on, this is how one node of a cluster saw itself and its peers."""

    at: float
    node: str
    state: str


class SentStatement(Struct, frozen=True, omit_defaults=True):
    text: str
    """SQL, or a MongoDB command in JSON."""
    session: str = ""
    node: str = ""
    at: float = 0.0
    in_words: bool = False
    """It is another step of a plan, such as a restart, and the text describes it."""


class Dbms(Struct, frozen=True):
    label: str
    family: str
    version: str = ""
    build: str = ""
    spec: str = ""
    """The spec that names exactly this build."""
    origin: str = ""
    """Where the build came from, in words."""


class Control(Struct, frozen=True):
    """A scenario that breaks a promise on purpose, to show that a check can fire."""

    expects: tuple[str, ...]
    """It must see one of these kinds."""
    allows: tuple[str, ...] = ()
    """These may come with it."""


class Ending(Struct, frozen=True):
    """What stopped a scenario early, other than a finding."""

    verdict: Verdict
    reason: str
    voids_findings: bool = False
    """The machine was at fault, so the history says nothing about the server."""
    missed_optional_point: bool = False


class Known(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One of the user's own known findings. What is left empty matches anything."""

    ticket: str
    kind: str
    scenario: str = ""
    family: str = ""
    label: str = ""
    since: str = ""
    fixed: str = ""
    signature: str = ""
    message: str = ""


class Result(Struct, frozen=True, kw_only=True):
    id: str
    scenario: str
    params: dict[str, Cell] = {}
    repeat: int = 0
    dbms: Dbms
    verdict: Verdict
    summary: str = ""
    """Why, in one sentence."""
    ops: Ops = Ops()
    compared: Amount = Amount()
    """The largest of the scenario's comparisons."""
    left_out: list[LeftOut] = []
    faults: list[Fault] = []
    recoveries: list[Recovery] = []
    findings: list[Finding] = []
    isolation: list[IsolationReport] = []
    """One for each list-append workload."""
    measurements: list[Measurement] = []
    notes: list[str] = []
    settings: dict[str, str] = {}
    """The durability settings, as the running server reported them."""
    config: ConfigUse | None = None
    config_changes: list[ConfigChange] = []
    states: list[NodeState] = []
    applications: list[ApplicationOutcome] = []
    statements: list[SentStatement] = []
    """The first that a plan, an SQL file or a sweep sent."""
    more_statements: int = 0
    live_hits: tuple[int, int] | None = None
    """For a sweep's finding: in how many of how many live runs of its plan it came again."""
    seed: int = 0
    seconds: float = 0.0
    folder: str = ""
    """Where the history, logs and option files are, relative to the run's folder."""
    control: Control | None = None
    ending: Ending | None = None
    options: list[str] = []
    """The run's options that bear on the verdict, as --NAME=VALUE and without passwords."""
    fs_model: str = ""
    """Of the power cuts that name none. Empty in runs from before there were models."""
    refused_connections: list[str] = []
    """The addresses from which the user's programs were kept."""
    has_users_data: bool = False
    """A server started from the user's own data."""
    cluster: str = ""
    """What kind of cluster ran, in words; empty for a server by itself."""


def worst_first(findings: list[Finding]) -> list[Finding]:
    """Those that no control expects: the red ones before the accepted ones, each by its harm."""
    unexpected = (finding for finding in findings if not finding.expected)
    return sorted(unexpected, key=lambda f: (not f.is_red, f.mildness, bool(f.known)))


def lead_finding(result: Result) -> Finding:
    """The finding that the verdict rests on."""
    return [*worst_first(result.findings), Finding(Kind.FAILED_ASSERTION, result.summary)][0]
