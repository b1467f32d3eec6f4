"""`pullplug bisect`: which releases fail a case."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Annotated

import typer

from pullplug.builds.resolve import cached_versions, source_for
from pullplug.builds.spec import VERSIONED, parse_spec, parse_version
from pullplug.cli import app
from pullplug.cli.run_options import takes
from pullplug.cli.suite import PYTEST
from pullplug.engines.identify import find_target
from pullplug.errors import PullplugError
from pullplug.option_table import POWER_CUT, as_arguments
from pullplug.results.files import read_run
from pullplug.results.model import Result, Verdict
from pullplug.runtimes.interrupts import run_child
from pullplug.search.bisection import Bisection
from pullplug.text import check_choice


@app.command()
@takes(*POWER_CUT)
def bisect(
    case: Annotated[str, typer.Argument(help="A scenario file, or one test of it.")],
    family: Annotated[str, typer.Option(help=", ".join(VERSIONED))],
    since: Annotated[str, typer.Option(metavar="VERSION", help="The oldest release to try.")] = "0",
    until: Annotated[str, typer.Option(metavar="VERSION", help="The newest to try.")] = "999",
    tries: Annotated[int, typer.Option(min=1, help="A release fails if any try does.")] = 3,
    reports_dir: Annotated[Path, typer.Option(metavar="DIR")] = Path("reports"),
    dbms_data: Annotated[str | None, typer.Option(metavar="PATH", help="Your own data.")] = None,
    dbms_config: Annotated[str | None, typer.Option(metavar="FILE", help="Your config.")] = None,
    dbms_set: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE")] = None,
    *,
    given: Namespace,
) -> None:
    """Name the first release that fails a case, and the first that is fixed."""
    check_choice("family with a source", family, VERSIONED)
    model = as_arguments(given, POWER_CUT)
    named = [("data", dbms_data), ("config", dbms_config), *(("set", s) for s in dbms_set or ())]
    own = [f"--dbms-{name}={value}" for name, value in named if value]
    if not os.path.exists(case.partition("::")[0]):
        raise PullplugError(f"There is no file {case}.")
    low, high = (parse_version(parse_spec(f"{family}:{v}").value) for v in (since, until))
    offered = sorted({*source_for(family).versions(), *cached_versions(family)}, key=parse_version)
    releases = [
        r for r in offered if low <= parse_version(r) and parse_version(r)[: len(high)] <= high
    ]

    def fails(release: str) -> bool | None:
        try:
            find_target(parse_spec(f"{family}:{release}"))
        except PullplugError as error:
            typer.echo(f"{release:<10}could not be fetched: {error}")
            return None
        for _ in range(tries):
            results = _run_case(case, reports_dir, [f"--dbms={family}:{release}", *model, *own])
            bad = [r for r in results if r.verdict in (Verdict.FAIL, Verdict.KNOWN)]
            unclear = [r for r in results if r.verdict != Verdict.PASS]
            if unclear:
                worst = (bad or unclear)[0]
                typer.echo(f"{release:<10}{worst.verdict}: {worst.summary}")
                return bool(bad) or None
        typer.echo(f"{release:<10}pass")
        return False

    search = Bisection(releases, fails)
    if not (found := search.run()):
        judged = sum(verdict is False for verdict in search.tried.values())
        typer.echo(
            f"None fails: {judged} of {len(releases)} releases passed; the rest gave no verdict."
        )
        raise typer.Exit(1)
    good, first, last, fixed = found
    before = f"after {good}" if good else "the oldest with a verdict"
    typer.echo(f"First that fails: {first}, {before}")
    typer.echo(
        f"First that is fixed: {fixed}, after {last}" if fixed else f"Not fixed as of {last}"
    )
    if unknown := [*search.unknown_between(good, first), *search.unknown_between(last, fixed)]:
        typer.echo(f"In between, not available or without a verdict: {', '.join(unknown)}")


def _run_case(case: str, reports: Path, arguments: list[str]) -> list[Result]:
    command = [*PYTEST, "-q", case, f"--reports-dir={reports}", *arguments]
    done = run_child(command, os.environ, capture=True)
    pages = [line[8:] for line in done.stdout.splitlines() if line.startswith("Report: ")]
    if done.returncode not in (0, 1) or not pages:
        raise PullplugError((done.stderr.strip() or done.stdout.strip())[-2000:])
    return read_run(Path(pages[-1]).parent).results
