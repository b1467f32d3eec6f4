"""Runs pytest and the pullplug command in processes of their own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from pullplug.waiting import Deadlines
from support.rejudge import judging_new_runs

CHECKOUT = Path(__file__).parents[2]
SCENARIOS = CHECKOUT / "scenarios"
MYSQL, MARIADB, MONGODB = DEFAULTS = ("mysql:8.4", "mariadb:10.11", "mongodb:8.0")
# For tests that crash a tapped server under several clients and expect one exact outcome. About one
# such crash in 150 leaves MariaDB with a stale redo log (docs/evidence/server-bugs.md).
STEADY = "mysql:5.7"
SECONDS = 900


@dataclass
class Done:
    status: int
    stdout: str
    output: str
    reports: Path

    @property
    def folder(self):
        return self.reports / "latest"

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())["results"]

    @property
    def result(self):
        (only,) = self.results
        return only


class Suite:
    """A user's folder. Each result that a command leaves in it is judged again from its history."""

    def __init__(self, folder):
        self.folder = folder
        self.reports = folder / "reports"
        self.wrapper = []
        """Words that go before each command, such as to run it as another user."""

    def write(self, source, name="test_case.py"):
        header = "import pytest\nfrom pullplug import *\n\n" if name.endswith(".py") else ""
        (self.folder / name).write_text(header + textwrap.dedent(source))

    def command(self, module, *arguments):
        return [*self.wrapper, sys.executable, "-m", module, *map(str, arguments)]

    def pytest(self, *arguments, **how):
        options = ("-p", "no:cacheprovider", f"--reports-dir={self.reports}")
        return self.run(self.command("pytest", *options, *arguments), **how)

    def pullplug(self, *arguments, **how):
        return self.run(self.command("pullplug", *arguments), **how)

    @contextlib.contextmanager
    def interrupted(self, number, *arguments, module="pytest"):
        """Runs a command until it makes the file `running`, and after the block signals it."""
        options = [f"--reports-dir={self.reports}"] if module == "pytest" else []
        with (
            judging_new_runs(self.folder),
            (self.folder / "stdout").open("w") as stdout,
            subprocess.Popen(
                self.command(module, *options, *arguments),
                cwd=self.folder,
                env=self.environment(),
                stdout=stdout,
                # A shell starts background jobs with SIGINT ignored, and children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as process,
        ):
            try:
                Deadlines().until(
                    (self.folder / "running").exists, "the scenario to start", SECONDS
                )
                yield process
            finally:
                process.send_signal(number)

    def environment(self, env=None):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        return {**inherited, **{k: str(v) for k, v in (env or {}).items()}}

    def run(self, command, env=None, stdin="", timeout=SECONDS):
        with judging_new_runs(self.folder):
            done = subprocess.run(
                command,
                cwd=self.folder,
                env=self.environment(env),
                input=stdin,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
        return Done(done.returncode, done.stdout, done.stdout + done.stderr, self.reports)


def write_configs(folder, real, port):
    """Copies tests/configs, pointed at `real` and `port`. Returns all their text."""
    samples, texts = CHECKOUT / "tests/configs", ""
    for sample in (path for path in samples.rglob("*") if path.is_file()):
        copy = folder / sample.relative_to(samples)
        copy.parent.mkdir(exist_ok=True)
        texts += (
            text := sample.read_text().replace("@REAL@", str(real)).replace("@PORT@", str(port))
        )
        copy.write_text(text)
    return texts
