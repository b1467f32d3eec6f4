"""`pullplug app`: run the user's own program through database faults."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w
import typer

from pullplug.cli import app
from pullplug.cli.suite import pytest_in
from pullplug.errors import PullplugError
from pullplug.option_table import REACH
from pullplug.runtimes.interrupts import run_child
from pullplug.runtimes.scratch import empty_folder
from pullplug.settings.application import (
    CLUSTER_FAULTS,
    FOLDER_VARIABLE,
    SERVER_FAULTS,
    TOPOLOGIES,
    AppSettings,
    words_of,
)
from pullplug.settings.project import read_project
from pullplug.workloads.program import check_command

_USAGE = "pullplug app --confirmed REGEX --stored QUERY -- COMMAND..."
_SQL_SERVER, _MONGODB_SERVER = "mysql:8.4", "mongodb:8.0"
_FAULTS = ", ".join((*SERVER_FAULTS, *CLUSTER_FAULTS))


def _text(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


@app.command("app", context_settings={"ignore_unknown_options": True})
def application(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PYTEST OPTIONS] -- COMMAND...", show_default=False),
    ] = None,
    confirmed: Annotated[
        str, _text("REGEX", "Group 1, on a line of output, is a key that the program confirms.")
    ] = "",
    stored: Annotated[
        str, _text("QUERY", "Lists the stored keys: a SELECT, or COLLECTION.FIELD on MongoDB.")
    ] = "",
    dbms: Annotated[
        list[str] | None,
        _text("SPEC", f"Repeatable. The default is {_SQL_SERVER} or {_MONGODB_SERVER}."),
    ] = None,
    fault: Annotated[list[str] | None, _text("NAME", f"Repeatable. Only these: {_FAULTS}.")] = None,
    cluster: Annotated[bool, typer.Option("--cluster", help="Add the failovers.")] = False,
    topology: Annotated[str, _text("NAME", f"Of the cluster: {', '.join(TOPOLOGIES)}.")] = "",
    drive: Annotated[str, _text("COMMAND", "Sends requests to the program, once it listens.")] = "",
    ready: Annotated[str, _text("TEXT", "Start --drive when the program has printed this.")] = "",
    database: Annotated[str, _text("NAME", "The database of --dbms-data that it uses.")] = "",
    at: Annotated[str, _text("REGEX", "Strike only transactions with a write that matches.")] = "",
    reach: Annotated[list[str] | None, _text(REACH.metavar, REACH.help.capitalize())] = None,
    start_timeout: Annotated[
        float, _text("SECONDS", "The wait for its first confirmation. The default is 30.")
    ] = 0,
) -> None:
    """Run your program through database faults, and check that it loses and repeats nothing.

    It finds the database in DATABASE_URL, or by {host}, {port}, {user}, {password} and {database}
    in its words. It must go on writing until it is stopped. What is left out here comes from
    [tool.pullplug.app] in pyproject.toml. Other options go to pytest, such as --dbms-data,
    --dbms-config, --dbms-set, --max-recovery and --reports-dir.
    """
    for_pytest, command = _split(words or [])
    given = {
        "command": command,
        "confirmed": confirmed,
        "stored": stored,
        "faults": [name.strip() for names in fault or () for name in names.split(",")],
        "cluster": cluster,
        "topology": topology,
        "drive": drive,
        "ready": ready,
        "database": database,
        "at": at,
        "reach": reach,
        "start-timeout": start_timeout,
    }
    settings = _settings({key: value for key, value in given.items() if value}, for_pytest)
    for each in filter(None, map(words_of, (settings.command, settings.drive))):
        check_command(each)
    if not dbms and not any(word.startswith("--dbms-matrix") for word in for_pytest):
        dbms = [_MONGODB_SERVER if settings.is_for_mongodb else _SQL_SERVER]
    raise typer.Exit(_run(settings, [*(f"--dbms={spec}" for spec in dbms or ()), *for_pytest]))


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """The options for pytest, and the command. The parser has dropped the `--` between them."""
    after = len(sys.argv) - sys.argv.index("--") - 1 if "--" in sys.argv else 0
    return words[: len(words) - after], words[len(words) - after :]


def _settings(given: dict[str, Any], for_pytest: list[str]) -> AppSettings:
    path = Path("pyproject.toml")
    project = read_project(path) if path.is_file() and "command" not in given else None
    if for_pytest and not for_pytest[0].startswith("-"):
        raise PullplugError(f"Put `--` before the command, as in: {_USAGE}")
    values = (msgspec.to_builtins(project.app) if project and project.app else {}) | given
    names = {"command": "a command", "confirmed": "--confirmed", "stored": "--stored"}
    if missing := [name for key, name in names.items() if key not in values]:
        raise PullplugError(f"This needs {' and '.join(missing)}, as in: {_USAGE}")
    settings = msgspec.convert(values, AppSettings)
    settings.check()
    return settings


def _run(settings: AppSettings, arguments: list[str]) -> int:
    with empty_folder() as folder:
        table = {"tool": {"pullplug": {"app": msgspec.to_builtins(settings)}}}
        project = folder / "pyproject.toml"
        project.write_text(tomli_w.dumps(table), encoding="utf-8")
        command = [*pytest_in(folder), "-q", "--tb=no", "-rN", str(project), *arguments]
        return run_child(command, {**os.environ, FOLDER_VARIABLE: os.getcwd()}).returncode
