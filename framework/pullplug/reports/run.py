"""The one writer of runs, for pytest and every command. All that it writes is redacted."""

import os
import re
import shutil
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pullplug.reports.config_advice import answer
from pullplug.reports.job_summary import job_summary
from pullplug.reports.junit import junit
from pullplug.reports.metrics import metrics
from pullplug.reports.origin import SOURCE, describe_host
from pullplug.reports.page.run_page import Page
from pullplug.reports.redaction.files import holds_any, redact_file, redact_folder
from pullplug.reports.redaction.redactor import Redactor
from pullplug.results.files import (
    JOB_SUMMARY,
    JUNIT,
    METRICS,
    PAGE,
    PRIVATE,
    RESULTS,
    write_json,
    write_whole,
)
from pullplug.results.model import Known, Result, Verdict
from pullplug.results.run import Run, Sweep

_CHEAP_SECONDS = 0.5
_IDLE_SHARE = 20
MAX_SOURCE_BYTES = 8 << 20
"""A larger file, which is a dump, is searched for secrets only when it is bundled."""
_ABOUT_KEPT_FILES = re.compile("`pullplug (inspect|recover)`")
_NOT_KEPT = (
    "No datadir, record or core was kept, since they hold a password. --show-rows keeps them."
)


def new_run_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"


def new_run(arguments: list[str], known: Sequence[Known] = ()) -> Run:
    return Run(
        pullplug=version("pytest-pullplug"),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        arguments=arguments,
        host=describe_host(),
        known=list(known),
        results=[],
    )


class RunWriter:
    """What a terminal shows of a run comes from `run`, so that it is redacted too."""

    def __init__(self, folder: Path, run: Run, redactor: Redactor, private: bool = False) -> None:
        """With `private`, only its owner may read the folder, which must exist."""
        self.folder, self.run, self._redactor = folder, run, redactor
        self._page = Page(folder)
        self._due = 0.0
        run.arguments = redactor.arguments(run.arguments)
        if private or any(result.has_users_data for result in run.results):
            folder.chmod(PRIVATE)

    def add(self, result: Result) -> Result:
        """Save the run with one more result, so that a run that is killed leaves what it finished.

        The page of a huge run is written less often, to leave the processor to the servers.
        """
        if result.has_users_data:
            self.folder.chmod(PRIVATE)
        self.run.results.append(self._redactor.result(result))
        if not result.scenario.startswith("sweep/"):
            self.run.answer = answer(self.run.results)
        if time.monotonic() >= self._due:
            self.write()
        else:
            write_json(self.folder / RESULTS, self.run)
        return self.run.results[-1]

    def finish(self, finished: bool, sweep: Sweep | None = None) -> None:
        """`finished` is false for a run that was interrupted."""
        plain = self._redactor.record(msgspec.to_builtins(sweep))
        self.run.finished, self.run.sweep = finished, sweep and msgspec.convert(plain, Sweep)
        self.write()

    def write(self) -> None:
        run = self.run
        write_json(self.folder / RESULTS, run)
        self._page.prepare(run)
        began = time.process_time()
        write_whole(self.folder / JUNIT, junit(run))
        write_whole(self.folder / METRICS, metrics(run))
        write_whole(self.folder / JOB_SUMMARY, job_summary(run).encode())
        write_whole(self.folder / PAGE, self._page.render(run).encode())
        cost = time.process_time() - began
        self._due = time.monotonic() + _IDLE_SHARE * cost if cost > _CHEAP_SECONDS else 0.0


def seal_result(folder: Path, result: Result, redactor: Redactor, show_rows: bool) -> Result:
    """Redact a result and all in its folder, which is whole. A worker does this for its own."""
    for path in filter(Path.is_file, (folder / SOURCE).rglob("*")):
        if path.stat().st_size <= MAX_SOURCE_BYTES:
            redact_file(path, redactor)
    redact_folder(folder, redactor, logs=result.verdict not in (Verdict.PASS, Verdict.SKIP))
    if not show_rows and _remove_servers_files(folder, redactor):
        notes = [note for note in result.notes if not _ABOUT_KEPT_FILES.search(note)]
        result = replace(result, notes=[*notes, _NOT_KEPT])
    return redactor.result(result)


def _remove_servers_files(folder: Path, redactor: Redactor) -> bool:
    """A datadir, a record or a core cannot be redacted, so none is kept that has a secret."""
    kept = [*folder.glob("*-datadir"), *folder.glob("record"), *folder.glob("*-core*")]
    files = (path for each in kept for path in (each, *each.rglob("*")) if path.is_file())
    # A plain word may be anywhere in a server's own tables.
    secrets = [each for each in redactor.sought() if not (each.isalpha() and each.islower())]
    has_secret = redactor.has_stored_password or any(holds_any(path, secrets) for path in files)
    for path in kept if has_secret else ():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return bool(kept) and has_secret
