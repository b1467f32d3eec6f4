"""A program of the user's, run as load whose writes are not checked."""

import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from pullplug.engines.contents import DATABASE
from pullplug.errors import PullplugError
from pullplug.nodes.node import Node
from pullplug.proxy.address import Address, fill_in, own_environment
from pullplug.runtimes.ports import LOOPBACK
from pullplug.runtimes.process import NativeProcess
from pullplug.workloads.program_keeper import ProgramKeeper

_OVER_AND_OVER = ["/bin/sh", "-c", 'while :; do "$@" || exit; done', "sh"]
ONCE_SECONDS = 3600


def needs_address(node: Node, argv: Sequence[str]) -> bool:
    """Whether a command's words ask for the stable address, and not for the server's own port."""
    words = " ".join(map(str, argv))
    return "{user}" in words or "{url}" in words or ("{port}" in words and not own_port(node))


def check_command(argv: Sequence[str], folder: Path = Path()) -> None:
    if isinstance(argv, str) or not argv:
        raise PullplugError('A command is a list of words, such as ["sh", "-c", "..."].')
    if not shutil.which(folder.absolute() / argv[0] if "/" in str(argv[0]) else argv[0]):
        raise PullplugError(f"There is no program {argv[0]} to run.")


def own_port(node: Node) -> int:
    """Where the server itself listens on loopback, or 0."""
    sandbox = node.sandbox
    listens = node.setup.replica_set and not (sandbox.layout.peer or node.setup.users_mb)
    return sandbox.endpoint.port or (sandbox.layout.port if listens else 0)


class RepeatedProgram:
    def __init__(
        self,
        node: Node,
        argv: Sequence[str],
        log: Path,
        reach: Sequence[str],
        ready: str = "",
        address: Address | None = None,
    ) -> None:
        """`ready` is a text that the program prints once it is at work."""
        check_command(argv)
        self._address = address
        self.node, self.words, self._log, self._ready = node, list(map(str, argv)), log, ready
        self._keeper = ProgramKeeper(reach, node.deadlines)
        self.refused = self._keeper.refused
        self._process: NativeProcess | None = None
        self._stopped = False

    @property
    def at_work(self) -> bool:
        return not self._stopped

    def stop(self) -> None:
        """End the program. It is an error if that had failed while its server was up."""
        self._stopped = True
        self.check()
        self.pause()

    def abandon(self) -> None:
        self._stopped = True

    def run_first(self, argv: Sequence[str]) -> None:
        self._process = self._spawn(argv)
        self.node.deadlines.until(self._ended, f"{argv[0]} to end", ONCE_SECONDS)
        self.check()
        self._process = None

    def resume(self) -> None:
        if self._process is None and not self._stopped:
            start = self._log.stat().st_size if self._log.exists() else 0
            self._process = self._spawn([*_OVER_AND_OVER, *self.words])

            def at_work() -> bool:
                self.check()
                return self._ready.encode() in self._log.read_bytes()[start:]

            self.node.deadlines.until(at_work, f"{self.words[0]} to print {self._ready!r}")

    def check(self) -> None:
        if (status := self._status()) and self.node.running:
            output = self.node.recorder.without_quoted_values(self._log.read_text(errors="replace"))
            said = output.strip().splitlines()[-3:]
            raise PullplugError(
                f"The load {self.words[0]} ended with status {status}: {' | '.join(said)[:500]}"
            )

    def pause(self) -> None:
        if self._process is not None:
            self._process.signal(signal.SIGKILL)
            self.node.deadlines.until(self._ended, f"{self.words[0]} to end")
            self._process = None

    def close(self) -> None:
        self._keeper.close()

    def _status(self) -> int | None:
        return None if self._process is None else self._process.status()

    def _ended(self) -> bool:
        return self._status() is not None

    def _spawn(self, argv: Sequence[str]) -> NativeProcess:
        endpoint, port, text = self.node.sandbox.endpoint, own_port(self.node), " ".join(argv)
        places = {
            "socket": endpoint.socket,
            "host": LOOPBACK if port else "localhost",
            "port": str(port),
            "password": endpoint.password,
            "database": DATABASE,
        }
        env = own_environment() | {
            "MYSQL_UNIX_PORT": endpoint.socket or os.devnull,
            "MYSQL_TCP_PORT": str(endpoint.port or 1),
        }
        if self._address:
            places |= self._address.places()
            env["DATABASE_URL"] = self._address.url
            if "{socket}" in text and "{user}" not in text:  # It signs in as root.
                places |= {"host": "localhost", "password": endpoint.password}
        words, log = fill_in(argv, places), str(self._log.absolute())
        return self._keeper.spawn(words, env, Path.cwd(), log, endpoint)
