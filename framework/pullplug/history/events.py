"""The events of a history. They hold all that the checks need, so no server is needed again."""

import re
from enum import StrEnum

from msgspec import Struct, field

from pullplug.results.causes import Cause, Evidence, Symptom
from pullplug.results.harm import BROKEN, Change, Harm
from pullplug.results.isolation import Promise
from pullplug.results.model import (
    Amount,
    Control,
    Ending,
    Fault,
    Finding,
    LeftOut,
    NodeState,
    Recovery,
)

FORMAT = 3
_KEY = re.compile(r"^\W*(?:\w+ )?((?:CONSTRAINT|KEY) `[^`]+`)", re.M)
_BAD_PAGES = re.compile(
    r"checksum|\bpage\b|B-tree|marked as corrupted|error (180|1712|1877)\b", re.I
)


class Outcome(StrEnum):
    ACKNOWLEDGED = "acknowledged"
    REFUSED = "refused"
    """Certainly not applied."""
    UNKNOWN = "unknown"


class Hazard(StrEnum):
    """What a setting can leave a server open to: loss in some fault, or a kind of damage."""

    KILL = "kill"
    POWER_CUT = "power_cut"
    PARTITION = "partition"
    PAUSE = "pause"
    BINLOG = "binlog"
    CORRUPTION = "corruption"
    DIVERGENCE = "divergence"


class Limits(Struct, frozen=True):
    max_loss: float = 0.0
    max_recovery: float | None = None


class Header(Struct, frozen=True):
    """The first line."""

    format: int = FORMAT
    limits: Limits = Limits()
    control: Control | None = None
    accept_known: list[str] = []
    """The values of --accept-known."""
    brought: list[str] = []
    """What the user brought: "migration", "config", and the names of the settings given."""


class _Event(Struct, frozen=True, omit_defaults=True, tag_field="event"):
    """Each event's tag is part of the stored format, and stays when its class is renamed."""


class Serving(_Event, tag="serving", frozen=True):
    """From here on, this version of the server has the node's datadir."""

    node: str
    family: str
    version: str


class Ended(_Event, tag="ended", frozen=True):
    """The scenario is over. Clients may still add events, which count for nothing."""

    ending: Ending | None = None


class Table(_Event, tag="table", frozen=True):
    """A workload has made its table, empty, and its counters, with these values."""

    name: str
    counters: dict[int, int] = {}
    mismatch: str = "partial_transaction"
    """The kind of finding for a counter that disagrees with the table's rows."""
    nodes: list[str] = []
    """Those that hold it."""
    kind: str = "rows"
    """Names the table's schema, its read-back and its checker."""
    unsafe_engine: str = ""
    """Its storage engine, if that makes no promise about crashes."""
    promise: Promise | None = None
    """What the transactions on a table of lists are held to."""
    statements: dict[str, str] = {}
    """What each kind of step on a list sends, with {key} and {element} in it."""
    is_canary: bool = False
    """Its writes only time a cluster's outage, and put nothing of the scenario's at stake."""


ListStep = tuple[int, int | None]
"""A list's key, and the element to append to it or None to read it."""


class Invoke(_Event, tag="invoke", frozen=True, gc=False):
    """An operation is about to be sent. It writes one row, and may add to counters with it."""

    op: int
    """Operations are numbered from 0, in the order of the file."""
    t: float
    client: int
    table: str
    action: str
    key: int
    digest: int | None = None
    """A checksum of the row's new contents; None deletes the row."""
    deltas: dict[int, int] | None = None
    node: str = ""
    """Where it is sent, in a cluster."""
    steps: list[ListStep] | None = None
    """A transaction on lists has these in place of a row. Its action is "append" or "read"."""


class Complete(_Event, tag="complete", frozen=True, gc=False):
    op: int
    t: float
    outcome: Outcome
    code: str = ""
    reads: list[list[int]] | None = None
    """What each read of a transaction on lists returned."""


class Row(Struct, frozen=True, array_like=True, gc=False):
    key: int
    op: int
    digest: int
    tag: int


