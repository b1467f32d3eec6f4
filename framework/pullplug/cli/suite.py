"""`pullplug run` and `pullplug init`: the scenarios that come with the package."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from pullplug.cli import app
from pullplug.errors import os_errors
from pullplug.reports.workflow import APP_WORKFLOW, write_workflow
from pullplug.settings.project import read_project
from pullplug.text import check_choice

PYTEST = (sys.executable, "-P", "-m", "pytest", "-p", "no:cacheprovider")
_DEFAULT_THEME = "crash_recovery"
_PARTS = ("conftest.py", "fixtures", "scenarios")
# The word after one of these is its value, even if it is also the name of a theme.
_TAKES_VALUE = re.compile(
    r"-[cknmoprW]|--(?!(smoke|full-size|show-rows|pdb|co|collect-only|verbose|quiet|exitfirst)$)[\w-]+"
)
_OWN_FILES = {
    "pyproject.toml": """\
[tool.pytest.ini_options]
testpaths = ["scenarios"]
addopts = "--strict-markers"

[tool.pullplug]
format = 1
""",
    ".gitignore": "__pycache__/\n.pytest_cache/\n/reports/\n",
}
_STARTER = "example_service.py"
_APP_TABLE = f"""\
[tool.pullplug.app]
# It finds the database in DATABASE_URL. Write "naive" for "idempotent", to see it caught.
command = ["{{python}}", "{_STARTER}", "idempotent"]
# Group 1, on a line of its output, is a key that it has confirmed.
confirmed = '^confirmed (\\S+)'
stored = "SELECT order_id FROM orders"
"""


def suite_folder() -> Path:
    """Find the scenarios: in the installed package, or else in the checkout around it."""
    package = Path(__file__).parents[1]
    return package / "suite" if (package / "suite").is_dir() else package.parents[1]


def pytest_in(root: Path) -> list[str]:
    """The start of a command for the scenarios in `root`, which ignores local settings."""
    isolation = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
    return [*PYTEST, *isolation, "--reports-dir=reports"]


def pytest_command(words: list[str]) -> list[str]:
    """Build the command for the packaged scenarios that `words` name."""
    suite, arguments, named = suite_folder(), [], False
    themes = tuple(sorted(p.parent.name for p in suite.glob("scenarios/*/__init__.py")))
    for before, word in zip(["", *words], words, strict=False):
        if not word.startswith("-") and not _TAKES_VALUE.fullmatch(before):
            named, inside = True, re.sub(r"^scenarios(/|$)", "", word)
            if not inside or inside.partition("/")[0] in themes:
                word = str(suite / "scenarios" / inside)
            elif not os.path.exists(word.partition("::")[0]):
                check_choice("theme or a file", word, themes)
        arguments.append(word)
    default = [] if named else [str(suite / "scenarios" / _DEFAULT_THEME)]
    return [*pytest_in(suite), *default, *arguments]


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[THEME]... [PYTEST OPTIONS]", show_default=False)
    ] = None,
) -> None:
    """Run the packaged scenarios from any folder. Other arguments go to pytest.

    A theme is crash_recovery (the default), a file in one, or `scenarios` for them all.
    """
    command = pytest_command(words or [])
    os.execv(command[0], command)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path(),
    ci: Annotated[bool, typer.Option("--ci", help="Add a nightly GitHub workflow.")] = False,
    application: Annotated[
        bool, typer.Option("--app", help="Write a starter for `pullplug app`, and its workflow.")
    ] = False,
) -> None:
    """Write a suite to build on: the scenarios and their fixtures. No file is replaced."""
    if application:
        return _init_application(folder)
    with os_errors(f"write {folder}"):
        for name, content in _suite_files():
            path = folder / name
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            elif not path.is_file() or path.read_bytes() != content:
                needed = " Add these lines to it:\n" + content.decode()
                typer.echo(f"{path} is yours, and was kept.{needed * (name == 'conftest.py')}")
    if ci:
        typer.echo(f"The nightly workflow is {write_workflow(folder)}.")
    typer.echo(f"The suite is in {folder}. Try it there: pytest scenarios/{_DEFAULT_THEME}")


def _init_application(folder: Path) -> None:
    """Add [tool.pullplug.app] to the folder's pyproject.toml, with a service for it to run."""
    project, service = folder / "pyproject.toml", folder / _STARTER
    known = read_project(project) if project.is_file() else None
    with os_errors(f"write {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        if known and known.app:
            typer.echo(f"{project} has [tool.pullplug.app] already, and was kept.")
        else:
            if not os.path.lexists(service):
                shutil.copyfile(suite_folder() / "fixtures/orders/with_pymysql.py", service)
            with project.open("a", encoding="utf-8") as file:
                file.write(f"\n{_APP_TABLE}" if file.tell() else _APP_TABLE)
            typer.echo(f"{project} now runs {service}. Put your own program in its place.")
    typer.echo(f"The workflow is {write_workflow(folder, APP_WORKFLOW)}.")
    typer.echo(f"Try it in {folder.absolute()}: pullplug app")


def _suite_files() -> Iterator[tuple[str, bytes]]:
    suite = suite_folder()
    for part in _PARTS:
        for path in (suite / part, *sorted((suite / part).rglob("*"))):
            if path.is_file() and "__pycache__" not in path.parts:
                yield path.relative_to(suite).as_posix(), path.read_bytes()
    yield from ((name, text.encode()) for name, text in _OWN_FILES.items())
