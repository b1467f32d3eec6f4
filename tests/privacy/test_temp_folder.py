"""What a command has in the temp folder can hold the user's rows, so none of it stays."""

import signal
import subprocess
import sys

import pytest

from pullplug.runtimes.scratch import empty_folder
from pullplug.waiting import Deadlines
from support.applications import CONFIRMED, STORED, program
from support.runs import MARIADB

WAITS = "open('running', 'w').close(); time.sleep(600)"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("command", ["sweep", "app", "run"])
def test_nothing_outlasts_a_signal_and_the_next_command(suite, command, number):
    words = program(suite, WAITS)
    suite.write(
        f"def test_it(lab):\n    lab.job(lab.server(), {[*words, '{url}']}).wait()", "test_a.py"
    )
    given = {
        "sweep": ["--", *words],
        "app": ["--confirmed", CONFIRMED, "--stored", STORED, "--", *words],
        "run": ["test_a.py"],
    }[command]
    with empty_folder() as temp:
        env = suite.environment({"TMPDIR": temp})
        argv = [sys.executable, "-m", "pullplug", command, f"--dbms={MARIADB}", *given]
        with subprocess.Popen(
            argv, cwd=suite.folder, env=env, stdout=subprocess.DEVNULL
        ) as process:
            try:
                Deadlines().until((suite.folder / "running").exists, "the program to start", 300)
                assert any(temp.iterdir())
            finally:
                process.send_signal(number)
        assert process.returncode
        if number == signal.SIGKILL:
            # The keepers are still removing their own folders, which no other command may touch.
            Deadlines().until(lambda: not any(temp.glob("*/node1")), "the keepers to end")
            suite.pullplug("list", env={"TMPDIR": temp})
            Deadlines().until(lambda: not any(temp.iterdir()), "the temp folder to be empty", 10)
        assert list(temp.iterdir()) == []
