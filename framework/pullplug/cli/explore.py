"""`pullplug explore`: sweep generated statements or a vendor's tests, and shrink what fails."""

import random
import shutil
from argparse import Namespace
from pathlib import Path
from typing import Annotated

import typer

from pullplug.builds.spec import parse_spec
from pullplug.cli import app
from pullplug.cli import sweep_options as shared
from pullplug.cli.run_options import takes
from pullplug.engines.identify import find_target
from pullplug.option_table import OF_SWEEPS
from pullplug.reports.origin import SOURCE
from pullplug.results.files import make_folder
from pullplug.results.model import Kind, Verdict, lead_finding
from pullplug.search.corpus import Corpus, corpus_folder
from pullplug.search.hunt import Found, Hunt
from pullplug.search.hunt_log import HuntLog
from pullplug.search.states.sweeper import Reach
from pullplug.search.sweep import Shard
from pullplug.text import check_choice, counted
from pullplug.waiting import Budget


@app.command()
@takes(*OF_SWEEPS)
def explore(
    dbms: shared.Dbms,
    corpus: Annotated[
        str, typer.Option(metavar="DIR|auto", help="A mysql-test tree; auto fetches the server's.")
    ] = "",
    minutes: Annotated[float, typer.Option(min=0, help="For the search itself.")] = 15,
    shrink_minutes: Annotated[float, typer.Option(min=0, help="For each failure.")] = 5,
    seed: Annotated[int | None, typer.Option(help="Generate the same statements again.")] = None,
    until: Annotated[str, typer.Option(metavar="KIND", help="Stop at such a finding.")] = "",
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where cases go.")] = Path("found"),
    skip_repeats: Annotated[
        bool, typer.Option("--skip-repeats", help="Pass over statements like ones already swept.")
    ] = False,
    jobs: shared.Jobs = shared.DEFAULT_JOBS,
    topology: shared.Topology = "",
    depth: shared.Depth = 1,
    lose: shared.Lose = "all",
    shard: shared.ShardOption = "1/1",
    live_runs: shared.LiveRuns = 5,
    *,
    given: Namespace,
) -> None:
    """Crash a server inside and after statements, and write the smallest case of each failure.

    The statements are generated, or come from a vendor's own tests. A search of those goes on
    where the last one with the same --out stopped.
    """
    if until:
        check_choice("kind of finding", until, tuple(map(str, Kind)))
    shared.check_loss(lose, given.real_fs)
    shared.check_topology(topology, depth, given.real_fs)
    seed, share = random.randrange(10**6) if seed is None else seed, Shard.parse(shard)
    budget = Budget.of(float("inf"))
    tests = Corpus(corpus_folder(corpus, find_target(parse_spec(dbms)))) if corpus else None
    with shared.opened(dbms, given, budget, seed, jobs, topology) as (sweeper, report):
        identity = sweeper.target.engine.identity
        source = "corpus" if corpus else f"seed{seed}"
        stem = "-".join(filter(None, [identity.family, identity.release, topology, source]))
        log_name = f"{stem}{'-' * (share.count > 1)}{str(share).replace('/', 'of')}.jsonl"
        log = HuntLog(out / log_name if tests else None)
        hunt = Hunt(sweeper, report, Reach(depth=depth, lose=lose), log, share)
        hunt.skip_repeats, hunt.live_runs = skip_repeats or not tests, live_runs
        typer.echo(f"Searching {identity} with {tests.folder if tests else f'--seed {seed}'}.")
        budget.end = Budget.of(60 * minutes).end
        with shared.progress_bar() as bar:
            task = bar.add_task("", total=None)
            hunt.on_progress = lambda name, done, total: bar.update(
                task, description=name, completed=done, total=total
            )
            for found in hunt.run(tests, 60 * shrink_minutes):
                _announce(found, report.folder, out, stem)
                if any(finding.kind == until for finding in found.result.findings):
                    break
    shared.conclude(report, hunt.account(tests))
    raise typer.Exit(int(report.is_red))


def _announce(found: Found, run: Path, out: Path, stem: str) -> None:
    result, case = found.result, found.case
    typer.echo(shared.describe(found.group, case, result))
    if result.verdict != Verdict.FAIL:
        return
    size = case.action.prepared + case.judged.state.statement + 1
    typer.echo(f"  found after {found.seconds:.0f} s, and shrunk to {counted(size, 'statement')}")
    make_folder(out)
    kind = lead_finding(result).kind
    taken = len(list(out.glob(f"{stem}-{kind}*.crash.toml")))
    for path in sorted((run / result.folder / SOURCE).iterdir()):
        name = f"{stem}-{kind}{f'-{taken + 1}' if taken else ''}{path.name.removeprefix('case')}"
        typer.echo(f"  {shutil.copyfile(path, out / name)}")
