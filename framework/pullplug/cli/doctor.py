"""`pullplug doctor`."""

import os
import shutil
import tempfile
from pathlib import Path

import typer

from pullplug.builds.cache import cache_root
from pullplug.builds.resolve import cached_builds, source_for
from pullplug.builds.spec import DEFAULT_SPECS, newest, parse_spec
from pullplug.cli import app
from pullplug.errors import PullplugError
from pullplug.lab.machine import PROBES

_ENOUGH_GB = 3


@app.command()
def doctor() -> None:
    """Say what this machine can do, and how to fix what it cannot."""
    for probe in PROBES:
        _report(probe.name, probe.purpose, probe.problem())
    for name, folder, remedy in (
        ("cache", cache_root(), "set PULLPLUG_CACHE"),
        ("datadirs", Path(tempfile.gettempdir()), "give --work-dir"),
    ):
        _report(name, str(folder), _folder_problem(folder, remedy))
    for text in DEFAULT_SPECS:
        _report(text, *_server(text))


def _report(name: str, purpose: str, problem: str | None) -> None:
    typer.echo(f"{'NO ' if problem else 'yes'}  {name:<15}{purpose}")
    if problem:
        typer.echo(f"{'':20}{problem}")


def _folder_problem(folder: Path, remedy: str) -> str | None:
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not os.access(existing, os.W_OK):
        return f"It cannot be written: {remedy}."
    free = shutil.disk_usage(existing).free / 2**30
    return f"Only {free:.1f} GB are free: make room, or {remedy}." if free < _ENOUGH_GB else None


def _server(text: str) -> tuple[str, str | None]:
    spec = parse_spec(text)
    held = [name.partition(":")[2] for name in cached_builds() if name.startswith(spec.scheme)]
    if version := newest(spec.value, held):
        return f"{version} is in the cache", None
    source = source_for(spec.scheme)
    try:
        version = newest(spec.value, source.versions(spec.value))
    except PullplugError as error:
        return "a default server", str(error)
    if version is None:
        return "a default server", f"{source.name} does not have it. Use --dbms path:DIR."
    return f"{version} can be fetched from {source.name}", None
