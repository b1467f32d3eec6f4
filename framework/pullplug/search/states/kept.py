"""A failing state on the disk: its record, and its point in that, to be built again at any time."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from pullplug.crashmodel.models import FsModel
from pullplug.crashmodel.versions import Tree
from pullplug.engines.contents import StoredObject
from pullplug.engines.identify import Target
from pullplug.engines.setup import Setup
from pullplug.engines.statements import Effect, text_of
from pullplug.history.events import Event
from pullplug.oracle.row_sets import Part, RowSet, RowSets
from pullplug.oracle.snapshot import Snapshot
from pullplug.oracle.stages import Promise, Sent, Stage
from pullplug.results.files import inside, read_versioned, write_json
from pullplug.results.model import Dbms, LeftOut
from pullplug.runtimes import sparse
from pullplug.runtimes.state_folder import StateFolder
from pullplug.search.states.boots import image_after
from pullplug.search.states.leftovers import LeftoverFinder
from pullplug.search.states.material import Material, material_of
from pullplug.search.states.record import DATA, Crash, Record, State

FORMAT = 1
RECORD = "record"
"""The folder, inside a result's own."""
MANIFEST = "state.json"
_ROWS = "rows"


class KeptReading(Struct, frozen=True):
    version: str
    objects: dict[str, StoredObject]
    rows: dict[str, list[str]]
    """For each table, the names of the files that hold its rows."""
    ignored: list[str]
    left_out: list[LeftOut]
    used_values: dict[str, int]


class KeptStage(Struct, frozen=True):
    reading: KeptReading | None
    logged: int | None


class KeptStatement(Struct, frozen=True):
    text: str
    effect: Effect
    after: KeptStage
    refused: bool = False
    parts: list["KeptStatement"] = []


class KeptState(Struct, frozen=True):
    format: int
    name: str
    dbms: Dbms
    setup: Setup
    port: int
    model: FsModel
    crashes: list[Crash]
    history: list[Event]
    """As far as it had come at the first crash."""
    moment: float
    acknowledged: KeptStage
    latest: KeptStatement | None
    interrupted: bool
    brought: list[str] = []


def keep_state(material: Material, state: State, dbms: Dbms, folder: Path) -> None:
    """Make `folder`, with all that `open_state` needs."""
    record, promise = material.record, state.promise
    (folder / _ROWS).mkdir(parents=True)
    write_tree(material, material.base, folder)
    for crash in state.crashes:
        shutil.copyfile(record.folder / crash.calls, folder / crash.calls)
    kept = KeptState(
        *(FORMAT, material.name, dbms, record.setup, record.port, record.model),
        crashes=list(state.crashes),
        history=record.history_of(state),
        moment=state.moment,
        acknowledged=_keep_stage(promise.acknowledged, folder),
        latest=_keep_statement(promise.latest, folder) if promise.latest else None,
        brought=record.brought,
        interrupted=promise.interrupted,
    )
    write_json(folder / MANIFEST, kept)


def write_tree(material: Material, tree: Tree, folder: Path) -> None:
    """Write a datadir into `folder`, with holes in place of its zeros."""
    (folder / DATA).mkdir(parents=True)
    StateFolder(folder).become(tree, DATA, material.blocks)


def read_state(folder: Path) -> KeptState:
    return read_versioned(folder / MANIFEST, KeptState, FORMAT)


@contextlib.contextmanager
def open_state(folder: Path, target: Target, scratch: Path) -> Iterator[tuple[Material, State]]:
    """Build a kept state again, from a copy of its folder in `scratch`."""
    kept = read_state(folder)
    sparse.copy_tree(folder, scratch)
    is_sql = "sql" in target.engine.capabilities
    record = Record(scratch, kept.setup, kept.port, kept.model, is_sql, events=kept.history)
    record.brought = kept.brought
    latest = _open_statement(kept.latest, scratch, is_sql) if kept.latest else None
    promise = Promise(_open_stage(kept.acknowledged, scratch), latest, kept.interrupted)
    with material_of(kept.name, record, target) as material:
        finder = LeftoverFinder(material.base, target.engine.roles.get("temp", ""))
        changes = finder.changes(image_after(kept.crashes, material).tree())
        state = State(changes, tuple(kept.crashes), promise, -1, kept.moment, kept.moment)
        yield material, state


def _keep_statement(sent: Sent, folder: Path) -> KeptStatement:
    after, parts = _keep_stage(sent.after, folder), [_keep_statement(p, folder) for p in sent.parts]
    return KeptStatement(text_of(sent.command), sent.effect, after, bool(sent.error), parts)


def _open_statement(kept: KeptStatement, folder: Path, is_sql: bool) -> Sent:
    command = kept.text if is_sql else msgspec.json.decode(kept.text)
    error = "It was refused." if kept.refused else ""
    parts = tuple(_open_statement(part, folder, is_sql) for part in kept.parts)
    return Sent(command, kept.effect, 0.0, 0.0, error, _open_stage(kept.after, folder), parts)


def _keep_stage(stage: Stage, folder: Path) -> KeptStage:
    if (reading := stage.reading) is None:
        return KeptStage(None, stage.logged)
    for part in (part for rows in reading.rows.values() for part in rows.parts):
        shutil.copyfile(part.path, folder / _ROWS / part.path.name)
    names = {label: [part.path.name for part in rows.parts] for label, rows in reading.rows.items()}
    ignored = sorted(reading.ignored)
    kept = KeptReading(
        reading.version, reading.objects, names, ignored, reading.left_out, reading.used_values
    )
    return KeptStage(kept, stage.logged)


def _open_stage(stage: KeptStage, folder: Path) -> Stage:
    if (kept := stage.reading) is None:
        return Stage(None, stage.logged)
    rows = {
        label: RowSet(tuple(Part.at(inside(folder / _ROWS, name)) for name in names))
        for label, names in kept.rows.items()
    }
    reading = Snapshot(RowSets(folder / _ROWS), kept.version, kept.objects, rows)
    reading.ignored, reading.left_out = set(kept.ignored), kept.left_out
    reading.used_values = kept.used_values
    return Stage(reading, stage.logged)
