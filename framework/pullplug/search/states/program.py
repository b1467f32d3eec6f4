"""Runs a migration that is a program, and sees its statements on their way to the server."""

import contextlib
import signal
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pullplug.engines.client_protocol import Conversation, Reply, Request
from pullplug.engines.sql.classifier import keeps_locks
from pullplug.engines.statements import Command, without_literals
from pullplug.nodes.node import Node
from pullplug.oracle.stages import Sent, Stage
from pullplug.proxy.address import fill_in
from pullplug.proxy.proxy import Proxy
from pullplug.run.stages import StageReader, true_effect
from pullplug.text import kept_from, shortened
from pullplug.workloads.program_keeper import ProgramKeeper

_PROGRAM_SECONDS = 86400


@dataclass(frozen=True)
class Exit:
    status: int
    last_lines: list[str]
    refused: list[str]
    """The addresses from which it was kept."""

    @property
    def how(self) -> str:
        said = " | ".join(shortened(line, 160) for line in self.last_lines)
        return f"ends with status {self.status}: {said or 'it printed nothing'}"

    def __str__(self) -> str:
        return f"{self.how}. {kept_from(self.refused)}" if self.refused else self.how


def run_program(proxy: Proxy, words: Sequence[str], log: Path, reach: Sequence[str]) -> Exit:
    """It finds the database as an application does."""
    address, node = proxy.address, proxy.nodes[0]
    with contextlib.closing(ProgramKeeper(reach, node.deadlines)) as keeper:
        argv, env = fill_in(words, address.places()), address.environment()
        process = keeper.spawn(argv, env, Path.cwd(), str(log.absolute()))

        def ended() -> bool:
            proxy.check()
            is_astray = not proxy.traffic.connections and keeper.has_long_been_refused()
            return is_astray or process.status() is not None

        node.deadlines.until(ended, f"{words[0]} to end", _PROGRAM_SECONDS, interval=0.05)
        status = process.status()
    proxy.check()
    text = log.read_text(errors="replace").replace(address.password, "PASSWORD")
    lines = [
        line for line in node.recorder.without_quoted_values(text).splitlines() if line.strip()
    ]
    errors = [line for line in lines if "error" in line.lower() and not line.startswith(("(", " "))]
    return Exit(
        -signal.SIGKILL if status is None else status, errors[-1:] or lines[-2:], keeper.refused()
    )


class StatementWatch:
    """Reads the server after each request that may change it, before the next one is let in."""

    def __init__(self, node: Node, reader: StageReader, start: Stage) -> None:
        self.statements: list[Sent] = []
        self._node, self._reader, self._stage = node, reader, start
        self._one_at_a_time = threading.Lock()
        self._locked = self._has_writes = False

    def watching(self, talk: Conversation) -> Conversation:
        return _Watched(talk, self._exchange)

    def _exchange(self, request: Request, send: Callable[[], Reply]) -> Reply:
        is_sql = "sql" in self._node.engine.capabilities
        unlocks = self._locked and not keeps_locks(request.text, locked=True)
        if not (request.disturbs_audit or unlocks):
            return send()
        verb, _, subject = request.text.partition(" ")
        text = without_literals(request.text) if self._node.recorder.hides_rows else request.text
        command: Command = text if is_sql else {verb: subject}
        with self._one_at_a_time:
            sent, reply, ended = self._node.history.now(), send(), self._node.history.now()
            had_writes = self._has_writes
            self._has_writes = request.is_write and not request.commits
            self._locked = keeps_locks(request.text, self._locked)
            before, self._stage = self._stage, self._reader.read({}, self._locked, self._has_writes)
            effect = true_effect(command, before, self._stage, had_writes)
            self.statements.append(Sent(command, effect, sent, ended, reply.error, self._stage))
        return reply


class _Watched:
    def __init__(
        self, talk: Conversation, around: Callable[[Request, Callable[[], Reply]], Reply]
    ) -> None:
        self._talk, self._around = talk, around

    def open(self) -> None:
        self._talk.open()

    def read_request(self) -> Request:
        return self._talk.read_request()

    def exchange(self, request: Request, out: Callable[[bytes], None]) -> Reply:
        # The reply is held back, so that the program cannot go on while the server is being read.
        parts: list[bytes] = []
        reply = self._around(request, lambda: self._talk.exchange(request, parts.append))
        out(b"".join(parts))
        return reply

    def fail(self, request: Request, error: str) -> str:
        return self._talk.fail(request, error)
