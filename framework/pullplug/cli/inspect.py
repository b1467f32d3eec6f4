"""`pullplug inspect`."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from pullplug.builds.spec import parse_spec
from pullplug.cli import app
from pullplug.engines.identify import find_target
from pullplug.errors import PullplugError, WouldNotStart
from pullplug.nodes.startup import refusal, start_and_wait
from pullplug.results.files import read_versioned
from pullplug.run import kept_datadirs
from pullplug.run.scenario_run import ScenarioRun
from pullplug.runtimes.scratch import empty_folder
from pullplug.settings.options import RunOptions


@app.command()
def inspect(
    folder: Annotated[Path, typer.Argument(help="A kept datadir, or a result or run with one.")],
    dbms: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Use this server, not the one that ran.")
    ] = None,
) -> None:
    """Start a server on a copy of a datadir that a failure kept, and print the client command."""
    manifest = _only_manifest(folder)
    kept = read_versioned(manifest, kept_datadirs.KeptDatadir, kept_datadirs.FORMAT)
    target = find_target(parse_spec(dbms or kept.dbms.spec))
    with (
        empty_folder() as logs,
        contextlib.closing(ScenarioRun(target, RunOptions(), logs)) as run,
    ):
        setup = target.engine.for_inspection(kept.setup)
        node = run.nodes.add(setup, manifest.with_name("data"))
        try:
            start_and_wait(node, False, refusal)
        except WouldNotStart as error:
            raise PullplugError(
                f"{error.said} The kept files are as they were, in {manifest.with_name('data')}."
            ) from error
        typer.echo(f"{target.engine.identity} has recovered a copy. Its log is {node.boot.log}")
        typer.echo(shlex.join(target.engine.client_command(node.sandbox.endpoint)))
        typer.echo("Press Enter to stop it and delete the copy.")
        with contextlib.suppress(KeyboardInterrupt):
            sys.stdin.readline()


def _only_manifest(folder: Path) -> Path:
    found = sorted(
        p for depth in ("", "*/", "*/*/") for p in folder.glob(depth + kept_datadirs.MANIFEST)
    )
    if not found:
        raise PullplugError(
            f"{folder} holds no kept datadir. Only a failure keeps one, in NODE-datadir inside "
            "its result's folder."
        )
    if len(found) > 1:
        names = "".join(f"\n  {path.parent}" for path in found)
        raise PullplugError(f"{folder} holds several datadirs. Name one of them:{names}")
    return found[0]
