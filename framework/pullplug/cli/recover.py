"""`pullplug recover`: build a kept crash state again, and judge its recovery."""

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import Annotated

import typer

from pullplug.builds.spec import parse_spec
from pullplug.cli import app
from pullplug.cli.run_options import takes
from pullplug.engines.identify import find_target
from pullplug.errors import PullplugError
from pullplug.option_table import ACCEPT_KNOWN
from pullplug.reports.markup import printable
from pullplug.runtimes.scratch import empty_folder
from pullplug.search.states.kept import MANIFEST, RECORD, open_state, read_state
from pullplug.search.states.recoverer import Recoverer
from pullplug.settings.given import run_options
from pullplug.settings.project import find_project


@app.command()
@takes(ACCEPT_KNOWN)
def recover(
    folder: Annotated[Path, typer.Argument(help="A run of a sweep, or one of its results.")],
    dbms: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Use this server, not the one that ran.")
    ] = None,
    *,
    given: Namespace,
) -> None:
    """Build each kept crash state again from its record, recover it, and print the verdict.

    The exit status is 1 if a verdict is red.
    """
    places = (MANIFEST, f"{RECORD}/{MANIFEST}", f"*/{RECORD}/{MANIFEST}")
    records = sorted(path.parent for place in places for path in folder.glob(place))
    if not records:
        raise PullplugError(
            f"{folder} holds no record. A sweep keeps one with each finding, if it fits in "
            "--keep-mb. On your own data it does so only with --show-rows."
        )
    options, red = run_options(given, Path.cwd(), find_project(Path.cwd())), False
    for record in records:
        target = find_target(parse_spec(dbms or read_state(record).dbms.spec))
        with (
            empty_folder() as scratch,
            open_state(record, target, scratch) as (material, state),
            contextlib.closing(Recoverer(target, options)) as recoverer,
        ):
            result = recoverer.judge(material, state).result
        typer.echo(printable(f"{result.verdict}: {state}: {result.summary}"))
        red |= result.verdict.red
    raise typer.Exit(int(red))
