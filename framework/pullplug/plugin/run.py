"""A pytest session that uses pullplug: its servers, its selection and its start."""

import contextlib
import zlib
from collections.abc import Iterator
from dataclasses import replace

import pytest

from pullplug.builds.leftovers import remove_quietly
from pullplug.builds.source import NoSource
from pullplug.engines.config.model import UserConfig
from pullplug.engines.config.rs_conf import read_rs_conf
from pullplug.engines.data.source import DataSource
from pullplug.errors import PullplugError
from pullplug.operations.preflight import preflight
from pullplug.plugin import WANTED, from_controller, run_folder
from pullplug.plugin.cases import Cases
from pullplug.plugin.collector import Collector
from pullplug.plugin.provenance import provenance
from pullplug.plugin.remote import send_file
from pullplug.plugin.selection import applies, server_label, smoke_cases
from pullplug.plugin.servers import Servers
from pullplug.results.files import write_whole
from pullplug.runtimes.interrupts import clean_up_on_signals
from pullplug.settings.given import run_options
from pullplug.settings.options import RunOptions


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")
        self._folder = run_folder(config)
        self._begun = False
        given, project = config.option, provenance(config).project
        with self._as_usage_error():
            specs = [spec for name in given.dbms_matrix for spec in project.matrix(name)]
            options = _read_options(config, self._folder.name)
            self.servers = Servers([*specs, *given.dbms], given.dbms_runtime, given.upgrade_to)
        self._options = replace(options, successor=self.servers.successor)
        self.cases = Cases(self.servers, self._options, self._folder)
        if not config.getoption("usepdb", False):  # In the debugger, Ctrl-C only clears a line.
            interrupts = contextlib.ExitStack()
            interrupts.enter_context(clean_up_on_signals())
            config.add_cleanup(interrupts.close)
        config.pluginmanager.register(self, "pullplug-run")
        config.pluginmanager.register(self.cases, "pullplug-cases")

    def find_named_servers(self) -> None:
        """Before collection, which needs their families. The defaults wait until they are used."""
        with self._as_usage_error():
            for label in self.servers.labels:
                self.servers.target(label)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        def fits(item: pytest.Item) -> bool:
            label = server_label(item)
            return label is None or applies(item, self.servers.dbms(label).family)

        with self._as_usage_error():
            fitting = list(filter(fits, items))
        if items and not fitting:
            self._say(f"None of these scenarios applies to {', '.join(self.servers.labels)}.")
        items[:] = smoke_cases(fitting) if self._config.option.smoke else fitting

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Iterator[None]:
        labels = list(dict.fromkeys(filter(None, map(server_label, session.items))))
        if labels and self._is_worker:
            # If this fails, each scenario will fail the same way, and say so.
            with contextlib.suppress(OSError, PullplugError):
                self._folder.mkdir(parents=True, exist_ok=True)
                write_whole(self._folder / WANTED, "\n".join(labels).encode())
                if channel := from_controller(self._config).get("channel"):
                    send_file(channel, self._folder, self._folder / WANTED)
        yield
        if labels and not self._is_worker and not self._config.option.collectonly:
            self.begin(labels)

    def begin(self, labels: list[str]) -> None:
        """In the controller, before the first scenario: fetch and try each server."""
        if self._begun:
            return
        self._begun = True
        remove_quietly(self._options.work_dir)
        with self._as_usage_error():
            self._refuse_unused_files()
            for label in labels:
                try:
                    target = self.servers.target(label)
                except NoSource:
                    self._say(f"{label} cannot be had here, so its scenarios are skipped")
                    continue
                self._say(f"{label} is {target.engine.identity}, {target.engine.build.server}")
                self._say(f"{label} comes from {target.dbms.origin}")
                if caveat := target.engine.build.caveat:
                    self._say(caveat)
                if self._options.data and not self._options.data_for(target.engine):
                    self._say(f"no --dbms-data is for {label}, so it starts with no data")
                preflight(target, self._options)
            self._say(f"--fault-seed {self._options.seed}")
            collector = Collector(self._config, self.servers, self._folder, self._options.data)
        self._config.pluginmanager.register(collector, "pullplug-collector")

    def _refuse_unused_files(self) -> None:
        """Or a green run on the baseline would pass for a verdict on the user's file."""
        families = [self.servers.dbms(label).family for label in self.servers.labels]
        files: list[UserConfig | DataSource] = [*self._options.configs, *self._options.data]
        for config in files:
            if not any(map(config.applies_to, families)):
                reader = config.family or ("MongoDB" if config.mongo else "MySQL or MariaDB")
                raise PullplugError(
                    f"{config.path} is for {reader}, and this run has no such server. "
                    "Name one with --dbms."
                )

    @contextlib.contextmanager
    def _as_usage_error(self) -> Iterator[None]:
        try:
            yield
        except PullplugError as error:
            raise pytest.UsageError(provenance(self._config).redactor.text(str(error))) from None

    def _say(self, text: str) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.ensure_newline()
            reporter.write_line(f"pullplug: {provenance(self._config).redactor.text(text)}")


def _read_options(config: pytest.Config, run_name: str) -> RunOptions:
    given, here = config.option, config.invocation_params.dir
    rs_conf = [o.partition("=")[2] for o in provenance(config).given if o.startswith("--rs-conf=")]
    return replace(
        run_options(given, here, provenance(config).project),
        # The name is random and every worker knows it.
        seed=zlib.crc32(run_name.encode()) if given.fault_seed is None else given.fault_seed,
        rs_conf=read_rs_conf(rs_conf[0], here) if rs_conf else None,
        workers=len(getattr(given, "tx", None) or ()) or 1,
    )
