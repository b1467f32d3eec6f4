"""What a NAME.crash.sql file asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from pullplug.cases.sessions import MAIN
from pullplug.cases.sql.parameters import Template
from pullplug.cases.sql.statements import DIRECTIVES, Directive, Statement, read_statements
from pullplug.checks.history_check import MIN_ACKNOWLEDGED
from pullplug.crashmodel.models import FsModel, parse_model
from pullplug.engines.identity import SQL_FAMILIES
from pullplug.engines.setup import parse_setting
from pullplug.engines.sql.classifier import SqlKind, kind_of
from pullplug.errors import PullplugError
from pullplug.text import check_choice

SUFFIX = ".crash.sql"
_READS = ("SELECT", "WITH", "TABLE")
_DML = ("INSERT", "REPLACE", "UPDATE", "DELETE", "SET", "DO", "SAVEPOINT", *_READS)
_SAVEPOINT = re.compile(rb"RELEASE\s+SAVEPOINT\b|ROLLBACK\s+(WORK\s+)?TO\b", re.I)
_GTID_VARIABLE = re.compile(rb"(^SET\s+(\w+\s+)?|@@(\w+\.)?)gtid_(next|purged|executed)\b", re.I)


@dataclass
class Script:
    path: Path
    families: list[str] = field(default_factory=lambda: ["sql"])
    settings: dict[str, str | None] = field(default_factory=dict)
    power_cut: bool = False
    fs_model: FsModel | None = None
    clients: int = 4
    commits: int | None = None
    recovery_time: bool = False
    length: int = 0
    """How many statements come before the closing SELECTs."""
    selects: list[Statement] = field(default_factory=list)
    transactions: list[list[Statement]] = field(default_factory=list)
    after: list[Statement] = field(default_factory=list)
    has_sessions: bool = False
    uses_gtids: bool = False
    sweep_from: int | None = None
    """How many statements come before the `sweep` directive. Only a sweep reads it."""

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(SUFFIX)

    def body(self) -> Iterator[tuple[str, Statement]]:
        """Each statement with its session. It is read anew, since a dump may exceed memory."""

        def in_sessions() -> Iterator[tuple[str, Statement]]:
            session = MAIN
            for part in read_statements(self.path):
                if isinstance(part, Statement):
                    yield session, part
                elif part.word == "session":
                    session = part.rest

        return islice(in_sessions(), self.length)

    def error(self, line: int, problem: object) -> PullplugError:
        return PullplugError(f"{self.path.name}, line {line}: {problem}")


def read_script(path: Path) -> Script:
    script = Script(path)
    section: list[Statement] | None = None
    for part in read_statements(path):
        if isinstance(part, Directive):
            try:
                section = _apply_directive(script, part, section)
            except PullplugError as error:
                raise script.error(part.line, error) from None
        elif section is None:
            script.uses_gtids |= bool(_GTID_VARIABLE.search(part.text[:200]))
            script.selects.append(part)
            if not _is_select(part):
                script.length += len(script.selects)
                script.selects.clear()
        elif section is script.after or part.verb in _DML or _SAVEPOINT.match(part.text):
            section.append(part)
        elif part.verb not in ("BEGIN", "START", "COMMIT"):
            problem = f"{part.verb} could end the transaction. Use {', '.join(_DML[:4])} or SELECT."
            raise script.error(part.line, problem)
    if script.transactions and script.after:
        raise script.error(script.after[0].line, "A file has transactions or `after`, not both.")
    if script.fs_model and not script.power_cut:
        raise PullplugError(f"{path.name} names an fs_model, and has no `-- pullplug: power_cut`.")
    if not (script.length or script.selects or any(script.transactions)):
        raise PullplugError(f"{path.name} has no statement to run before the crash.")
    script.transactions = [statements for statements in script.transactions if statements]
    _check_load(script)
    return script


def _check_load(script: Script) -> None:
    name = script.path.name
    for statement in (each for statements in script.transactions for each in statements):
        try:
            Template(statement.text)
        except PullplugError as error:
            raise script.error(statement.line, error) from None
    if (script.commits or script.recovery_time) and not script.transactions:
        word = "commits" if script.commits else "recovery_time"
        raise PullplugError(f"{name} has `{word}`, and no `-- pullplug: transaction` for it.")
    if script.recovery_time and (script.commits or script.power_cut):
        raise PullplugError(
            f"{name} has `recovery_time`, which kills the server when its log is full. Leave out "
            "`commits` and `power_cut`."
        )


def _is_select(statement: Statement) -> bool:
    """As far as words can tell. A reading is read-only, so the server catches the rest."""
    words = set(statement.text.upper().split()) if statement.verb in _READS else None
    if words is None or b"INTO" in words or {b"FOR", b"UPDATE"} <= words:
        return False
    return kind_of(statement.text) != SqlKind.WRITE


def _apply_directive(
    script: Script, said: Directive, section: list[Statement] | None
) -> list[Statement] | None:
    """Returns where the next statements go."""
    word = said.word.replace("-", "_")
    check_choice("directive", word, DIRECTIVES)
    if said.rest and word in ("after", "transaction", "power_cut", "recovery_time", "sweep"):
        raise PullplugError(f"Nothing may follow `{word}` on its line.")
    if word == "after":
        return script.after
    if word == "transaction":
        script.transactions.append([])
        return script.transactions[-1]
    if word == "session":
        if section is not None or not re.fullmatch(r"[\w-]+", said.rest):
            raise PullplugError(
                "`session` takes one name, and comes before any `after` or `transaction`."
            )
        script.has_sessions = True
    elif word == "sweep":
        if section is not None or script.sweep_from is not None:
            raise PullplugError("`sweep` comes once, before any `after` or `transaction`.")
        script.sweep_from = script.length + len(script.selects)
    elif word == "power_cut":
        script.power_cut = True
    elif word == "recovery_time":
        script.recovery_time = True
    elif word == "commits":
        if not re.fullmatch(r"[0-9]{1,9}", said.rest) or int(said.rest) < MIN_ACKNOWLEDGED:
            raise PullplugError(
                f"`commits` needs a number from {MIN_ACKNOWLEDGED} up, as in "
                "`-- pullplug: commits 5000`."
            )
        script.commits = int(said.rest)
    elif word == "fs_model":
        script.fs_model = parse_model(said.rest)
    elif word == "set":
        setting = parse_setting(said.rest)
        script.settings[f"{setting.family or 'sql'}:{setting.name}"] = setting.value
    elif word == "dbms":
        script.families = said.rest.replace(",", " ").split() or [""]
        for family in script.families:
            check_choice("family of SQL servers", family, (*SQL_FAMILIES, "sql"))
    elif said.rest.isdecimal() and len(said.rest) < 5:
        script.clients = int(said.rest)
    else:
        raise PullplugError("`clients` needs a number, as in `-- pullplug: clients 4`.")
    return section
