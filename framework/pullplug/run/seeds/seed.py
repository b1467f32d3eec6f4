"""A cleanly stopped datadir in the cache that holds the user's data, and how it was made."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from pullplug.builds import cache
from pullplug.engines.contents import DATABASE
from pullplug.engines.data import mongo_data, original, sql_takeover
from pullplug.engines.data.original import Files
from pullplug.engines.data.source import DataKind, DataSource
from pullplug.engines.data.sql_datadir import SqlDatadir, remove_logs, survey
from pullplug.engines.identify import Target
from pullplug.engines.setup import Option, Setup
from pullplug.errors import PullplugError, Unavailable, os_errors
from pullplug.nodes.template import template
from pullplug.run.seeds import mongo, sql
from pullplug.run.seeds.workshop import WORK_SECONDS, Workshop, open_workshop
from pullplug.run.user_data import UserData
from pullplug.runtimes import sparse
from pullplug.settings.options import RunOptions
from pullplug.text import Progress, counted, say

_KEPT_DAYS = 7
# Raise this when what goes into a seed changes.
_REVISION = 2
_MANIFEST = "seed.json"
_SPARE_BYTES = 500 << 20
# Tables and indexes take about twice what their dump does, and a packed dump is a fifth of that.
_GROWTH, _PACKED_GROWTH = 2, 10
_WORK_DIR = "choose another --work-dir"


class Seed(msgspec.Struct, frozen=True):
    folder: str
    options: tuple[Option, ...]
    """What every server on it must be started with."""
    notes: tuple[str, ...]
    """What was changed in the copy, or switched off."""
    rows: dict[str, int]
    """For each table whose rows are all compared, by label, how many it has."""
    database: str
    """The user's database if there is just one, and otherwise the scenario's."""
    names_taken: list[str]
    """The user's databases, and what they have in the scenario's."""
    megabytes: int
    elsewhere: tuple[str, ...]

    @property
    def data(self) -> Path:
        return Path(self.folder, "data")

    @property
    def row_store(self) -> Path:
        return Path(self.folder, "rows")

    def applied_to(self, setup: Setup) -> Setup:
        options = (*setup.options, *self.options)
        return replace(setup, options=options, users_mb=self.megabytes, elsewhere=self.elsewhere)

    def require_room(self, folder: Path) -> None:
        """For one more node."""
        needed = (self.megabytes << 20) + _SPARE_BYTES
        original.require_room(folder, needed, "A server's copy of your data", _WORK_DIR)


def seed_for(target: Target, source: DataSource, setup: Setup, options: RunOptions) -> Seed:
    """Get the seed from the cache, or make it. A dump is known by its content."""
    engine = target.engine
    if not source.applies_to(engine.identity.family):
        raise Unavailable("settings", f"{engine.identity} cannot start from {source}.")
    fixed = engine.template_setup(setup)
    if not source.mongo and not source.physical:
        shaping = sql_takeover.SHAPING_A_LOAD
        own = (o for o in setup.options if engine.option_key(o[0]) in shaping)
        fixed = replace(fixed, options=(*fixed.options, *own))
    if source.physical:
        original.refuse_if_open(source)
    files, datadir = _files_of(source, target)
    content = original.stamp(files) if source.physical else original.content_digest(files)
    # A folder with one database's .bson files gives that database its name.
    name = source.path.name if any(re.fullmatch(r"[^/]+\.bson.*", f) for f in files) else ""
    made_of = (_REVISION, content, name, fixed.options, datadir and datadir.options)
    key = hashlib.sha256(repr(made_of).encode()).hexdigest()[:16]
    dbms, maker = target.dbms, _Maker(target, source, fixed, options, files, datadir)
    folder = cache.ensure(
        cache.USERS_DATA, f"{dbms.family}-{dbms.version}-{dbms.build}-{key}", maker.fill
    )
    cache.mark_used(folder)
    seed = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=Seed)
    return msgspec.structs.replace(seed, folder=str(folder))


def _files_of(source: DataSource, target: Target) -> tuple[Files, SqlDatadir | None]:
    with os_errors(f"read {source}"):
        if source.kind in (DataKind.DATADIR, DataKind.BACKUP):
            datadir = survey(source, target.engine.identity)
            return datadir.files, datadir
        if source.kind == DataKind.DB_PATH:
            return mongo_data.db_path_files(source.path), None
        return original.list_files(source.path) if source.path.is_dir() else {"": source.path}, None


@dataclass(frozen=True)
class _Maker:
    target: Target
    source: DataSource
    setup: Setup
    options: RunOptions
    files: Files
    datadir: SqlDatadir | None

    def fill(self, folder: Path) -> None:
        source, size = self.source, self._expected_bytes()
        say(f"preparing {source} for {self.target.engine.identity}, once")
        folder.chmod(0o700)
        cache.remove_unused(cache.USERS_DATA, _KEPT_DAYS)
        for place, remedy in ((folder, "set PULLPLUG_CACHE"), (self.options.work_dir, _WORK_DIR)):
            original.require_room(place, 2 * size + _SPARE_BYTES, f"Preparing {source}", remedy)
        setup = replace(
            self.setup, users_mb=size >> 20 or 1, redo_mb=None if source.physical else 256
        )
        with open_workshop(self.target, source, setup, self.options) as shop:
            self._start_server(shop)
            seed = _examine(shop, folder)
            shop.node.stop()
            shop.node.require_in_bounds()
            shop.node.sandbox.save_data(folder / "data")
        if not source.mongo:
            remove_logs(folder / "data")
        for name in self.target.engine.identity_files:
            (folder / "data" / name).unlink(missing_ok=True)
        megabytes = (sparse.allocated_bytes(folder / "data") >> 20) + 1
        seed = msgspec.structs.replace(seed, megabytes=megabytes)
        (folder / _MANIFEST).write_bytes(msgspec.json.encode(seed))

    def _expected_bytes(self) -> int:
        size = original.size_of(self.files)
        if self.source.physical:
            return size
        packed = any(path.suffix in (".gz", ".zst") for path in self.files.values())
        return size * (_PACKED_GROWTH if packed else _GROWTH)

    def _start_server(self, shop: Workshop) -> None:
        sandbox = shop.node.sandbox
        if not self.source.physical:
            sandbox.load_data(template(self.target, self.setup, self.options))
            return mongo.load_dump(shop) if self.source.mongo else sql.load_dump(shop)
        in_container = bool(self.target.engine.build.container_image)
        copy = shop.scratch / "copy" if in_container else sandbox.local_root() / "data"
        original.copy_files(self.files, copy)
        if self.datadir:
            self.datadir.write_binlog_index(copy)
        if in_container:
            sandbox.load_data(copy)
        sql.adopt_datadir(shop, self.datadir) if self.datadir else mongo.adopt_db_path(shop)


def _examine(shop: Workshop, folder: Path) -> Seed:
    """Read all the data, and refuse what is damaged already: no fault could be judged on it."""
    node, data = shop.node, UserData(folder, "", set)
    with node.admin(WORK_SECONDS) as admin:
        reader = admin.contents()
        tables = data.objects(reader, tables_only=True) if shop.source.physical else []
        tables = [item for item in tables if not item.rows_left_out]
        harmed = {found.subject: found.after[0] for found in data.check(node, reader, tables)}
        reading = data.read_with(node, reader, Progress("reading your data", unit="rows"))
    own = {label: item for label, item in reading.objects.items() if not item.built_in}
    for label, item in own.items():
        if item.has_rows and item.error and not item.locked:
            harmed.setdefault(label, item.error)
    for label, problem in harmed.items():
        if not sql_takeover.is_by_design(problem):
            others = f" (and {counted(len(harmed) - 1, 'other')})" * (len(harmed) > 1)
            raise shop.refusal(f"{label}{others} cannot be read or is damaged: {problem}")
    databases = {item.database for item in own.values() if item.database}
    if not databases:
        raise PullplugError(f"There is no table or collection of yours in {shop.source}.")
    return Seed(
        str(folder),
        tuple(shop.fixed),
        node.recorder.notes,
        {k: len(rows) for k, rows in reading.rows.items() if not own[k].rows_left_out},
        min(databases) if len(databases) == 1 else DATABASE,
        [*databases, *(item.name for item in own.values() if item.database == DATABASE)],
        megabytes=0,
        elsewhere=node.setup.elsewhere,
    )
