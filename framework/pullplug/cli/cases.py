"""Runs scenario files for a command, and reads their results."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from pullplug.crashmodel.models import FS_MODELS, parse_model
from pullplug.errors import PullplugError
from pullplug.results.files import read_run
from pullplug.results.model import Result
from pullplug.runtimes.interrupts import run_child
from pullplug.runtimes.keeper.loop_mount import FILE_SYSTEMS
from pullplug.text import check_choice

FsModelOption = Annotated[
    str | None,
    typer.Option(
        metavar="|".join(FS_MODELS), help="Which unsynced changes to names a power cut undoes."
    ),
]
RealFsOption = Annotated[
    str | None,
    typer.Option(metavar="|".join(FILE_SYSTEMS), help="As root: let the kernel cut the power."),
]
ReachOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="HOST:PORT|SOCKET|any",
        help="What else your program may connect to; repeatable.",
        show_default=False,
    ),
]
AcceptKnownOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ID|all|none", help="Which listed server bugs leave a result green."),
]
WritableOption = Annotated[
    list[str] | None,
    typer.Option(metavar="DIR", help="A folder that servers may also write to; repeatable."),
]


def power_cut_arguments(fs_model: str | None, real_fs: str | None) -> list[str]:
    """Check a command's --fs-model and --real-fs, and make pytest's options of them."""
    arguments = [] if fs_model is None else [f"--fs-model={parse_model(fs_model)}"]
    if real_fs is not None:
        check_choice("real file system", real_fs, FILE_SYSTEMS)
        arguments.append(f"--real-fs={real_fs}")
    return arguments


def run_cases(
    cases: Path | str, reports: Path, arguments: Sequence[str], env: dict[str, str] | None = None
) -> tuple[list[Result], Path]:
    """Run pytest on scenario files. Returns the results and the run's folder."""
    isolation = ["-c", os.devnull, f"--rootdir={cases}"] if isinstance(cases, Path) else []
    command = [sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider", *isolation]
    command += [str(cases), f"--reports-dir={reports}", *arguments]
    done = run_child(command, {**os.environ, **(env or {})}, capture=True)
    pages = [line[8:] for line in done.stdout.splitlines() if line.startswith("Report: ")]
    if done.returncode not in (0, 1) or not pages:
        raise PullplugError((done.stderr.strip() or done.stdout.strip())[-2000:])
    folder = Path(pages[-1]).parent
    return read_run(folder).results, folder
