"""The options that `sweep` and `explore` share."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pullplug.builds.leftovers import remove_quietly
from pullplug.builds.spec import DEFAULT_SPECS, parse_spec
from pullplug.cli.cases import power_cut_arguments
from pullplug.cli.output import redactor, shown_arguments
from pullplug.crashmodel.models import parse_model
from pullplug.engines.config.load import load_config
from pullplug.engines.data.source import DataSource, parse_data
from pullplug.engines.identify import find_target
from pullplug.engines.setup import parse_setting
from pullplug.errors import PullplugError
from pullplug.operations.preflight import preflight
from pullplug.reports.answer.answer import answer_of
from pullplug.reports.configs import copy_configs
from pullplug.reports.markup import printable
from pullplug.reports.sweeps import coverage
from pullplug.reports.terminal import answer_text
from pullplug.results.files import PAGE, make_folder
from pullplug.results.model import Result
from pullplug.search.follow_up import Case
from pullplug.search.groups import Group
from pullplug.search.report import SweepReport
from pullplug.search.states.sweeper import Sweeper
from pullplug.settings.application import parse_reach
from pullplug.settings.options import RunOptions, writable_folder
from pullplug.settings.project import find_project
from pullplug.text import check_choice, counted
from pullplug.waiting import Budget, Deadlines

LOSSES = ("all", "pages", "blocks")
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
Dbms = Annotated[str, typer.Option(metavar="SPEC")]
DbmsSet = Annotated[list[str] | None, typer.Option(metavar="[FAMILY:]NAME=VALUE")]
DbmsConfig = Annotated[list[str] | None, typer.Option(metavar="[FAMILY:]FILE")]
DbmsData = Annotated[list[str] | None, typer.Option(metavar="[FAMILY:]PATH")]
WorkDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Recover here, and not in memory.")
]
TimeoutScale = Annotated[float, typer.Option(min=0.001, help="Stretch every deadline.")]
KeepMb = Annotated[float, typer.Option(min=0, help="The largest record that a failure keeps.")]
FullSize = Annotated[bool, typer.Option("--full-size", help="Do not scale a --dbms-config down.")]
ShowRows = Annotated[bool, typer.Option("--show-rows", help="Quote and keep the --dbms-data.")]
ReportsDir = Annotated[Path, typer.Option(metavar="DIR")]


def check_loss(lose: str, real_fs: str | None) -> None:
    check_choice("kind of loss", lose, LOSSES)
    if real_fs and lose != "all":
        raise PullplugError("With --real-fs the kernel decides what is lost. Leave out --lose.")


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


@dataclass(frozen=True)
class ServerChoice:
    """The options that choose a server and its set-up. They mean what they do for pytest."""

    dbms: str
    dbms_set: list[str] | None
    dbms_config: list[str] | None
    dbms_data: list[str] | None
    fs_model: str | None
    real_fs: str | None
    work_dir: Path | None
    timeout_scale: float = 1.0
    keep_mb: float = 512
    full_size: bool = False
    show_rows: bool = False
    writable: list[str] | None = None
    reach: list[str] | None = None
    accept_known: list[str] | None = None

    @contextlib.contextmanager
    def opened(
        self, budget: Budget, seed: int, jobs: int, reports: Path
    ) -> Iterator[tuple[Sweeper, SweepReport]]:
        given = self._for_pytest()
        options = self._options(budget, seed, jobs)
        target = find_target(parse_spec(self.dbms or _spec_for(options.data)))
        family, here = target.engine.identity.family, Path.cwd()
        unused = [each.path for each in options.configs if not each.applies_to(family)]
        unused += [each.path for each in options.data if not each.applies_to(family)]
        if unused:
            raise PullplugError(f"{unused[0]} is not for {target.engine.identity}.")
        preflight(target, options)
        configs = copy_configs(self.dbms_config or [], here)
        report = SweepReport(
            reports, target, options, redactor(), shown_arguments(), given, configs
        )
        in_memory = self.work_dir is None
        with contextlib.closing(Sweeper(target, options, jobs, in_memory)) as sweeper:
            try:
                yield sweeper, report
            except KeyboardInterrupt:
                conclude(report, coverage(report.run.sweep) if report.run.sweep else [])
                raise

    def _options(self, budget: Budget, seed: int, jobs: int) -> RunOptions:
        here, work_dir = Path.cwd(), self.work_dir or Path(tempfile.gettempdir())
        make_folder(work_dir)
        remove_quietly(work_dir)
        return RunOptions(
            settings=tuple(map(parse_setting, self.dbms_set or ())),
            configs=tuple(load_config(value, here) for value in self.dbms_config or ()),
            data=tuple(parse_data(value, here) for value in self.dbms_data or ()),
            fs_model=None if self.fs_model is None else parse_model(self.fs_model),
            real_fs=self.real_fs or "",
            work_dir=work_dir.resolve(),
            deadlines=Deadlines(self.timeout_scale, budget),
            keep_bytes=int(self.keep_mb * 2**20),
            known=tuple(find_project(here).known),
            accept_known=find_project(here).accepted(self.accept_known or ()),
            full_size=self.full_size,
            show_rows=self.show_rows,
            writable=tuple(writable_folder(value, here) for value in self.writable or ()),
            reach=tuple(parse_reach(value, here) for value in self.reach or ()),
            seed=seed,
            workers=jobs,
        )

    def _for_pytest(self) -> list[str]:
        repeated = {"set": self.dbms_set, "config": self.dbms_config, "data": self.dbms_data}
        return [
            *(
                f"--dbms-{name}={value}"
                for name, values in repeated.items()
                for value in values or ()
            ),
            *power_cut_arguments(self.fs_model, self.real_fs),
            *(f"--accept-known={value}" for value in self.accept_known or ()),
            *(f"--writable={value}" for value in self.writable or ()),
            *["--full-size"] * self.full_size,
        ]


def _spec_for(data: tuple[DataSource, ...]) -> str:
    """The first of the default servers that can start from the user's data."""
    for spec in DEFAULT_SPECS:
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
