"""Thread stacks of a hung native process."""

import contextlib
import shutil
import subprocess
import time
from pathlib import Path

_SECONDS = 60
_HELD_SECONDS = 0.5


def thread_stacks(pid: int) -> str:
    """The kernel's view of each thread, then gdb's if gdb is installed and may attach."""
    threads = _threads(pid)
    lines = [f"Threads of process {pid} (id, name, kernel wait, system call):", *threads]
    if held := {thread for thread in threads if "seccomp" in thread}:
        time.sleep(_HELD_SECONDS)
        if held.intersection(_threads(pid)):
            return "\n".join([*lines, "", "gdb cannot stop a thread whose call the tap holds."])
    if not shutil.which("gdb"):
        return "\n".join([*lines, "", "Install gdb to get a backtrace of each thread."])
    command = ["gdb", "-nx", "-batch", "-readnever", "-iex", "set debuginfod enabled off"]
    command += ["-p", str(pid), "-ex", "thread apply all bt 40"]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "\n".join([*lines, "", f"gdb gave no answer in {_SECONDS} s."])
    return "\n".join([*lines, "", done.stdout, done.stderr[-2000:]])


def _threads(pid: int) -> list[str]:
    lines = []
    for task in sorted(Path(f"/proc/{pid}/task").glob("*")):
        fields = [task.name]
        for name in ("comm", "wchan", "syscall"):
            with contextlib.suppress(OSError):
                fields.append((task / name).read_text().strip())
        lines.append("  ".join(fields))
    return lines
