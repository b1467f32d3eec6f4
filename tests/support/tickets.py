"""Follows the steps of a ticket in a shell, as a maintainer with no pullplug would."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pullplug.builds.spec import parse_spec
from pullplug.engines.identify import find_target

_UNMOUNT = "if [ -e disk.img ]; then umount disk; fi"
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
needs_strace_to_attach = pytest.mark.skipif(
    _YAMA.exists() and int(_YAMA.read_text()) > (0 if os.geteuid() else 2),
    reason="This kernel lets only root attach strace to a server.",
)


def recipe_of(suite, done):
    """The option file and the steps of the ticket of a run's one result."""
    suite.pullplug("bundle", done.folder, "--known", "--tracker=github")
    (ticket,) = suite.folder.glob("bundles/*.md")
    return ticket.read_text().partition("### Option file")[2].partition("The exact scenario")[0]


def follow(suite, recipe, dbms, afterwards):
    """Returns all that the steps print, and then the commands in `afterwards`."""
    options, *steps = [t.content for t in MarkdownIt().parse(recipe) if t.type == "fence"]
    programs = find_target(parse_spec(dbms)).engine.build.base / "bin"
    unpacked = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "MYSQLD_BOOTSTRAP": programs / "mariadbd",
    }
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        # An unpacked package lacks the folder that its server wants for files.
        Path(folder, "my.cnf").write_text(f"{options}\nsecure_file_priv={folder}\n")
        script = "\n".join([*steps, afterwards, "kill -9 $pid; wait $pid", _UNMOUNT])
        # An unpacked package is not where its installer looks for it.
        script = script.replace(
            "--auth-root", f"--basedir={programs.parent}/usr --force --auth-root"
        )
        with subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=suite.environment(unpacked),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as shell:
            try:
                return shell.communicate(timeout=600)[0]
            except subprocess.TimeoutExpired:
                os.killpg(shell.pid, signal.SIGKILL)
                pytest.fail(f"The steps did not end. They printed:\n{shell.communicate()[0]}")
