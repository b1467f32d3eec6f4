"""From the command line to the options of a run."""

import os
import tempfile
import zlib
from pathlib import Path

import pytest

from pullplug.engines.capabilities import check_name
from pullplug.engines.config.load import load_config
from pullplug.engines.config.rs_conf import read_rs_conf
from pullplug.engines.data.source import parse_data
from pullplug.engines.setup import parse_setting
from pullplug.errors import PullplugError
from pullplug.history.events import Limits
from pullplug.plugin.provenance import provenance
from pullplug.settings.application import parse_reach
from pullplug.settings.options import RunOptions, parse_write_concern, writable_folder
from pullplug.waiting import Deadlines

_LONGEST_WORK_DIR = 300


def read_options(config: pytest.Config, run_name: str) -> RunOptions:
    given, here = config.option, config.invocation_params.dir
    # The name is random and every worker knows it.
    seed = zlib.crc32(run_name.encode()) if given.fault_seed is None else given.fault_seed
    rs_conf = [o.partition("=")[2] for o in provenance(config).given if o.startswith("--rs-conf=")]
    return RunOptions(
        settings=tuple(map(parse_setting, given.dbms_set)),
        limits=Limits(given.max_loss or 0.0, given.max_recovery),
        write_concern=parse_write_concern(given.write_concern) if given.write_concern else None,
        rs_conf=read_rs_conf(rs_conf[0], here) if rs_conf else None,
        required=frozenset(map(check_name, given.require)),
        work_dir=_work_dir(config),
        seed=seed,
        deadlines=Deadlines(given.timeout_scale),
        keep_bytes=int(given.keep_mb * 2**20),
        configs=tuple(load_config(value, here) for value in given.dbms_config),
        data=tuple(parse_data(value, here) for value in given.dbms_data),
        show_rows=given.show_rows,
        writable=tuple(writable_folder(value, here) for value in given.writable),
        reach=tuple(parse_reach(value, here) for value in given.reach),
        backlog_bytes=given.backlog_mb and int(given.backlog_mb * 2**20),
        known=tuple(provenance(config).project.known),
        accept_known=provenance(config).project.accepted(given.accept_known),
        fs_model=given.fs_model,
        real_fs=given.real_fs or "",
        full_size=given.full_size,
        workers=len(getattr(given, "tx", None) or ()) or 1,
    )


def _work_dir(config: pytest.Config) -> Path:
    chosen = Path(config.option.work_dir or tempfile.gettempdir()).expanduser()
    folder = config.invocation_params.dir / chosen
    if len(os.fsencode(folder.resolve())) > _LONGEST_WORK_DIR:
        raise PullplugError(
            f"{folder} is over {_LONGEST_WORK_DIR} bytes long, and SQL servers cannot open longer "
            "paths than 512. Choose a shorter --work-dir."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        problem = None if os.access(folder, os.W_OK | os.X_OK) else "Permission denied"
    except OSError as error:
        problem = error.strerror
    if problem:
        raise PullplugError(f"Cannot use {folder} for datadirs: {problem}. Choose a --work-dir.")
    return folder
