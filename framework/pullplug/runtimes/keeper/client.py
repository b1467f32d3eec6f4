"""pytest's handle on a keeper."""

import socket
import subprocess
import sys
from pathlib import Path

from pullplug.errors import PullplugError
from pullplug.runtimes.confinement.bounds import Means
from pullplug.runtimes.rpc import RpcClient
from pullplug.waiting import Deadlines

_BOOT = (
    "import runpy, sys; sys.path.append(sys.argv.pop(1)); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)


def python_module(name: str) -> list[str]:
    """The command that runs a module of ours with the standard library alone, which is quick."""
    source_root = Path(__file__).parents[3]
    return [sys.executable, "-I", "-S", "-c", _BOOT, str(source_root), name]


class Keeper:
    _means: Means | None = None

    def __init__(self, deadlines: Deadlines) -> None:
        self._deadlines = deadlines
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, it outlives a Ctrl-C or a kill of pytest's whole group.
            self._process = subprocess.Popen(
                [*python_module("pullplug.runtimes.keeper"), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.rpc = RpcClient(ours, "The keeper process", deadlines.seconds())

    def make_folder(self, parent: Path) -> Path:
        """A private folder that goes when the keeper does."""
        return Path(self.rpc.call("make_folder", parent=str(parent.resolve())))

    def means(self) -> Means:
        """The ways of confining a process that work here. Only the first keeper is asked."""
        if Keeper._means is None:
            Keeper._means = Means(**self.rpc.call("find_means"))
        return Keeper._means

    def outside(self, path: Path) -> Path:
        """The name by which pytest reaches a path in the keeper's mount namespace."""
        return Path(f"/proc/{self._process.pid}/root{path}")

    def close(self) -> None:
        self.rpc.close()
        try:
            self._process.wait(self._deadlines.seconds(120))
        except subprocess.TimeoutExpired as error:
            raise PullplugError(
                f"The keeper (pid {self._process.pid}) has not finished cleaning up."
            ) from error
