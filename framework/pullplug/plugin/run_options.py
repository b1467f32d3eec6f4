"""The options of a run under pytest."""

import zlib
from dataclasses import replace

import pytest

from pullplug.engines.config.rs_conf import read_rs_conf
from pullplug.plugin.provenance import provenance
from pullplug.settings.given import run_options
from pullplug.settings.options import RunOptions


def read_options(config: pytest.Config, run_name: str) -> RunOptions:
    given, here = config.option, config.invocation_params.dir
    rs_conf = [o.partition("=")[2] for o in provenance(config).given if o.startswith("--rs-conf=")]
    return replace(
        run_options(given, here, provenance(config).project),
        # The name is random and every worker knows it.
        seed=zlib.crc32(run_name.encode()) if given.fault_seed is None else given.fault_seed,
        rs_conf=read_rs_conf(rs_conf[0], here) if rs_conf else None,
        workers=len(getattr(given, "tx", None) or ()) or 1,
    )
