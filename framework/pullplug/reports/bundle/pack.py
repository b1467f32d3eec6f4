"""Makes the bundle and the ticket of one result."""

import dataclasses
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pullplug.engines.shell_commands import shell_commands
from pullplug.errors import PullplugError, os_errors
from pullplug.history.events import Event
from pullplug.history.file import HISTORY, HistoryReader
from pullplug.reports.bundle import archive
from pullplug.reports.bundle.failure_summary import FailureSummary, tallies
from pullplug.reports.bundle.instructions import instructions
from pullplug.reports.bundle.staging import Staging, shortened
from pullplug.reports.bundle.ticket import Tracker, suffix, ticket
from pullplug.reports.logs import around_crash, boot_logs, program_output, read_ends, stack_traces
from pullplug.reports.origin import SOURCE, read_origin
from pullplug.reports.page.run_page import Page
from pullplug.reports.redaction.files import OPTION_FILES
from pullplug.results.causes import Symptom
from pullplug.results.files import PAGE, RESULTS, write_json, write_whole
from pullplug.results.model import Result, lead_finding
from pullplug.results.run import Run
from pullplug.runtimes.scratch import empty_folder

MOST_BYTES = 10_000_000
CUT_HISTORY = "history-cut.txt"
"""The two ends of a history that was too large. It cannot be judged, so it has another name."""
_LEAST_KEPT_BYTES = 20_000


@dataclasses.dataclass(frozen=True)
class Packed:
    bundle: Path
    ticket: Path
    notes: list[str]


def pack(
    run: Run, result: Result, folder: Path, out: Path, tracker: Tracker, limit: int = MOST_BYTES
) -> Packed:
    """Write a bundle and a ticket into `out`, from the result's own `folder`."""
    if not result.folder or not folder.is_dir():
        raise PullplugError(f"{folder} is missing, so there are no logs to bundle for {result.id}.")
    with os_errors(f"bundle {folder} in {out}"), empty_folder() as scratch:
        return _Packer(run, result, folder, scratch).pack(out, tracker, limit)


def pack_datadirs(folder: Path, bundle: Path) -> Path | None:
    """Archive the datadirs that a result kept, beside its bundle. None if it kept none."""
    names = sorted(path.name for path in folder.glob("*-datadir"))
    if not names:
        return None
    path = bundle.with_name(f"{bundle.stem}-datadir.tar.gz")
    # Python's tarfile reads sparse members and cannot write them.
    options = ["--sparse", "--owner=0", "--group=0", "--numeric-owner", "--force-local"]
    command = ["tar", *options, "-czf", str(path), "-C", str(folder), "--", *names]
    with os_errors("run GNU tar, which the datadir's archive needs"):
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        path.unlink(missing_ok=True)
        raise PullplugError(f"GNU tar could not write {path}: {done.stderr.strip()}")
    return path


class _Packer:
    def __init__(self, run: Run, result: Result, folder: Path, stage: Path) -> None:
        self._stage, self._files = stage, stage / archive.RESULT
        self._origin = read_origin(folder)
        self._staging = staging = Staging(self._origin.names)
        staging.copy(folder, self._files)
        if not (self._files / SOURCE / self._origin.scenario_file).is_file():
            staging.cut.append("The run did not keep the scenario's source.")
        staging.cut += map(staging.text, self._origin.left_out)
        self._tallies = [
            dataclasses.replace(tally, server=staging.text(tally.server))
            for tally in tallies(result, run.results)
        ]
        self._result = staging.result(replace(result, folder=archive.RESULT))
        self._name = re.sub(r"[^\w.-]", "-", staging.text(result.folder))
        alone = replace(run, arguments=[], answer=[], host={}, results=[], finished=True)
        host = self._origin.host or run.host
        self._run = replace(staging.value(alone), host=host, results=[self._result])

    def pack(self, out: Path, tracker: Tracker, limit: int) -> Packed:
        path, origin, cut = out / f"{self._name}.zip", self._origin, self._staging.cut
        summary = self._summary(path.name)
        write_json(self._stage / RESULTS, self._run)
        write_whole(self._stage / PAGE, Page(self._stage).render(self._run).encode())
        if summary.traces:
            traces = (f"{t.file}:\n" + "\n".join(t.lines) + "\n" for t in summary.traces)
            write_whole(self._stage / "stack-traces.txt", "\n".join(traces).encode())
        manifest = archive.Manifest(archive.FORMAT, origin.scenario_file, origin.configs, cut)
        while True:
            text = ticket(summary, tracker).encode()
            write_whole(self._stage / f"ticket.{suffix(tracker)}", text)
            write_json(self._stage / archive.MANIFEST, manifest)
            content, sizes = archive.zip_folder(self._stage)
            if len(content) < limit:
                break
            self._cut_largest(sizes, len(content) - limit)
        write_whole(path, content)
        beside = out / f"{self._name}.{suffix(tracker)}"
        write_whole(beside, text)
        return Packed(path, beside, [*cut, *self._staging.warnings])

    def _summary(self, attachment: str) -> FailureSummary:
        result, files = self._result, self._files
        finding, nodes = lead_finding(result), boot_logs(files)
        options = sorted(
            (path for path in files.iterdir() if path.suffix in OPTION_FILES),
            key=lambda path: (not path.name.startswith(f"{finding.node}-"), path.name),
        )
        shell = shell_commands(result, options[0].read_text("utf-8") if options else "")
        scenario = self._staging.text(self._origin.scenario_file)
        traces = stack_traces(files, result.dbms.family)
        logs = [log for log in around_crash(files, result.dbms.family) if log not in traces]
        if finding.symptom == Symptom.APPLICATION:
            logs = program_output(files)
        return FailureSummary(
            result,
            self._tallies,
            self._run.host,
            shell.option_file,
            instructions(result, finding, self._history(), shell, scenario, len(nodes)),
            traces,
            sorted(
                (log for log in logs if log.lines),
                key=lambda log: not log.file.startswith(f"{finding.node}-"),
            ),
            attachment,
            self._staging.cut,
        )

    def _history(self) -> Iterator[Event]:
        try:
            yield from HistoryReader(self._files / HISTORY).events()
        except PullplugError as error:
            self._staging.warnings.append(str(error).replace(f"{self._files}/", ""))

    def _cut_largest(self, sizes: dict[str, int], excess: int) -> None:
        """Shorten one file: the history if that is enough, or else the largest. Never source."""
        paths = {
            path: size
            for name, size in sizes.items()
            if (path := self._stage / name).parent == self._files
            if path.stat().st_size > 2 * _LEAST_KEPT_BYTES
        }
        if not paths:
            raise PullplugError(f"The scenario's own files are too large to bundle: {self._name}.")
        history = [path for path in paths if path.name in (HISTORY, CUT_HISTORY)]
        path = max(paths, key=lambda path: (path in history and paths[path] > excess, paths[path]))
        share = min(0.9, max(0.9 * (1 - excess / paths[path]), 0.25))
        text = read_ends(path, max(int(path.stat().st_size * share), _LEAST_KEPT_BYTES))[0]
        note = shortened(path.name)
        if path in history:
            path = path.replace(path.with_name(CUT_HISTORY))
            note = f"{shortened(HISTORY)} Its ends are in {CUT_HISTORY}."
        path.write_text(text, "utf-8")
        if note not in self._staging.cut:
            self._staging.cut.append(note)
