"""Runs each scenario in a lab, and makes pytest's report agree with the verdict."""

import contextlib
import dataclasses
import gc
import hashlib
import re
import traceback
from collections.abc import Generator, Iterator
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from pullplug.api.lab import Lab
from pullplug.errors import PullplugError, Skipped
from pullplug.history.events import Limits
from pullplug.plugin import REPEAT_PARAMETER, SERVER_PARAMETER, from_controller
from pullplug.plugin.provenance import Provenance, provenance
from pullplug.plugin.remote import send_folder
from pullplug.plugin.selection import parameters, server_label
from pullplug.plugin.servers import Servers
from pullplug.reports.terminal import explain
from pullplug.results.model import Cell, Control, Ending, Kind, Result, Verdict
from pullplug.run.conclusion import conclude, ending_of
from pullplug.run.scenario_run import ScenarioRun
from pullplug.settings.options import RunOptions
from pullplug.text import check_choice

_SCENARIO_RUN = pytest.StashKey[ScenarioRun]()
_RESULT = pytest.StashKey[Result]()


class Cases:
    """The hooks that run where the scenarios do: in each worker, under xdist."""

    def __init__(self, servers: Servers, options: RunOptions, folder: Path) -> None:
        self._servers = servers
        self._options = options
        self._folder = folder

    @contextlib.contextmanager
    def open_lab(self, item: pytest.Item, label: str) -> Iterator[Lab]:
        target, folder = self._servers.target(label), self._folder / _folder_name(item)
        case = replace(self._blank(item), folder=folder.name)
        options = dataclasses.replace(self._options, seed=case.seed, limits=self._limits(item))
        run = ScenarioRun(target, options, folder, _control(item), case, _short_name(item))
        with contextlib.closing(run):
            item.stash[_SCENARIO_RUN] = run
            yield Lab(run)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        yield
        if _SCENARIO_RUN in item.stash:
            item.stash[_SCENARIO_RUN].verify()
            result = item.stash[_RESULT] = self._conclude(item, None)
            if result.verdict.red:
                # Raised so that --pdb stops here, while the servers are still alive.
                raise PullplugError(result.summary)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        with _no_collection():
            report = yield
        if server_label(item) is None:
            return report
        error = call.excinfo.value if call.excinfo else None
        if call.when == "teardown":
            result = item.stash.get(_RESULT, None) or self._blank(item)
            if error and not result.verdict.red:
                end = Ending(Verdict.ERROR, f"Clean-up failed: {error}", voids_findings=True)
                result = replace(result, verdict=end.verdict, summary=end.reason, ending=end)
            result = self._hand_over(item, result, provenance(item.config))
            report.__dict__["pullplug_result"] = msgspec.to_builtins(result)
            if _SCENARIO_RUN in item.stash:
                del item.stash[_SCENARIO_RUN]  # It holds the whole history's model.
        elif call.when == "call" or error:
            if _RESULT not in item.stash:
                item.stash[_RESULT] = self._conclude(item, error)
            self._rewrite(report, item, error)
        return report

    def _hand_over(self, item: pytest.Item, result: Result, origin: Provenance) -> Result:
        """Complete a result's folder and send it on, now that its servers' logs are whole."""
        try:
            if result.folder:
                run = item.stash.get(_SCENARIO_RUN, None)
                result = origin.complete(self._folder / result.folder, result, item, run)
                if channel := from_controller(item.config).get("channel"):
                    send_folder(channel, self._folder, result.folder)
        except (OSError, PullplugError) as error:
            note = f"Not all the files of this result could be kept: {error}"
            result = replace(result, notes=[*result.notes, note])
        return origin.redactor_for(item).result(result)

    def _limits(self, item: pytest.Item) -> Limits:
        """Those of the command line win over a plan's."""
        run, marker = self._options.limits, item.get_closest_marker("pullplug_limits")
        if marker is None:
            return run
        own = marker.args[0]
        recovery = own.max_recovery if run.max_recovery is None else run.max_recovery
        return Limits(
            (own.max_loss or 0.0) if item.config.option.max_loss is None else run.max_loss, recovery
        )

    def _conclude(self, item: pytest.Item, error: BaseException | None) -> Result:
        blank = self._blank(item)
        if isinstance(error, pytest.skip.Exception):
            error = Skipped(str(error))
        elif isinstance(error, pytest.fail.Exception):
            error = PullplugError(str(error))
        if _SCENARIO_RUN in item.stash:
            blank = replace(blank, folder=_folder_name(item))
            provenance(item.config).learn(item, item.stash[_SCENARIO_RUN])
            try:
                return conclude(item.stash[_SCENARIO_RUN], error)
            except (PullplugError, OSError) as trouble:
                error = trouble
        if error is None:
            return blank
        ending = replace(ending_of(error, self._options.required), voids_findings=True)
        return replace(blank, verdict=ending.verdict, summary=ending.reason, ending=ending)

    def _blank(self, item: pytest.Item) -> Result:
        ours = (SERVER_PARAMETER, REPEAT_PARAMETER)
        params = {k: _cell(v) for k, v in parameters(item).items() if k not in ours}
        repeat = int(str(parameters(item).get(REPEAT_PARAMETER, 0)))
        return Result(
            id=item.nodeid,
            scenario=scenario_name(item.nodeid),
            params=params,
            repeat=repeat,
            dbms=self._servers.dbms(server_label(item) or ""),
            verdict=Verdict.ERROR,
            summary="The scenario did not run.",
            seed=self._options.seed + repeat,  # Each repeat follows a plan of its own.
            options=provenance(item.config).options,
        )

    def _rewrite(
        self, report: pytest.TestReport, item: pytest.Item, error: BaseException | None
    ) -> None:
        redactor = provenance(item.config).redactor_for(item)
        result = redactor.result(item.stash[_RESULT])
        report.__dict__.pop("wasxfail", None)
        report.sections = [(title, redactor.text(text)) for title, text in report.sections]
        report.__dict__["pullplug_verdict"] = str(result.verdict)
        if result.verdict.red:
            # Only a bug in a scenario or in the harness deserves a traceback.
            unforeseen = isinstance(error, Exception) and not isinstance(error, PullplugError)
            trace = f"\n\n{redactor.text(_trace(report, item, error))}" if unforeseen else ""
            folder = Path(from_controller(item.config).get("folder", self._folder))
            report.outcome, report.longrepr = "failed", explain(result, folder) + trace
        elif result.verdict == Verdict.SKIP or report.when == "setup":
            place = (str(item.path), (item.location[1] or 0) + 1)
            report.outcome, report.longrepr = "skipped", (*place, f"Skipped: {result.summary}")
        else:
            report.outcome, report.longrepr = "passed", None


