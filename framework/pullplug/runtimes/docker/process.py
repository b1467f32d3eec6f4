"""A server inside its container."""

import contextlib
import re
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pullplug.errors import PullplugError
from pullplug.runtimes.docker.client import docker_errors
from pullplug.runtimes.docker.container import Container
from pullplug.runtimes.sandbox import Launch, Layout

_TICKS = 100
# These use the shell's built-in commands alone, so they work when memory has run out.
_PROCESSES = 'for p in /proc/[0-9]*; do read -r l <"$p/stat" && echo "$l"; done 2>/dev/null'
_THREADS = (
    'for t in /proc/[0-9]*/task/*; do read -r c <"$t/comm"; read -r w <"$t/wchan"; '
    'echo "$t $c $w"; done 2>/dev/null'
)
_MEMORY_EVENTS = (
    "for f in memory.events memory/memory.oom_control; do "
    'while read -r l; do echo "$l"; done <"/sys/fs/cgroup/$f"; done 2>/dev/null'
)


class ContainerProcess:
    """A server and any wrapper script: every process of the container except its shell."""

    def __init__(self, container: Container, launch: Launch, layout: Layout, log: Path) -> None:
        self._container = container
        self._status: int | None = None
        self._failure: PullplugError | None = None
        self._oom_kills = self._count_oom_kills()
        with docker_errors("start the server"):
            self._id = container.api.exec_create(
                container.id,
                # The empty line tells us that there is a process to signal.
                ["/bin/sh", "-c", 'echo; exec "$@" 2>&1', "sh", *launch.argv],
                environment={"TMPDIR": str(layout.tmp), **launch.env},
                workdir=str(layout.root),
            )["Id"]
            output = container.api.exec_start(self._id, stream=True)
            first = next(output, b"")
        file = log.open("ab", buffering=0)
        file.write(first.removeprefix(b"\n"))
        threading.Thread(target=self._follow, args=(output, file), daemon=True).start()

    def status(self) -> int | None:
        if self._failure:
            raise self._failure
        return self._status

    def signal(self, number: int) -> None:
        if self._status is None:
            # By name, since macOS numbers its signals differently.
            name = signal.Signals(number).name.removeprefix("SIG")
            self._container.shell(f"kill -s {name} -- -1", allow=())

    def freeze(self, frozen: bool) -> None:
        # Not the engine's pause: a paused container could not end when pytest does.
        self.signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def is_frozen(self) -> bool:
        return {fields[0] for fields in self._processes()} == {"T"}

    def cpu_seconds(self) -> float | None:
        found = self._processes()
        return sum(int(f[11]) + int(f[12]) for f in found) / _TICKS if found else None

    def refused(self) -> list[str]:
        return []

    def stacks(self) -> str:
        return "Each thread, and where it waits:\n" + self._container.shell(_THREADS, allow=())

    def hit_memory_limit(self) -> bool:
        return self._container.limited and self._count_oom_kills() > self._oom_kills

    def _count_oom_kills(self) -> int:
        events = self._container.shell(_MEMORY_EVENTS, allow=())
        return sum(map(int, re.findall(r"^oom_kill (\d+)", events, re.M)))

    def _processes(self) -> list[list[str]]:
        lines = self._container.shell(_PROCESSES, allow=()).splitlines()
        fields = (line.rpartition(")")[2].split() for line in lines if not line.startswith("1 "))
        return [found for found in fields if found and found[0] != "Z"]

    def _follow(self, output: Iterator[bytes], file: BinaryIO) -> None:
        """Copy the server's output to its log, and only then set the exit status."""
        try:
            with file, docker_errors("follow the server"):
                for chunk in output:
                    # A full disk here must not stall the server.
                    with contextlib.suppress(OSError):
                        file.write(chunk)
                while (facts := self._container.api.exec_inspect(self._id))["Running"]:
                    time.sleep(0.005)
        except PullplugError as error:
            self._failure = error
        except OSError as error:
            self._failure = PullplugError(f"The connection to the Docker engine broke: {error}")
        else:
            code = facts["ExitCode"]
            self._status = 128 - code if 128 < code < 160 else code