class Contents(Struct, frozen=True, omit_defaults=True):
    """A workload's table, as it was read back."""

    table: str
    rows: list[Row] = []
    index: list[tuple[int, int]] = []
    """Each key and tag, read through the secondary index."""
    counters: dict[int, int] = {}
    damage: list[str] = []
    """What the server's own integrity check objected to."""
    error: str = ""
    """Why the rows could not be read."""
    causes: tuple[Cause, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    lists: dict[int, list[int]] = {}


class BinlogFile(Struct, frozen=True):
    ops: list[int]
    """Those of its committed transactions."""
    gtids: list[tuple[str, int]]
    error: str = ""
    size: int = 0
    ends_in_zeros: bool = False
    """It cannot be read to its end, and that end is a run of zeros inside its last block."""
    whole: int = 0
    """How many whole transactions and statements it has, other than the harness's."""
    half_bytes: int = 0
    """If it ends inside an event, how much of that event's transaction it has."""
    torn_at_a_block: bool = False
    """It cannot be read to its end, since a block that was being added to it is missing."""


GtidSet = dict[str, list[tuple[int, int]]]
"""For each source, closed intervals of sequence numbers."""


class Binlog(Struct, frozen=True):
    names: list[str]
    changed: dict[str, BinlogFile]
    """The files that are new, or have changed since this node's last reading."""
    executed: GtidSet
    logged: GtidSet
    """The GTIDs that the server says its binlog holds."""
    only_last: bool = False
    """`logged` has just the last GTID of each source, and has it even once its file is purged."""


class ErrantGtids(Struct, frozen=True):
    """The GTIDs that a replica has and its source lacks."""

    source: str
    count: int
    examples: list[str]
    only_memory_tables: bool = False
    """Each of them does nothing but empty a MEMORY table."""
    only_recovered_ddl: bool = False
    """Each is DDL of its source's, which its recovery has logged as its own."""


class Reading(Struct, frozen=True, omit_defaults=True):
    node: str
    tables: list[Contents]
    binlog: Binlog | None = None
    others: dict[str, list[str]] = {}
    """In a cluster, lines that stand for each object which belongs to no workload."""
    stopped: str = ""
    """Why it no longer follows its peers, and so cannot be expected to have every write."""
    cause: Cause | None = field(default=None, name="trait")
    """A set-up in which the node is documented to diverge."""
    out_of_step: bool = False
    """It stopped as a replica does that has gone on from the wrong position."""
    is_checked: bool = False
    """Though it has stopped, its objects were held to the states that it may be in."""
    repeats_ddl: bool = False
    """It stopped at a DDL statement that it had applied already."""
    errant: ErrantGtids | None = None
    ops_hidden: bool = False
    """Its binlog does not say which operations its peers' writes were."""


class Audit(_Event, tag="audit", frozen=True):
    """Nodes that should agree were read, at a time when no unknown operation could still land."""

    t: float
    readings: list[Reading]


class Durability(_Event, tag="durability", frozen=True):
    """A running node's settings."""

    node: str
    settings: dict[str, str]
    lossy: dict[Hazard, list[str]] = {}
    """Those that allow harm, as NAME=VALUE."""
    cause: Cause | None = field(default=None, name="trait")
    """A set-up in which a known bug loses writes."""
    page_bytes: int = 16384


class Injected(_Event, tag="injected", frozen=True):
    fault: Fault


class Restored(_Event, tag="restored", frozen=True):
    """A node's data and binlog were replaced from a backup."""

    node: str
    since: float
    """Writes that ended before this moment must be there. Later ones must form an unbroken run."""


class Isolated(_Event, tag="isolated", frozen=True):
    """Until the next of these, these nodes cannot get the confirmations that a write needs."""

    t: float
    nodes: list[str]


class Observed(_Event, tag="observed", frozen=True):
    state: NodeState


class Recovered(_Event, tag="recovered", frozen=True):
    recovery: Recovery


class Crashed(_Event, tag="crashed", frozen=True):
    """A node ended, or logged a crash, without being told to."""

    t: float
    node: str
    how: str
    log: list[str]
    corrupt_page: str = ""
    """What it logged about a corrupt page, if anything."""


class NotRecovered(_Event, tag="notrecovered", frozen=True):
    t: float
    node: str
    how: str
    log: list[str]
    corrupt_page: str = ""
    symptom: Symptom = Symptom.NONE
    particulars: tuple[str, ...] = ()
    signature: str = ""
    """Format 1 has the symptom and its particulars as this one text."""


class Diagnosed(_Event, tag="diagnosed", frozen=True):
    """The files that a node last recovered from bear the mark of a known bug."""

    node: str
    cause: Cause
    """It is added to the node's findings since the last fault."""
    files: list[str] = []
    """Those that bear the mark, if it says nothing of the others."""


Catalog = dict[str, str]
"""For each table, its definition and a checksum of its rows."""


class SchemaRead(_Event, tag="schemaread", frozen=True):
    """The schema after a DDL statement met a fault."""

    node: str
    statement: str
    outcome: Outcome
    before: Catalog
    after: Catalog
    """What the statement gave on a twin that nothing disturbed."""
    found: Catalog
    orphans: list[str] = []
    """Files that belong to no table."""
    damage: list[str] = []
    logged: bool | None = None
    """Whether the binlog has the whole statement; None without a binlog."""
    verb: str = field(default="", name="signature")
    prepare: list[str] = []
    """The statements that made `before`, for a ticket's instructions."""
    database: str = ""

    causes: tuple[Cause, ...] = ()
    """What the files of the damaged tables show."""
    amount: Amount = Amount()
    full_names: dict[str, list[str]] = {}
    """For names that are not those of objects in `database`."""
    evidence: tuple[Evidence, ...] = ()
    """What holds of the statement, and of all tables that are neither as before nor as after."""
    harms: list[Harm] = []
    """How each of those differs from the nearer of the two, and how far off the binlog is."""


class Statements(_Event, tag="statements", frozen=True):
    """One session has sent these, for a ticket's instructions. No check reads them."""

    texts: list[str]
    synced: int = 0
    """So many of them were made durable before the rest were sent."""
    interrupted: bool = False
    """The crash came before the last one's answer."""
    point: tuple[str, str, int] | None = None
    """The call of the last one before which it came, the name of that call's file, and its nth."""


class StatementRead(_Event, tag="statementread", frozen=True):
    """What became of the last statement before a crash, and of the binlog."""

    node: str
    statement: str
    verb: str
    interrupted: bool = False
    applied: list[str] = []
    not_applied: list[str] = []
    """The objects that it changes, if it is one transaction, by how each was found."""
    unlogged: int = 0
    """How many transactions the data has and the binlog lacks; negative for the reverse."""
    evidence: tuple[Evidence, ...] = ()


class Difference(Struct, frozen=True, omit_defaults=True):
    """How one of the user's objects differs from what it should be."""

    subject: str
    change: Change
    before: list[str] = []
    after: list[str] = []
    """A few of the rows or lines that only the one side has."""
    gone: int = 0
    new: int = 0
    objects: tuple[str, ...] = ()
    """Its name in full, if it belongs to a database."""
    unsafe_engine: str = ""
    causes: tuple[Cause, ...] = ()
    evidence: tuple[Evidence, ...] = ()

    @property
    def harm(self) -> Harm:
        change, (before, after) = self.change, map("\n".join, (self.before, self.after))
        if change in BROKEN and _BAD_PAGES.search(after):
            change = Change.PAGES
        lost = set(_KEY.findall(before)) - set(_KEY.findall(after))
        lacks = tuple(sorted(lost)) if change == Change.DEFINITION else ()
        return Harm(self.subject, change, self.gone, self.new, lacks)


class Compared(_Event, tag="compared", frozen=True):
    """The user's own data was checked, and compared with a record of it if there was one."""

    node: str
    case: str
    amount: Amount
    differences: list[Difference] = []
    results: bool = False
    """It was the results of the user's statements that were compared, after the audit."""
    twin: bool = False


class Unjudged(_Event, tag="unjudged", frozen=True):
    """Something could not be judged, or was tried in a weaker form, so the result is no pass."""

    reason: str


class Seeded(_Event, tag="seeded", frozen=True):
    """A node started from the user's data."""

    node: str
    names: list[str]
    """Their databases, and their objects in the scenario's."""


class Omitted(_Event, tag="omitted", frozen=True):
    """These were not compared."""

    items: list[LeftOut]


class MarkKept(_Event, tag="markkept", frozen=True):
    """A write that the harness sent at this moment, with no wait for the disk, has survived."""

    node: str
    t: float


class XaRead(_Event, tag="xaread", frozen=True):
    """An XA transaction that met a fault. Each state is "absent", "prepared" or "committed"."""

    node: str
    told: str
    """The furthest state that was acknowledged."""
    sent_commit: bool
    engine: str
    binlog: str | None


class AppStarted(_Event, tag="appstarted", frozen=True):
    app: str


class Confirmed(_Event, tag="confirmed", frozen=True, gc=False):
    """An application has told its user that a key is stored."""

    app: str
    t: float
    key: str


class KeysRead(_Event, tag="keysread", frozen=True):
    """An application's stored keys, in a reading that began at `t`."""

    app: str
    t: float
    node: str
    counts: list[tuple[str, int]]
    """How often each is stored. Older keys that it has not touched are left out."""
    final: bool
    """It has no write left to make for a key that it has confirmed."""
    repeated: list[tuple[str, int]] = []
    """Those of these keys that were stored more than once before it started, and how often."""


class AtStake(_Event, tag="atstake", frozen=True):
    """An application was writing these keys when its fault struck."""

    app: str
    keys: list[str]


class AppStopped(_Event, tag="appstopped", frozen=True):
    """An application ended after a fault, without being told to."""

    app: str
    how: str
    output: list[str]


class AppStalled(_Event, tag="appstalled", frozen=True):
    """An application confirmed nothing for this long after its database was back."""

    app: str
    seconds: float
    output: list[str]


class Reported(_Event, tag="reported", frozen=True):
    """A scenario's own check made a finding."""

    finding: Finding


class Checked(_Event, tag="checked", frozen=True):
    """A scenario's own check ran."""

    name: str


Event = (
    Serving
    | Ended
    | Table
    | Invoke
    | Complete
    | Audit
    | Durability
    | Injected
    | Restored
    | Isolated
    | Observed
    | Recovered
    | Crashed
    | NotRecovered
    | Diagnosed
    | SchemaRead
    | Statements
    | StatementRead
    | Compared
    | Omitted
    | Unjudged
    | Seeded
    | MarkKept
    | XaRead
    | AppStarted
    | Confirmed
    | KeysRead
    | AtStake
    | AppStopped
    | AppStalled
    | Reported
    | Checked
)
