"""Runs a bundle's scenario again, in a folder of its own."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from pullplug.engines.identity import FAMILY_NAMES
from pullplug.errors import PullplugError
from pullplug.reports.bundle.archive import RESULT, Bundle
from pullplug.reports.naming import exact_server, name_in
from pullplug.reports.origin import SOURCE
from pullplug.results.files import RESULTS, inside, read_run
from pullplug.results.model import Result
from pullplug.runtimes.interrupts import run_child
from pullplug.runtimes.scratch import empty_folder

_CONFIG = "--dbms-config="


@dataclass(frozen=True)
class Replay:
    bundle: Bundle
    servers: list[str]
    """In place of the bundle's own."""
    repeats: int
    reports: Path
    extra: list[str]
    """More options for pytest, from whoever replays."""

    def arguments(self, folder: Path) -> list[str]:
        """Build pytest's arguments, for when the bundle is unpacked in `folder`."""
        manifest, result = self.bundle.manifest, self.bundle.result
        if f"{RESULT}/{SOURCE}/{manifest.scenario_file}" not in self.bundle.names:
            raise PullplugError(f"{self.bundle.path} does not hold its scenario's source.")
        if wrong := [option for option in result.options if not option.startswith("--")]:
            raise PullplugError(f"{self.bundle.path} is damaged: {wrong[0]!r} is not an option.")
        # Naming a model is how a bundle from a real file system is replayed without root.
        modelled = any(option.startswith("--fs-model") for option in self.extra)
        left_out: tuple[str, ...] = (_CONFIG, "--real-fs=") if modelled else (_CONFIG,)
        # A bundle does not hold the user's data, so whoever replays may have it elsewhere.
        own_data = any(option.startswith("--dbms-data") for option in self.extra)
        left_out += ("--dbms-data=",) if own_data else ()
        configs = []
        for value in manifest.configs:
            family, colon, rest = value.partition(":")
            prefix, name = (family + colon, rest) if family in FAMILY_NAMES else ("", value)
            configs.append(f"{_CONFIG}{prefix}{inside(folder / RESULT, name)}")
        return [
            str(folder / RESULT / SOURCE / manifest.scenario_file),
            f"--only-case={name_in(result.id, result.dbms.label)}",
            *(f"--dbms={server}" for server in self.servers or [self._own_server()]),
            *(option for option in result.options if not option.startswith(left_out)),
            *configs,
            # A run that names no model is from before there were any.
            *([] if result.fs_model else ["--fs-model=data-only"]),
            f"--fault-seed={result.seed}",
            f"--repeat-each={self.repeats}",
            f"--reports-dir={self.reports}",
            *self.extra,
        ]

    def run(self) -> list[Result]:
        latest = self.reports / "latest"
        before = latest.resolve()
        with empty_folder() as folder:
            self.bundle.unpack(folder)
            source = folder / RESULT / SOURCE
            # Ignore any conftest.py and pytest settings of the project in the current folder.
            settings = source / "pytest.ini"
            isolation = ["-c", str(settings), f"--confcutdir={source}", "--keep-runs=0"]
            plugins = ["-p", "pullplug.plugin.one_case", "-p", "no:cacheprovider"]
            command = [sys.executable, "-P", "-m", "pytest", *plugins, *isolation]
            environment = {k: v for k, v in os.environ.items() if k != "PYTEST_ADDOPTS"}
            command += self.arguments(folder)
            settings.touch()  # The bundle of a sweep has none.
            run_child(command, environment)
        ran = latest.resolve() != before and (latest / RESULTS).exists()
        if not ran or not (run := read_run(latest)).results or not run.finished:
            raise PullplugError("The scenario was not replayed to its end; pytest says why above.")
        return run.results

    def _own_server(self) -> str:
        dbms = self.bundle.result.dbms
        scheme, _, place = dbms.spec.partition(":")
        if scheme in ("path", "tarball") and "://" not in place and not os.path.exists(place):
            raise PullplugError(
                f"The bundle ran on {dbms.spec}, which is not on this machine. Name a server, as "
                f"in --dbms {dbms.family}:{dbms.version}."
            )
        return exact_server(self.bundle.result)
