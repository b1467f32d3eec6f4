"""`pullplug bundle` and `pullplug replay`."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Annotated

import typer

from pullplug.cli import app
from pullplug.cli.run_options import takes
from pullplug.errors import PullplugError
from pullplug.option_table import POWER_CUT, as_arguments
from pullplug.reports.bundle.archive import open_bundle
from pullplug.reports.bundle.failure_summary import fails_alike
from pullplug.reports.bundle.pack import pack, pack_datadirs
from pullplug.reports.bundle.replay import Replay
from pullplug.reports.bundle.ticket import Tracker, tracker_for
from pullplug.reports.markup import printable
from pullplug.reports.naming import by_server
from pullplug.results.files import folder_of, make_folder, read_run
from pullplug.results.model import Result, Verdict, lead_finding

_WARNING = (
    "Credentials in options, SQL and commands were removed, as were the user's and host's names. "
    "A bundle takes no environment or credentials file. Your own SQL, and the rows that it "
    "writes, were not removed: read what you attach."
)


@app.command()
def bundle(
    run: Annotated[Path, typer.Argument(help="A run's folder, such as reports/latest.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where they go.")] = Path("bundles"),
    tracker: Annotated[
        Tracker | None, typer.Option(help="Whose fields and markup; by default, the vendor's.")
    ] = None,
    datadir: Annotated[
        bool, typer.Option("--datadir", help="Also archive the datadir as it was at the crash.")
    ] = False,
    known: Annotated[bool, typer.Option("--known", help="Bundle known findings too.")] = False,
) -> None:
    """Write a zip and the text of a ticket for each failed result."""
    stored = read_run(run)
    wanted = (Verdict.FAIL, Verdict.KNOWN) if known else (Verdict.FAIL,)
    failed = [result for result in stored.results if result.verdict in wanted]
    if unjudged := sum(r.verdict.red and r.verdict != Verdict.FAIL for r in stored.results):
        _say(f"Not bundled: {unjudged} with an error or inconclusive, which blames no server.")
    if not failed:
        return _say("No result failed, so there is nothing to bundle.")
    make_folder(out)
    troubles = []
    for result in failed:
        folder = folder_of(run) / result.folder
        try:
            packed = pack(stored, result, folder, out, tracker or tracker_for(result))
            _say(
                str(packed.bundle), f"  ticket: {packed.ticket}", *(f"  {n}" for n in packed.notes)
            )
            if datadir and (archive := pack_datadirs(folder, packed.bundle)):
                _say(f"  datadir, from which nothing was removed: {archive}")
            elif datadir:
                _say("  The run kept no datadir for this result; see --keep-mb.")
        except PullplugError as error:
            troubles.append(str(error))
    if len(troubles) < len(failed):
        _say(_WARNING)
    if troubles:
        raise PullplugError(printable("\n".join(troubles)))


@app.command()
@takes(*POWER_CUT)
def replay(
    file: Annotated[Path, typer.Argument(metavar="BUNDLE")],
    extra: Annotated[
        list[str] | None, typer.Argument(metavar="[-- PYTEST_OPTION...]", show_default=False)
    ] = None,
    dbms: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="Use this server; repeatable.")
    ] = None,
    repeat_each: Annotated[int, typer.Option(min=1, max=10_000, metavar="N")] = 1,
    reports_dir: Annotated[Path, typer.Option(metavar="DIR")] = Path("reports"),
    yes: Annotated[bool, typer.Option("--yes", help="Run its code without asking.")] = False,
    *,
    given: Namespace,
) -> None:
    """Run a bundle's scenario again.

    The exit status is 1 if it fails, 0 if it does not, and 2 if it could not be judged.
    """
    opened = open_bundle(file)
    options = [*as_arguments(given, POWER_CUT), *(extra or [])]
    again = Replay(opened, dbms or [], repeat_each, reports_dir.absolute(), options)
    command = shlex.join(["pytest", *again.arguments(Path("BUNDLE"))])
    _say(f"{file} holds code, which will run with your rights:")
    _say(*(f"  {name}" for name in opened.sources), command)
    if not yes and not _agreed():
        raise PullplugError("Nothing was run. Read the code, then answer y or give --yes.")
    results = again.run()
    _say("", f"The bundle's finding: {lead_finding(opened.result).message}")
    for label, repeats in by_server(results).items():
        _say(f"{label}: {_outcome(opened.result, repeats)}")
        if real_fs := given.real_fs:
            _say(f"{label}: {_kernels_answer(opened.result, repeats, real_fs)}")
    verdicts = {result.verdict for result in results}
    judged = verdicts <= {Verdict.PASS, Verdict.KNOWN}
    raise typer.Exit(1 if Verdict.FAIL in verdicts else 0 if judged else 2)


def _outcome(original: Result, repeats: list[Result]) -> str:
    if hits := sum(fails_alike(original, result) for result in repeats):
        kind = lead_finding(original).kind
        return f"failed the same way ({kind}) in {hits} of {len(repeats)}."
    if other := next((result for result in repeats if result.verdict != Verdict.PASS), None):
        return f"did not fail the same way, but ended as {other.verdict}: {other.summary}"
    return f"passed {len(repeats)} of {len(repeats)}. For a rare failure, raise --repeat-each."


def _kernels_answer(original: Result, repeats: list[Result], real_fs: str) -> str:
    lead = lead_finding(original)
    alike = [
        f for r in repeats if fails_alike(original, r) for f in r.findings if f.kind == lead.kind
    ]
    if any(finding.real_fs and not finding.tap_only for finding in alike):
        return f"a kernel has confirmed it, on a real {real_fs}. Bundle this run for the ticket."
    if not any(fault.real_fs and fault.landed for r in repeats for fault in r.faults):
        return "the kernel made no power cut, so it has confirmed nothing."
    return f"no kernel has confirmed it: the power cuts of a real {real_fs} did not cause it."


def _agreed() -> bool:
    try:
        return typer.confirm("Run it?")
    except typer.Abort:
        return False


def _say(*lines: str) -> None:
    typer.echo(printable("\n".join(lines)))
