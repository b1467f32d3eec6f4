"""`pullplug sweep`: crash an action at each of its file calls."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Annotated

import typer

from pullplug.cli import app
from pullplug.cli import sweep_options as shared
from pullplug.cli.output import redactor, shown_arguments
from pullplug.cli.run_options import takes
from pullplug.errors import OutOfTime, PullplugError, os_errors
from pullplug.option_table import OF_SWEEPS
from pullplug.reports.markup import printable
from pullplug.reports.sweeps import coverage, migration_table
from pullplug.results.model import LeftOut
from pullplug.search.action import ACTIONS, Action, named_action, program_action, users_database
from pullplug.search.follow_up import recorded
from pullplug.search.migration import POINTS_OF_A_KIND, Outcomes
from pullplug.search.replicas import ReplicaOutcomes
from pullplug.search.states.recording import Diverged
from pullplug.search.states.sweeper import Reach
from pullplug.search.sweep import THINNED, Shard, SweepRun, choose_points
from pullplug.text import listed
from pullplug.waiting import Budget


@app.command()
@takes(*OF_SWEEPS)
def sweep(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="ACTION | FILE.sql | -- COMMAND...", help=f"An action is {', '.join(ACTIONS)}."
        ),
    ],
    dbms: Annotated[
        str, typer.Option(metavar="SPEC", help="By default, one that suits the --dbms-data.")
    ] = "",
    database: Annotated[
        str, typer.Option(metavar="NAME", help="The one that a migration begins in.")
    ] = "",
    minutes: Annotated[float, typer.Option(min=0, help="For the whole command.")] = 10,
    jobs: shared.Jobs = shared.DEFAULT_JOBS,
    only: Annotated[
        str, typer.Option(metavar="TEXT", help="Only points whose name has this.")
    ] = "",
    all_points: Annotated[
        bool, typer.Option("--all-points", help="In a migration, thin out no run of like calls.")
    ] = False,
    topology: shared.Topology = "",
    depth: shared.Depth = 1,
    lose: shared.Lose = "all",
    shard: shared.ShardOption = "1/1",
    live_runs: shared.LiveRuns = 3,
    *,
    given: Namespace,
) -> None:
    """Record an action once, and recover what a kill or a power cut at each file call leaves.

    With --dbms-data, the file is a migration, and all of its statements are swept. A
    migration may also be a program, which finds the database in DATABASE_URL.
    """
    budget, share = Budget.of(60 * minutes), Shard.parse(shard)
    shared.check_loss(lose, given.real_fs)
    shared.check_topology(topology, depth, given.real_fs, words[0])
    is_program = "--" in sys.argv[: -len(words)]
    if len(words) > 1 and not is_program:
        raise PullplugError("Give one action or file, or put `--` before a command.")
    if is_program and given.real_fs:
        raise PullplugError("A program is swept from its record, so --real-fs cannot apply to it.")
    if not is_program and words[0].lower().endswith(".sql"):
        with os_errors(f"read {words[0]}"):  # Before any data is loaded, which can take long.
            Path(words[0]).stat()
    with shared.opened(dbms, given, budget, 0, jobs, topology) as (sweeper, report):
        sql = "sql" in sweeper.target.engine.capabilities
        begins_in = users_database(sweeper.target, sweeper.options)
        begins_in = (database or begins_in) if begins_in or is_program else None
        chosen = (
            program_action(words, begins_in, shown_arguments()[-len(words) :])
            if is_program
            else named_action(words[0], sql, begins_in)
        )
        report.learn(chosen.statements)
        most = POINTS_OF_A_KIND if chosen.is_migration and not all_points else None
        states = Reach(choose_points(only, share, most), THINNED, depth, lose)
        run = SweepRun(sweeper, report, states, live_runs)
        _sweep(run, chosen, share)
    summary = report.run.sweep
    assert summary
    shared.conclude(report, [*coverage(summary), *migration_table(summary)])
    raise typer.Exit(int(report.is_red))


def _sweep(run: SweepRun, action: Action, share: Shard) -> None:
    outcomes, progress, finished = Outcomes(run.sweeper, action), run.progress, False
    replicas, statements = ReplicaOutcomes(action), 0
    try:
        with recorded(run.sweeper, action) as material:
            run.report.learn(each.command for each in material.record.statements)
            run.report.refused_connections = material.record.refused_connections
            with shared.progress_bar() as bar:
                task = bar.add_task("crash states", total=None)
                for judged in run.states(action, material, keep_time=action.is_migration):
                    outcomes.add(material, judged)
                    replicas.add(material, judged)
                    bar.update(task, completed=progress.recovered, total=len(progress.queued))
            if progress.points and not progress.queued and share.count == 1:
                names = listed(list(dict.fromkeys(point.name for point in progress.points)))
                raise PullplugError(
                    f"None of the {len(progress.points)} points of {action.name} is left to try. "
                    f"--only takes a part of their names, which are {names}."
                )
            identity = run.sweeper.target.engine.identity
            typer.echo(f"{action.name} has {len(progress.points):,} points on {identity}.")
            statements = len(material.record.statements)
            run.report_uncovered(action, material)
            outcomes.try_again(material)
            run.report.add_migration(action.name, outcomes.findings(), outcomes.is_unfinished)
            for finding in outcomes.findings():
                typer.echo(printable(redactor().text(f"fail: {finding.message}")))
            for found in run.follow_up(action, material):
                typer.echo(shared.describe(*found))
        finished = True
    except Diverged as error:
        run.report.add_divergence(action.name, str(error), error.findings)
        finished = True
    except OutOfTime:
        raise PullplugError(f"--minutes ran out before {action.name} had been recorded.") from None
    finally:
        summary = run.summary(share, outcomes.summary(), statements)
        summary.replicas.extend(replicas.summary())
        if varying := ", ".join(outcomes.varying):
            reason = "two uncrashed runs differ in them, so a second run is not held to those"
            summary.pruned.append(LeftOut(f"some values of {varying}", reason))
        run.report.finish(action.name, run.passes, summary, finished)
