"""What a run was given, kept with each result so that it can be repeated somewhere else."""

import contextlib
import json
from copy import deepcopy
from pathlib import Path

import msgspec
import pytest

from pullplug.engines.config.rs_conf import read_rs_conf
from pullplug.errors import PullplugError
from pullplug.plugin import from_controller
from pullplug.plugin.app_file import AppFile
from pullplug.plugin.program_files import program_files
from pullplug.plugin.sources import copy_sources, source_files
from pullplug.reports.configs import CONFIGS, ConfigCopy, copy_configs
from pullplug.reports.origin import SOURCE, write_origin
from pullplug.reports.redaction.commands import learn_command
from pullplug.reports.redaction.files import read_text, redact_text
from pullplug.reports.redaction.redactor import Redactor, with_environment
from pullplug.reports.run import MAX_SOURCE_BYTES, seal_result
from pullplug.results.model import Result, Verdict
from pullplug.run.scenario_run import ScenarioRun
from pullplug.settings.project import Project, find_project

_PROVENANCE = pytest.StashKey["Provenance"]()
# These choose what runs and where, or are given for each result on its own.
_NO_BEARING = {
    "dbms",
    "dbms_matrix",
    "fault_seed",
    "keep_runs",
    "repeat_each",
    "reports_dir",
    "smoke",
    "work_dir",
}


class Provenance:
    def __init__(self, config: pytest.Config) -> None:
        told, here = from_controller(config), config.invocation_params.dir
        self.project = (
            msgspec.convert(told["project"], Project)
            if "project" in told
            else find_project(here, config.rootpath)
        )
        self.configs: list[ConfigCopy] = copy_configs(config.option.dbms_config, here)
        self.given = told.get("options") or _options(config)
        self.redactor = with_environment()
        """Knows the secrets of the environment and the command line."""
        self.redactor.arguments(config.option.dbms)
        self._show_rows = config.option.show_rows
        self._redactors: dict[Path, Redactor] = {}
        self.options = self.redactor.arguments(self.given)

    def redactor_for(self, item: pytest.Item) -> Redactor:
        """Get a redactor that also knows the secrets in a scenario's source."""
        if item.path not in self._redactors:
            redactor = self._redactors[item.path] = deepcopy(self.redactor)
            for path in sorted(source_files(item)):
                with contextlib.suppress(OSError, PullplugError):  # Copying it will say so.
                    if path.stat().st_size <= MAX_SOURCE_BYTES:
                        redact_text(path.name, read_text(path), redactor)
        return self._redactors[item.path]

    def learn(self, item: pytest.Item, run: ScenarioRun) -> None:
        """Have a scenario's redactor know the secrets of the programs that it has run."""
        for words, folder in run.loads.commands():
            learn_command(words, folder, self.redactor_for(item))

    def complete(
        self, folder: Path, result: Result, item: pytest.Item, run: ScenarioRun | None
    ) -> Result:
        """Add to a result's folder what a bundle needs, and take the secrets out of both."""
        if result.verdict not in (Verdict.PASS, Verdict.SKIP):
            for copy in self.configs:
                copy.write(folder / CONFIGS, copy.text)
            home = item.parent.folder if isinstance(item.parent, AppFile) else item.config.rootpath
            programs = program_files(run.loads.commands() if run else [], home)
            private = run.nodes.sources if run and not self._show_rows else ()
            scenario, left_out = copy_sources(item, folder / SOURCE, private, programs)
            write_origin(folder, scenario, [copy.value(CONFIGS) for copy in self.configs], left_out)
        return seal_result(folder, result, self.redactor_for(item), self._show_rows)


def provenance(config: pytest.Config) -> Provenance:
    if _PROVENANCE not in config.stash:
        try:
            config.stash[_PROVENANCE] = Provenance(config)
        except PullplugError as error:
            raise pytest.UsageError(str(error)) from None
    return config.stash[_PROVENANCE]


def _options(config: pytest.Config) -> list[str]:
    """Those that were given, wherever that was: the command line, addopts or the environment."""
    found = []
    for option in config._parser.getgroup("pullplug").options:  # noqa: SLF001
        value, name = config.getoption(option.dest), option.names()[0]
        if option.dest in _NO_BEARING or value in (None, option.default):
            continue
        if option.dest == "rs_conf":  # The file is on this machine alone, and names its hosts.
            value = json.dumps(read_rs_conf(value, config.invocation_params.dir))
        for each in value if isinstance(value, list) else [value]:
            found.append(name if each is True else f"{name}={each}")
    return found
