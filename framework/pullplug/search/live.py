"""Turns a crash state into a plan that makes the same crash live, and runs that."""

import contextlib
from pathlib import Path

from pullplug.api.lab import Lab
from pullplug.cases.plans import steps
from pullplug.cases.plans.plan import FORMAT, Plan, ServerOptions, WorkloadOptions, cluster_options
from pullplug.cases.plans.plan_run import PlanRun
from pullplug.crashmodel.models import DEFAULT_MODEL
from pullplug.engines.identify import Target
from pullplug.engines.session import DatabaseError
from pullplug.errors import OutOfTime, PullplugError
from pullplug.results.model import FaultKind, Result
from pullplug.run.conclusion import conclude
from pullplug.run.scenario_run import ScenarioRun
from pullplug.search.action import Action
from pullplug.search.states.record import Crash, Record, State
from pullplug.search.states.recording import LEAD_COMMITS
from pullplug.settings.options import RunOptions

_BLOCK_BYTES = 4096


def plan_of(action: Action, record: Record, state: State, optional: bool = False) -> Plan:
    """With `optional`, a point that does not come again skips the plan."""
    taken: list[steps.Step] = [steps.Wait(LEAD_COMMITS)] if action.load else []
    later = list(state.crashes)
    if action.load == "killed":
        # The record began with a copy of the killed server's files, which were durable.
        taken += [steps.Kill(at=record.first_kill), steps.Sync()]
    else:
        taken += [steps.StopLoads()] if action.load == "before" else []
        taken.append(first := _first_crash(action, state, later.pop(0), optional))
        # A point is one node's, so the others follow it at once.
        taken += [steps.PowerCut(node="all")] if state.is_of_all_nodes and first.at else []
    for crash in later:
        cut = crash.kind == FaultKind.POWER_CUT
        if crash.point:
            taken += [steps.InterruptRecovery(crash.point, cut, optional)]
        else:
            taken += [steps.Recover(), steps.PowerCut() if cut else steps.Kill()]
    return Plan(
        format=FORMAT,
        dbms=["sql" if record.is_sql else "mongo"],
        settings={name: "1" if value is None else value for name, value in record.settings.items()},
        fs_model=None if record.model == DEFAULT_MODEL else record.model,
        server=ServerOptions(standalone=not (record.is_sql or record.setup.replica_set)),
        cluster=cluster_options(record.topology) if record.topology else None,
        workloads=[WorkloadOptions("ledger", clients=1)] if action.load else [],
        steps=[*taken, steps.Recover()],
    )


def run_live(target: Target, options: RunOptions, plan: Plan, folder: Path) -> Result:
    with contextlib.closing(ScenarioRun(target, options, folder)) as run:
        try:
            PlanRun(Lab(run), plan).run()
        except OutOfTime:
            raise
        except (PullplugError, DatabaseError) as error:
            return conclude(run, error)
        return conclude(run, None)


def _first_crash(
    action: Action, state: State, crash: Crash, optional: bool
) -> steps.Kill | steps.PowerCut:
    sent = action.statements[: action.prepared + state.statement + 1]
    step: steps.Kill | steps.PowerCut = steps.Kill(at=crash.point, optional=optional)
    if crash.kind == FaultKind.POWER_CUT:
        step = steps.PowerCut(at=crash.point, optional=optional)
        if crash.seed is not None:
            step.lose = "blocks" if crash.unit == _BLOCK_BYTES else "pages"
    if sent:
        step.during = [each if isinstance(each, str) else dict(each) for each in sent]
        step.action, step.synced = "whole", action.prepared
        step.crash_safe_only = action.foreign
        step.at = crash.point if state.statement >= 0 else None
    if state.victim:
        step.node, step.during_on = "secondary", "primary" if sent else ""
    if state.is_of_all_nodes and not step.at:
        step.node = "all"
    return step
