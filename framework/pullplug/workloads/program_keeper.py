"""Runs a program of the user's, which may reach only pullplug's addresses and its own listeners."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from pullplug.errors import NeverConnected, PullplugError
from pullplug.runtimes.confinement.bounds import ANYWHERE, Bounds
from pullplug.runtimes.keeper.client import Keeper
from pullplug.runtimes.ports import reserved_ports
from pullplug.runtimes.process import NativeProcess
from pullplug.runtimes.sandbox import Endpoint
from pullplug.text import kept_from
from pullplug.waiting import Deadlines

# A program may try a cache first, and take a while to get to its database.
_REFUSED_SECONDS = 10


class ProgramKeeper:
    """When it is closed, or pytest ends however it does, all that the program started ends too."""

    def __init__(self, reach: Sequence[str], deadlines: Deadlines) -> None:
        self._reach, self._deadlines = list(reach), deadlines
        self._keeper = Keeper(deadlines)
        self._refused: dict[int, list[str]] = {}
        self._first_refusal: float | None = None
        self._closed = False
        if ANYWHERE not in reach and not self._keeper.means().guard:
            self.close()
            raise PullplugError(
                "This machine cannot keep your program from other databases, which takes Linux "
                "5.5 or newer. Make sure that its settings name none, and add --reach any."
            )

    def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        log: str,
        server: Endpoint | None = None,
    ) -> NativeProcess:
        """`server` is a node that it may also reach directly, with the others of its lab."""
        sockets = [each for each in self._reach if each.startswith(("/", "@"))]
        sockets += [str(Path(server.socket).parents[1])] if server and server.socket else []
        bounds = Bounds(
            sockets=sockets,
            ports=[*reserved_ports(), *([server.port] if server else [])],
            hosts=[each for each in self._reach if each not in (*sockets, ANYWHERE)],
            guarded=ANYWHERE not in self._reach,
        )
        pid: int = self._keeper.rpc.call(
            "spawn", argv=list(argv), env=dict(env), cwd=str(folder), log=log, bounds=asdict(bounds)
        )
        self._refused[pid] = []
        return NativeProcess(self._keeper.rpc, pid)

    def refused(self) -> list[str]:
        """The addresses from which its programs have been kept."""
        for pid in () if self._closed else self._refused:
            self._refused[pid] = list(self._keeper.rpc.call("refused", pid=pid))
        return list(dict.fromkeys(each for names in self._refused.values() for each in names))

    def has_long_been_refused(self) -> bool:
        """Ask this often, of a program that has yet to connect to its database."""
        if not self.refused():
            return False
        self._first_refusal = self._first_refusal or time.monotonic()
        return time.monotonic() - self._first_refusal > self._deadlines.seconds(_REFUSED_SECONDS)

    def close(self) -> None:
        try:
            self.refused()
        except PullplugError:
            pass  # The keeper has died, which whoever was using it has been told.
        finally:
            self._closed = True
            self._keeper.close()


def never_connected(name: str, refused: Sequence[str], rest: str) -> NeverConnected:
    """`rest` says in a sentence what else is known, such as what it printed."""
    said = [
        f"{name} never connected to the address that it was given, so nothing was tested.",
        "It must take its database from DATABASE_URL, or have {host}, {port}, {user}, {password} "
        "and {database} in its words.",
        kept_from(refused),
        rest,
    ]
    return NeverConnected(" ".join(filter(None, said)))
