"""The options that `sweep` and `explore` share."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pullplug.builds.leftovers import remove_quietly
from pullplug.builds.spec import DEFAULT_SPECS, parse_spec
from pullplug.cli.output import redactor, shown_arguments
from pullplug.clusters.named import NAMED_TOPOLOGIES
from pullplug.engines.config.rs_conf import read_rs_conf
from pullplug.engines.data.source import DataSource
from pullplug.engines.identify import find_target
from pullplug.errors import PullplugError
from pullplug.operations.preflight import preflight
from pullplug.option_table import TO_REPEAT_A_CASE, as_arguments
from pullplug.reports.answer.answer import answer_of
from pullplug.reports.configs import copy_configs
from pullplug.reports.markup import printable
from pullplug.reports.sweeps import coverage
from pullplug.reports.terminal import answer_text
from pullplug.results.files import PAGE
from pullplug.results.model import Result
from pullplug.search.follow_up import Case
from pullplug.search.groups import Group
from pullplug.search.report import SweepReport
from pullplug.search.states.sweeper import Sweeper
from pullplug.settings.given import run_options
from pullplug.settings.project import find_project
from pullplug.text import check_choice, counted
from pullplug.waiting import Budget, Deadlines

LOSSES = ("all", "pages", "blocks")
_FAMILIES = {"galera": "mariadb", "group-replication": "mysql", "replica-set": "mongodb"}
DEFAULT_JOBS = 2 * (os.cpu_count() or 1)
"""A server sleeps for much of its start, so two share a core."""

Jobs = Annotated[int, typer.Option(min=1, help="Servers at a time.")]
Depth = Annotated[int, typer.Option(min=1, help="2 also crashes each state's recovery, and so on.")]
Lose = Annotated[
    str,
    typer.Option(metavar="|".join(LOSSES), help="Also cuts that keep some of what is unsynced."),
]
ShardOption = Annotated[str, typer.Option(metavar="K/N", help="Take the Kth of N shares.")]
LiveRuns = Annotated[int, typer.Option(min=0, help="How often each failure is tried live.")]
Topology = Annotated[
    str, typer.Option(metavar="NAME", help=f"Sweep a cluster: {', '.join(NAMED_TOPOLOGIES)}.")
]
Dbms = Annotated[str, typer.Option(metavar="SPEC")]


def check_loss(lose: str, real_fs: str | None) -> None:
    check_choice("kind of loss", lose, LOSSES)
    if real_fs and lose != "all":
        raise PullplugError("With --real-fs the kernel decides what is lost. Leave out --lose.")


def check_topology(topology: str, depth: int, real_fs: str | None, action: str = "") -> None:
    if not topology:
        return
    check_choice("topology", topology, NAMED_TOPOLOGIES)
    if depth > 1 or action == "recovery":
        raise PullplugError("A cluster's recovery cannot be swept. Leave out --topology for that.")
    if real_fs:
        raise PullplugError("A cluster is swept from its record, so --real-fs cannot apply to it.")


def progress_bar() -> Progress:
    """It shows only on a terminal."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    console = Console(stderr=True)
    return Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


@contextlib.contextmanager
def opened(
    dbms: str, given: Namespace, budget: Budget, seed: int, jobs: int, topology: str
) -> Iterator[tuple[Sweeper, SweepReport]]:
    options = run_options(given, here := Path.cwd(), find_project(here))
    deadlines = Deadlines(given.timeout_scale, budget)
    options = replace(options, deadlines=deadlines, seed=seed, workers=jobs, topology=topology)
    options = replace(options, rs_conf=given.rs_conf and read_rs_conf(given.rs_conf, here))
    remove_quietly(options.work_dir)
    target = find_target(parse_spec(dbms or _spec_for(options.data, topology)))
    family = target.engine.identity.family
    unused = [each.path for each in options.configs if not each.applies_to(family)]
    unused += [each.path for each in options.data if not each.applies_to(family)]
    if unused:
        raise PullplugError(f"{unused[0]} is not for {target.engine.identity}.")
    preflight(target, options)
    reports, configs = Path(given.reports_dir or "reports"), copy_configs(given.dbms_config, here)
    repeated = as_arguments(given, TO_REPEAT_A_CASE)
    report = SweepReport(reports, target, options, redactor(), shown_arguments(), repeated, configs)
    with contextlib.closing(Sweeper(target, options, jobs, given.work_dir is None)) as sweeper:
        try:
            yield sweeper, report
        except KeyboardInterrupt:
            conclude(report, coverage(report.run.sweep) if report.run.sweep else [])
            raise


def _spec_for(data: tuple[DataSource, ...], topology: str) -> str:
    """The first of the default servers that can start from the user's data, in this cluster."""
    for spec in (each for each in DEFAULT_SPECS if each.startswith(_FAMILIES.get(topology, ""))):
        if all(source.applies_to(spec.partition(":")[0]) for source in data):
            return spec
    raise PullplugError("Name the server for this data with --dbms.")


def conclude(report: SweepReport, account: list[str]) -> None:
    typer.echo(f"\n{answer_text(answer_of(report.run))}\n")
    typer.echo(printable("\n".join([*account, f"Report: {report.folder / PAGE}"])))


def describe(group: Group, case: Case, result: Result) -> str:
    """One cause, in two or three lines."""
    latest, state = case.judged.state.promise.latest, case.judged.state
    lines = [f"{result.verdict}: {state}: {result.summary}"]
    facts = [f"{counted(group.count, 'state')} with this cause"]
    if latest and case.action.lines and state.statement >= 0:
        facts.append(case.action.place(case.action.prepared + state.statement))
    facts += [f"live in {case.hits} of {len(case.live)} runs"] if case.live else []
    return printable("\n  ".join([*lines, "; ".join(facts)]))
