"""Ends a scenario's history with how the scenario ended, and keeps the evidence of a failure."""

import shutil
import traceback
from pathlib import Path

from msgspec.structs import replace

from pullplug.engines.session import DatabaseError
from pullplug.errors import (
    Inconclusive,
    LeftBounds,
    NeverConnected,
    OptionalPointMissed,
    PullplugError,
    ServerFailed,
    TimedOut,
    Unavailable,
)
from pullplug.history.events import Ended, Reported
from pullplug.nodes.boot import BootState
from pullplug.results.model import Ending, Finding, Kind, Result, Verdict
from pullplug.run.own_config import config_use
from pullplug.run.scenario_run import ScenarioRun
from pullplug.run.standstill import explain

_LOW_DISK_BYTES = 32 << 20


def ending_of(error: BaseException, required: frozenset[str], hides_rows: bool = False) -> Ending:
    if isinstance(error, LeftBounds | NeverConnected):
        return Ending(Verdict.ERROR, str(error), voids_findings=True)
    if isinstance(error, Unavailable):
        if error.capability in required:
            asked = f"You asked for it with --require {error.capability}."
            return Ending(Verdict.ERROR, f"{error} {asked}")
        missed = isinstance(error, OptionalPointMissed)
        return Ending(Verdict.SKIP, str(error), missed_optional_point=missed)
    if isinstance(error, Inconclusive):
        return Ending(Verdict.INCONCLUSIVE, str(error))
    if isinstance(error, PullplugError):
        return Ending(Verdict.ERROR, str(error))
    said = "its text may quote your rows, so only --show-rows shows it" if hides_rows else error
    return Ending(Verdict.ERROR, f"{type(error).__name__}: {said}")


def conclude(run: ScenarioRun, error: BaseException | None) -> Result:
    """The result of a scenario that ended with `error`, or with none. Servers are left running."""
    recorder = run.recorder
    if isinstance(error, AssertionError) and _raised_by_scenario(error):
        message = f"The scenario's own assertion failed: {str(error).partition(chr(10))[0]}"
        recorder.history.record(Reported(Finding(Kind.FAILED_ASSERTION, message)))
        error = ServerFailed(message)
    try:
        _look_for_crashes(run, error)
    except PullplugError as trouble:
        error = trouble
    try:
        for node in run.nodes:
            node.require_in_bounds()
    except LeftBounds as refusal:
        is_ours = isinstance(error, PullplugError) and not isinstance(error, LeftBounds)
        error = LeftBounds(f"{refusal} What came of that: {error}") if is_ours else refusal
    except PullplugError as trouble:
        error = error or trouble
    for node in run.nodes if run.judge.judge().findings else ():
        run.datadirs.diagnose(node)
    recorder.history.record(Ended(_ending(run, error)))

    result = run.judge.judge()
    if caveat := run.target.engine.build.caveat:
        recorder.note(caveat)
    if result.ending and result.verdict == Verdict.FAIL:
        recorder.note(f"After the finding, the scenario ended early: {result.ending.reason}")
    if isinstance(error, ServerFailed) and result.verdict == Verdict.KNOWN:
        recorder.note("The scenario stopped at a known finding, so its later steps did not run.")
    if result.verdict.red or result.verdict == Verdict.KNOWN:
        _keep_evidence(run, datadirs=result.verdict.red and bool(result.findings))
    upgrades = [f"--upgrade-to={target.dbms.spec}" for target in run.nodes.upgrades]
    return replace(
        result,
        measurements=list(recorder.measurements),
        notes=[*recorder.notes, *result.notes],
        statements=[*run.script.statements, *result.statements],
        more_statements=run.script.left_out,
        config=config_use(
            run.target.engine,
            run.options,
            (node.setup for node in run.nodes),
            run.runtime.tap_problem() or "",
        ),
        fs_model=run.fs_model,
        cluster=recorder.cluster,
        refused_connections=run.loads.refused_connections(),
        has_users_data=recorder.has_users_data,
        config_changes=run.options.config_changes(run.target.engine),
        seconds=round(recorder.history.now(), 2),
        options=list(dict.fromkeys([*result.options, *upgrades])),
    )


def _ending(run: ScenarioRun, error: BaseException | None) -> Ending | None:
    hides_rows = run.recorder.hides_rows
    stopped_early = error and not isinstance(error, ServerFailed)
    ending = ending_of(error, run.options.required, hides_rows) if error and stopped_early else None
    if ending and isinstance(error, Inconclusive):
        ending = replace(ending, reason=explain(run, error))
    red = (ending or run.judge.judge()).verdict.red
    # A volume is there to be filled. Any other loop disk takes its size from the work folder's.
    disks = (node.sandbox.loop_disk for node in run.nodes if not node.disk.volume)
    folders = [run.runtime.scratch(), *(disk.root for disk in disks if disk)]
    if red and any(shutil.disk_usage(folder).free < _LOW_DISK_BYTES for folder in folders):
        reason = (
            f"The disk of {run.options.work_dir} is full, so this run says nothing about "
            "the server. Free some space, or choose another --work-dir."
        )
        return Ending(Verdict.ERROR, reason, voids_findings=True)
    return ending


def _raised_by_scenario(error: BaseException) -> bool:
    innermost = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    package = Path(__file__).parents[1]
    if innermost.is_relative_to(package):
        return innermost.is_relative_to(package / "suite")
    return "site-packages" not in innermost.parts


def _look_for_crashes(run: ScenarioRun, error: BaseException | None) -> None:
    """Record a server that has crashed or hangs, since that may be why the scenario failed."""
    for node in run.nodes:
        if isinstance(error, DatabaseError):
            node.suspect_crash(error)
        node.watch()
        node.check_logs()
        if isinstance(error, TimedOut) and node.running:
            node.take_diagnostics()


def _keep_evidence(run: ScenarioRun, datadirs: bool) -> None:
    if run.recorder.hides_rows:
        return run.recorder.note(
            "No datadir or core was kept, since they hold your rows. --show-rows keeps them."
        )
    for node in run.nodes:
        try:
            node.sandbox.collect(run.recorder.folder)
            if datadirs:
                # A copy is taken before each recovery, and a crashed server has had none yet.
                if node.boot.state == BootState.CRASHED:
                    run.datadirs.take(node)
                run.datadirs.keep(node, run.nodes.current.dbms)
        except (OSError, PullplugError) as error:
            run.recorder.note(f"Not all the evidence of {node.name} could be kept: {error}")
