"""What a sweep records: one of the built-in actions, or the statements of a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pullplug.cases.sql.script import read_script
from pullplug.engines.contents import DATABASE
from pullplug.engines.identify import Target
from pullplug.engines.sql.options import NO_GTIDS, SQL_FILE_DEFAULTS
from pullplug.engines.sql.session import quote_name
from pullplug.engines.statements import Command
from pullplug.errors import PullplugError
from pullplug.run.seeds.seed import seed_for
from pullplug.settings.merge import users_setup
from pullplug.settings.options import RunOptions
from pullplug.text import check_choice, shortened
from pullplug.workloads.program import check_command

ACTIONS = ("commit", "xa", "ddl", "rotate", "recovery")
MAX_SWEPT = 10_000
_MAX_FILE_MEGABYTES = 128
_OWN_DATABASE = ["CREATE DATABASE ddl", "USE ddl"]
_SQL_DDL = [
    *_OWN_DATABASE,
    "CREATE TABLE t (id INT PRIMARY KEY, v INT) ENGINE=InnoDB",
    "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)",
    "ALTER TABLE t ADD COLUMN w INT DEFAULT 7, ALGORITHM=COPY",
]
_MONGO_DDL: list[Command] = [
    {"insert": "c", "documents": [{"_id": n, "v": n} for n in range(20)]},
    {"createIndexes": "c", "indexes": [{"key": {"v": 1}, "name": "v"}]},
]
_XA = [
    "CREATE TABLE xa (id INT PRIMARY KEY) ENGINE=InnoDB",
    *("XA START 'x'", "INSERT INTO xa VALUES (1)", "XA END 'x'"),
    *("XA PREPARE 'x'", "XA COMMIT 'x'"),
]


@dataclass(frozen=True)
class Action:
    name: str
    statements: Sequence[Command] = ()
    prepared: int = 0
    """So many of the first statements only set the scene. They are durable before the rest run."""
    lines: Sequence[int] = ()
    """Where each statement stands in its file."""
    load: Literal["", "before", "during", "killed"] = ""
    """One client's commits come before the action, or are the action, or end in a kill whose
    recovery is the action."""
    settings: Mapping[str, object] = field(default_factory=dict)
    defaults: Mapping[str, object] = field(default_factory=dict)
    """Settings that give way to the user's."""
    foreign: bool = False
    """The statements were not written for this. Some fail, and some use engines that promise
    nothing about crashes."""
    may_fail: bool = False
    is_migration: bool = False
    program: Sequence[str] = ()
    """A migration that sends its own statements, to this `database`."""
    database: str = DATABASE

    @property
    def swept(self) -> Sequence[Command]:
        return self.statements[self.prepared :]

    def line(self, number: int) -> str:
        return f"line {self.lines[number]}" if self.lines else f"statement {number + 1}"

    def place(self, number: int) -> str:
        """Names one of the statements in messages."""
        return f"{self.name}, {self.line(number)}"


def users_database(target: Target, options: RunOptions) -> str | None:
    """The database in which a migration begins; None without --dbms-data."""
    if not (source := options.data_for(target.engine)):
        return None
    return seed_for(target, source, users_setup(target.engine, options), options).database


def named_action(name: str, sql: bool, database: str | None) -> Action:
    """`name` is one of ACTIONS or an SQL file, which with the user's `database` is a migration."""
    is_file = name not in ACTIONS and ("." in name or "/" in name)
    if not is_file:
        check_choice("file or an action", name, ACTIONS)
    if not sql and name not in ("commit", "ddl", "recovery"):
        raise PullplugError(f"Only an SQL server can be swept for {name}.")
    if is_file:
        return _file_action(Path(name), database)
    if name in ("commit", "recovery"):
        return Action(name, load="during" if name == "commit" else "killed")
    if name == "xa":
        return Action(name, _XA, prepared=1, load="before")
    rotate = ["FLUSH NO_WRITE_TO_BINLOG BINARY LOGS"]
    statements = rotate if name == "rotate" else _SQL_DDL if sql else _MONGO_DDL
    return Action(name, statements, len(statements) - 1, load="before")


def program_action(words: Sequence[str], database: str | None, shown: Sequence[str]) -> Action:
    """`shown` are its words without their secrets."""
    check_command(words)
    name = shortened(" ".join([Path(words[0]).name, *shown[1:]]), 40)
    return Action(name, is_migration=True, program=words, database=database or DATABASE)


def _file_action(path: Path, database: str | None) -> Action:
    if path.is_file() and path.stat().st_size > _MAX_FILE_MEGABYTES << 20:
        raise PullplugError(
            f"{path} is over {_MAX_FILE_MEGABYTES} MB. Give the dump as --dbms-data, and only the "
            "statements to be swept as the file."
        )
    script = read_script(path)
    if script.has_sessions or script.transactions or script.after:
        raise PullplugError(
            f"A sweep sends statements on one connection, and {path.name} has a `session`, "
            "`transaction` or `after` directive."
        )
    statements = [statement for _, statement in script.body()]
    is_migration = bool(database) or script.sweep_from is not None
    statements += script.selects if is_migration else []
    prepared = (script.sweep_from or 0) if is_migration else len(statements) - 1
    if not 0 <= prepared < len(statements) <= prepared + MAX_SWEPT:
        raise PullplugError(f"A sweep takes 1 to {MAX_SWEPT:,} statements of {path.name}.")
    lead = [f"USE {quote_name(database)}"] if database else _OWN_DATABASE
    return Action(
        path.name,
        [*lead, *(statement.text.decode(errors="surrogateescape") for statement in statements)],
        len(lead) + prepared,
        [*(0 for _ in lead), *(statement.line for statement in statements)],
        settings=script.settings,
        defaults={**SQL_FILE_DEFAULTS, **({} if script.uses_gtids else NO_GTIDS)},
        is_migration=is_migration,
    )
