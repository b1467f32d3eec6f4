"""Gathers results where the run is controlled, and writes its reports."""

import re
from collections.abc import Generator, Iterable
from pathlib import Path

import msgspec
import pytest
from _pytest.terminal import TerminalReporter

from pullplug.engines.data.source import DataSource
from pullplug.errors import PullplugError
from pullplug.plugin import WANTED
from pullplug.plugin.cases import scenario_name
from pullplug.plugin.provenance import provenance
from pullplug.plugin.servers import Servers
from pullplug.reports import terminal
from pullplug.reports.answer.answer import answer_of
from pullplug.reports.application_lines import application_lines
from pullplug.reports.config_advice import untested_power_cuts
from pullplug.reports.pruning import prune
from pullplug.reports.run import RunWriter, new_run
from pullplug.results.files import open_run_folder
from pullplug.results.model import Result, Verdict

_STATUSES = {
    "known": ("known", "k", ("KNOWN", {"yellow": True})),
    "inconclusive": ("failed", "I", "INCONCLUSIVE"),
    "error": ("error", "E", "ERROR"),
}
_ADVICE = "Free space, or choose another --reports-dir."
_FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Collector:
    def __init__(
        self, config: pytest.Config, servers: Servers, folder: Path, data: Iterable[DataSource]
    ) -> None:
        self._plugins = config.pluginmanager
        self._trouble = ""
        self._servers = servers
        self._folder = folder
        origin = provenance(config)
        self._run = new_run(list(map(str, config.invocation_params.args)), origin.project.known)
        asked = config.option.keep_runs
        self._keep = origin.project.keep_runs if asked is None else asked
        open_run_folder(folder, (each.path for each in data if each.physical))
        self._writer = RunWriter(folder, self._run, origin.redactor, bool(config.option.dbms_data))
        self._writer.write()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if sent := getattr(report, "pullplug_result", None):
            self._add(msgspec.convert(sent, Result))

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        cases = crashitem.partition("[")[2]
        if labels := [label for label in self._servers.labels if label in cases]:
            repeat = re.match(r"repeat(\d+)-", cases)
            self._add(
                Result(
                    id=crashitem,
                    scenario=scenario_name(crashitem),
                    repeat=int(repeat[1]) if repeat else 0,
                    dbms=self._servers.dbms(max(labels, key=len)),
                    verdict=Verdict.ERROR,
                    summary="The pytest worker that ran this scenario died.",
                )
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> object:
        return _STATUSES.get(getattr(report, "pullplug_verdict", ""))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        untested = untested_power_cuts(self._run.results)
        for result in untested:
            self._add(result)
        if untested and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        (self._folder / WANTED).unlink(missing_ok=True)
        try:
            self._writer.finish(session.exitstatus in _FINISHED)
        except PullplugError as error:
            self._trouble = f"{error} {_ADVICE}"
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
        prune(self._folder, self._keep)
        if session.exitstatus == pytest.ExitCode.OK and terminal.all_skipped(self._run.results):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> Generator[None]:
        yield
        results, said = self._run.results, answer_of(self._run)
        if results:
            terminalreporter.section("pullplug")
            terminalreporter.write_line(terminal.answer_text(said))
        if self._run.answer:
            terminalreporter.section("your config")
            terminalreporter.write_line("\n".join(self._run.answer))
        if lines := application_lines(results):
            terminalreporter.section("your application")
            terminalreporter.write_line("\n".join(lines))
        if results:
            terminalreporter.section("each case", sep="-")
            terminalreporter.write(terminal.details(results, terminalreporter.hasmarkup))
            terminalreporter.write_line(terminal.closing_lines(said, self._folder), bold=True)
        if self._trouble:
            terminalreporter.write_line(f"pullplug: {self._trouble}", red=True)

    def _add(self, result: Result) -> None:
        try:
            self._writer.add(result)
        except PullplugError as error:
            for runner in filter(None, map(self._plugins.get_plugin, ("session", "dsession"))):
                runner.shouldstop = f"{error} {_ADVICE}"
