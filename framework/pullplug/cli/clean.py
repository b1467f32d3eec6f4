"""`pullplug clean`."""

from pathlib import Path
from typing import Annotated

import typer

from pullplug.builds.cache import USERS_DATA, remove_unused
from pullplug.builds.leftovers import remove_stale
from pullplug.cli import app
from pullplug.errors import PullplugError
from pullplug.text import counted


@app.command()
def clean(
    work_dir: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Look here too; repeatable.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    data: Annotated[
        bool, typer.Option("--data", help="Also remove the cached copies of each --dbms-data.")
    ] = False,
) -> None:
    """Remove the folders that dead runs have left, as after a reboot. Reports and builds stay."""
    for folder in work_dir or ():
        if not folder.is_dir():
            raise PullplugError(f"{folder} is not a folder.")
    verb, count = "Would remove" if dry_run else "Removed", 0
    copies = remove_unused(USERS_DATA, 0, dry_run) if data else []
    try:
        for found in (remove_stale(work_dir or (), dry_run, typer.echo), copies):
            for folder in found:
                typer.echo(f"{verb} {folder}")
                count += 1
    except OSError as error:
        raise PullplugError(f"Cannot remove {error.filename}: {error.strerror}.") from error
    typer.echo(f"{verb} {counted(count, 'stale folder')}.")