def _trace(report: pytest.TestReport, item: pytest.Item, error: BaseException | None) -> str:
    """pytest's own has the error's text and the arguments of each call, which may be rows."""
    run = item.stash.get(_SCENARIO_RUN, None)
    if error and run and run.recorder.hides_rows:
        frames = traceback.extract_tb(error.__traceback__)
        first = next((n for n, frame in enumerate(frames) if frame.filename == str(item.path)), 0)
        return "".join(traceback.format_list(frames[first:]))
    return report.longreprtext


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Before Python 3.11.8, a finalizer that runs while pytest parses source can abort the run."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def scenario_name(node_id: str) -> str:
    """The same wherever the suite is, so that runs from different folders can be compared."""
    path, _, name = node_id.partition("::")
    return f"{re.sub(r'^(.*/)?scenarios/', '', path)}::{name.partition('[')[0]}"


def _short_name(item: pytest.Item) -> str:
    """A plan's or an SQL file's name, or else the function's."""
    stem, is_data_file, _ = item.path.name.partition(".crash.")
    return stem if is_data_file else item.name.partition("[")[0]


def _folder_name(item: pytest.Item) -> str:
    name = provenance(item.config).redactor_for(item).text(item.name)
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-")[:90]
    return f"{readable}-{hashlib.sha256(item.nodeid.encode()).hexdigest()[:6]}"


def _cell(value: object) -> Cell:
    # An address in a default repr would keep one night's result from pairing with the next's.
    return value if isinstance(value, Cell) else re.sub(r" at 0x[0-9a-f]+", "", str(value))


def _control(item: pytest.Item) -> Control | None:
    marker = item.get_closest_marker("control")
    if marker is None:
        return None
    allows = marker.kwargs.get("allows", ())
    control = Control(marker.args, (allows,) if isinstance(allows, str) else tuple(allows))
    for kind in (*(control.expects or ("",)), *control.allows):
        check_choice("kind of finding", kind, tuple(map(str, Kind)))
    return control
