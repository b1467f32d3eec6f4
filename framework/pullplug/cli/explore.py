"""`pullplug explore`: sweep generated statements or a vendor's tests, and shrink what fails."""

import random
import shutil
from pathlib import Path
from typing import Annotated

import typer

from pullplug.builds.spec import parse_spec
from pullplug.cli import app
from pullplug.cli import sweep_options as shared
from pullplug.cli.cases import AcceptKnownOption, FsModelOption, RealFsOption, WritableOption
from pullplug.engines.identify import find_target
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
    depth: shared.Depth = 1,
    lose: shared.Lose = "all",
    shard: shared.ShardOption = "1/1",
    live_runs: shared.LiveRuns = 5,
    reports_dir: shared.ReportsDir = Path("reports"),
    dbms_set: shared.DbmsSet = None,
    dbms_config: shared.DbmsConfig = None,
    dbms_data: shared.DbmsData = None,
    fs_model: FsModelOption = None,
    real_fs: RealFsOption = None,
    work_dir: shared.WorkDir = None,
    timeout_scale: shared.TimeoutScale = 1.0,
    keep_mb: shared.KeepMb = 512,
    full_size: shared.FullSize = False,
    show_rows: shared.ShowRows = False,
    writable: WritableOption = None,
    accept_known: AcceptKnownOption = None,
) -> None:
    """Crash a server inside and after statements, and write the smallest case of each failure.

    The statements are generated, or come from a vendor's own tests. A search of those goes on
    where the last one with the same --out stopped.
    """
    if until:
        check_choice("kind of finding", until, tuple(map(str, Kind)))
    shared.check_loss(lose, real_fs)
    seed, share = random.randrange(10**6) if seed is None else seed, Shard.parse(shard)
    server = shared.ServerChoice(
        *(dbms, dbms_set, dbms_config, dbms_data, fs_model, real_fs, work_dir),
        *(timeout_scale, keep_mb, full_size, show_rows, writable, None, accept_known),
    )
    budget = Budget.of(float("inf"))
    tests = Corpus(corpus_folder(corpus, find_target(parse_spec(dbms)))) if corpus else None
    with server.opened(budget, seed, jobs, reports_dir) as (sweeper, report):
        identity = sweeper.target.engine.identity
        stem = f"{identity.family}-{identity.release}-{'corpus' if corpus else f'seed{seed}'}"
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
