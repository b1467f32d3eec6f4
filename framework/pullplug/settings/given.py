"""From the command line to the options of a run."""

import os
import tempfile
from argparse import Namespace
from pathlib import Path

from pullplug.engines.capabilities import check_name
from pullplug.engines.config.load import load_config
from pullplug.engines.data.source import parse_data
from pullplug.engines.setup import parse_setting
from pullplug.errors import PullplugError, os_errors
from pullplug.history.events import Limits
from pullplug.settings.application import parse_reach
from pullplug.settings.options import RunOptions, parse_write_concern, writable_folder
from pullplug.settings.project import Project
from pullplug.waiting import Deadlines

_LONGEST_WORK_DIR = 300


def run_options(given: Namespace, here: Path, project: Project) -> RunOptions:
    """`given` has every option of the table. Its paths start from `here`."""
    return RunOptions(
        settings=tuple(map(parse_setting, given.dbms_set)),
        limits=Limits(given.max_loss or 0.0, given.max_recovery),
        write_concern=parse_write_concern(given.write_concern) if given.write_concern else None,
        required=frozenset(map(check_name, given.require)),
        work_dir=_work_dir(given.work_dir, here),
        deadlines=Deadlines(given.timeout_scale),
        keep_bytes=int(given.keep_mb * 2**20),
        configs=tuple(load_config(value, here) for value in given.dbms_config),
        data=tuple(parse_data(value, here) for value in given.dbms_data),
        show_rows=given.show_rows,
        writable=tuple(writable_folder(value, here) for value in given.writable),
        reach=tuple(parse_reach(value, here) for value in given.reach),
        backlog_bytes=given.backlog_mb and int(given.backlog_mb * 2**20),
        known=tuple(project.known),
        accept_known=project.accepted(given.accept_known),
        fs_model=given.fs_model,
        real_fs=given.real_fs or "",
        full_size=given.full_size,
    )


def _work_dir(chosen: str | None, here: Path) -> Path:
    folder = here / Path(chosen or tempfile.gettempdir()).expanduser()
    if len(os.fsencode(folder.resolve())) > _LONGEST_WORK_DIR:
        raise PullplugError(
            f"{folder} is over {_LONGEST_WORK_DIR} bytes long, and SQL servers cannot open longer "
            "paths than 512. Choose a shorter --work-dir."
        )
    with os_errors(f"use {folder} for datadirs", "Choose a --work-dir."):
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError("Permission denied")
    return folder.resolve()
