"""Writes a failure in each form that can hold it."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pullplug.cases.plans import plan
from pullplug.cases.sql import script
from pullplug.engines.contents import DATABASE, ObjectKind
from pullplug.engines.identity import Identity
from pullplug.engines.setup import Setting
from pullplug.engines.statements import text_of
from pullplug.results.model import FaultKind
from pullplug.search.follow_up import Case

_MYSQL_CRASH = "--source include/kill_and_restart_mysqld.inc\n"
_MARIADB_CRASH = "--let $shutdown_timeout = 0\n--source include/restart_mysqld.inc\n"
_DELIMITER = "|;|"
_REMOVED_FROM_MARIADB = "innodb_idle_flush_pct"


def exported(case: Case, identity: Identity, given: Sequence[Setting]) -> Iterator[tuple[str, str]]:
    """Each file's suffix and text. There are none for a program, or if a statement is not UTF-8.

    The files hold the `given` settings too, so that they fail with no options.
    """
    state, record = case.judged.state, case.material.record
    users = {
        f"{each.family}:{each.name}" if each.family else each.name: (
            "1" if each.value is None else each.value
        )
        for each in given
        if each.applies_to(identity.family)
    }
    live = replace(case.plan, settings=users | case.plan.settings)
    sent = case.action.statements[: case.action.prepared + state.statement + 1]
    if case.action.program or any(isinstance(each, str) and each != text_of(each) for each in sent):
        return
    rate = f", in {case.hits} of {len(case.live)} live runs" if case.live else ""
    about = " ".join(f"On {identity}{rate}: {case.judged.result.summary}".split())
    yield plan.SUFFIX, plan.plan_text(replace(live, about=about))
    crash, *later = state.crashes or [None]
    # The other forms can crash only once, between two statements, and stop at an error.
    if not (record.is_sql and sent and crash) or later or crash.point or crash.seed is not None:
        return
    if case.action.load or record.topology or any(number < len(sent) for number in record.refused):
        return
    settings = [f"{name.rpartition(':')[2]}={value}" for name, value in live.settings.items()]
    cut = crash.kind == FaultKind.POWER_CUT
    directives = [*(f"set {setting}" for setting in settings), *["power_cut"] * cut]
    directives += [f"fs_model {live.fs_model}"] if cut and live.fs_model else []
    header = "".join(f"-- pullplug: {directive}\n" for directive in directives)
    statements = list(map(text_of, sent))
    body = _joined(statements, "DELIMITER {}\n")
    yield script.SUFFIX, f"-- {about}\n{header}{body}"
    if not cut:
        mariadb = identity.family == "mariadb"
        yield ".test", f"# {about}\n{mysqltest(statements, _readings(case), mariadb)}"
        # mariadb-test-run fails a case whose server warns, as it does of a removed setting.
        options = [f"--{s}" for s in settings if not (mariadb and _REMOVED_FROM_MARIADB in s)]
        yield ".opt" if mariadb else "-master.opt", " ".join(options) + "\n"


def mysqltest(statements: list[str], readings: list[str], mariadb: bool) -> str:
    """A case that stops with an error unless each reading is the same after a kill as before."""
    needs = "--source include/have_innodb.inc\n--source include/have_partition.inc\n" * mariadb
    body = _joined(
        [f"CREATE DATABASE {DATABASE}", f"USE {DATABASE}", *statements], "--delimiter {}\n"
    )
    before = "".join(f"--let $before{n} = `{query}`\n" for n, query in enumerate(readings))
    after = "".join(
        f"--let $after = `{query}`\nif ($after != $before{n}) {{\n"
        f"  --die The reading differs after the kill: {query}\n}}\n"
        for n, query in enumerate(readings)
    )
    crash = _MARIADB_CRASH if mariadb else _MYSQL_CRASH
    return f"{needs}{body}{before}{crash}{after}DROP DATABASE {DATABASE};\n"


def _readings(case: Case) -> list[str]:
    """A query for each table or sequence that the findings name, or else for all of them."""
    reading = case.judged.state.promise.acknowledged.reading
    harmed = {name for finding in case.judged.result.findings for name in finding.objects}
    items = [item for item in reading.objects.values() if item.full_names] if reading else []
    queries = []
    for item in [item for item in items if item.full_names[0] in harmed] or items:
        # mysqltest ends a query at a backtick, so only names that need none can be read.
        name = f"{item.database}.{item.name}"
        if re.fullmatch(r"\w+\.\w+", name):
            if item.kind == ObjectKind.SEQUENCE:
                queries.append(f"SELECT next_not_cached_value FROM {name}")
            elif item.has_rows:
                queries.append(f"CHECKSUM TABLE {name}")
    return queries


def _joined(statements: list[str], change_delimiter: str) -> str:
    """A statement that has a semicolon of its own gets another delimiter."""
    return "".join(
        f"{change_delimiter.format(_DELIMITER)}{text}\n{_DELIMITER}\n{change_delimiter.format(';')}"
        if ";" in text or "#" in text or "--" in text
        else f"{text};\n"
        for text in statements
    )
