"""The contents of results.json. Keys, verdicts and kinds may be added, and are never removed."""

from msgspec import Struct

from pullplug.results.call_map import CallMap
from pullplug.results.model import Cell, Known, LeftOut, Result

FORMAT = 1


class MigrationOutcome(Struct, frozen=True):
    """One schema that a crash in a migration can leave."""

    applied: int
    """How many of its statements are whole."""
    states: int
    harm: list[str] = []
    """The objects that are as no statement left them."""
    left_on_disk: list[str] = []
    binlog: str = ""
    run_again: str = ""
    resume: str = ""
    """What came of running all of the migration once more, and of running only its rest."""
    last_applied: str = ""


class StatementOnReplicas(Struct, frozen=True):
    """What crashes in one statement did to the nodes that only apply it."""

    place: str
    statement: str
    states: int
    """Those that were judged, whichever node crashed."""
    harmed: int
    harms: list[str] = []


class Sweep(Struct, frozen=True):
    points: int
    covered: int
    """The points all of whose states got a verdict."""
    states: int
    """The distinct ones."""
    recovered: int
    seconds: float
    """From the start of the first recovery to the end of the last."""
    pruned: list[LeftOut] = []
    outcomes: list[MigrationOutcome] = []
    shard: str = ""
    other_shards_points: int = 0
    tests: int = 0
    statements: int = 0
    """What a search has swept."""
    maps: list[CallMap] = []
    """One for each shard. A search has none."""
    depth: int = 1
    """The most crashes that were allowed to lead to one state."""
    replicas: list[StatementOnReplicas] = []


class Run(Struct, kw_only=True):
    format: int = FORMAT
    pullplug: str = ""
    started: str = ""
    finished: bool = False
    """False while the run is under way, and after it was interrupted."""
    arguments: list[str] = []
    answer: list[str] = []
    """For a run with the user's own config: what it loses and what to change, in plain words."""
    host: dict[str, Cell] = {}
    known: list[Known] = []
    """The user's own known findings, as they stood."""
    sweep: Sweep | None = None
    results: list[Result]
