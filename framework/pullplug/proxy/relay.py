"""Relays one client's connection to one node, and lets the waiting faults strike."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from pullplug.engines.client_protocol import Conversation, Reply, Request
from pullplug.engines.statements import without_literals
from pullplug.history.recorder import Recorder
from pullplug.proxy.gate import Gate
from pullplug.proxy.interception import Interception, Interceptions
from pullplug.proxy.traffic import Traffic
from pullplug.results.model import Fault, FaultKind
from pullplug.runtimes.stream import Closed, Stream, receive_any
from pullplug.text import shortened

_LOOK_SECONDS = 0.02
_QUOTED_CHARACTERS = 120


@dataclass(frozen=True)
class Shared:
    """What all the connections of one proxy have in common."""

    recorder: Recorder
    gate: Gate = field(default_factory=Gate)
    interceptions: Interceptions = field(default_factory=Interceptions)
    traffic: Traffic = field(default_factory=Traffic)
    watch: Callable[[Request], None] = lambda request: None
    """Is shown each request before it is relayed."""
    hear_error: Callable[[Reply], None] = lambda reply: None


class Relay:
    def __init__(
        self, node: str, client: Stream, server: Stream, talk: Conversation, shared: Shared
    ) -> None:
        self.node = node
        self._client, self._server, self._talk, self._shared = client, server, talk, shared
        self._now = shared.recorder.history.now
        self._number = shared.traffic.count_connection()
        client.pair_with(server)
        server.pair_with(client)

    def run(self) -> None:
        """Raises OSError when the connection ends."""
        self._talk.open()
        while True:
            while not self._client.has_input:
                # A server may say why it is about to hang up.
                self._client.write(self._server.take_input())
                receive_any([self._client, self._server])
            self._relay(self._talk.read_request())

    def hang_up(self) -> None:
        self._client.hang_up()
        self._server.hang_up()

    def _relay(self, request: Request) -> None:
        gate, interceptions = self._shared.gate, self._shared.interceptions
        withheld: list[bytes] = []
        self._shared.watch(request)
        if request.disturbs_audit:
            gate.enter(lambda: receive_any([self._client, self._server], 0))
        try:
            due = interceptions.claim(request, self.node)
            if due is None:
                self._exchange(request, self._client.write)
            elif due.strikes_reply and not self._succeeds(request, due, withheld):
                return self._client.write(b"".join(withheld))
        finally:
            if request.disturbs_audit:
                gate.leave()
        if due:
            self._strike(due, request, b"".join(withheld))

    def _exchange(self, request: Request, out: Callable[[bytes], None]) -> Reply:
        if (reply := self._talk.exchange(request, out)).error:
            self._shared.hear_error(reply)
        if request.writes:
            self._shared.traffic.count(self._number, self.node, request, reply, self._now())
        return reply

    def _succeeds(self, request: Request, due: Interception, withheld: list[bytes]) -> bool:
        """Send a request and keep its reply back. If it fails, the fault waits for the next."""
        succeeded = False
        try:
            succeeded = not self._exchange(request, withheld.append).error
        finally:
            if not succeeded:
                self._shared.interceptions.add(due)
        return succeeded

    def _strike(self, due: Interception, request: Request, reply: bytes) -> None:
        due.caught_on = self.node
        due.caught.set()
        if due.held:
            due.release.wait()
        try:
            match due.kind:
                case FaultKind.LOST_REPLY:
                    dropped = f"The {len(reply):,} bytes of that reply were dropped"
                    self._land(due, request, f"{dropped}, and the connection was closed.")
                case FaultKind.CUT:
                    unsent = f"none of its {len(request.message):,} bytes"
                    self._land(
                        due, request, f"The connection was closed, and the server got {unsent}."
                    )
                case FaultKind.SILENCE:
                    self._land(due, request, "The client got no reply, and stayed connected.")
                    self._withhold(due, math.inf)
                case FaultKind.DELAY:
                    return self._delay(due, request, reply)
                case _:
                    return self._answer_with_error(due, request)
            raise Closed
        finally:
            due.ended_at = self._now()

    def _delay(self, due: Interception, request: Request, reply: bytes) -> None:
        start = self._now()
        self._withhold(due, due.seconds)
        how = ", until the client hung up" if due.client_gave_up else ""
        self._land(
            due, request, f"That reply was held for {self._now() - start:.3f} s{how}.", start
        )
        self._client.write(reply)

    def _answer_with_error(self, due: Interception, request: Request) -> None:
        done = "The server could not roll back, so the connection was closed in its place."
        try:
            done = self._talk.fail(request, due.error)
        finally:
            self._land(due, request, done)

    def _withhold(self, due: Interception, seconds: float) -> None:
        """Send the client nothing for this long, or until it hangs up or the fault is ended."""
        deadline = time.monotonic() + seconds
        due.client_gave_up = True
        with contextlib.suppress(OSError):
            while not due.end.is_set() and (left := deadline - time.monotonic()) > 0:
                receive_any([self._client], min(left, _LOOK_SECONDS))
            due.client_gave_up = False

    def _land(
        self, due: Interception, request: Request, outcome: str, start: float | None = None
    ) -> None:
        what, now = _describe(request, self._shared.recorder.hides_rows), self._now()
        seen = (
            f"{self.node} answered {what} with success"
            if due.strikes_reply
            else f"The client sent {what}"
        )
        at, until = (now, None) if start is None else (start, now)
        fault = Fault(due.kind, True, f"{seen}. {outcome}", self.node, at, until)
        if due.recorded:
            self._shared.recorder.fault(fault)
        due.fault = fault


def _describe(request: Request, hides_rows: bool) -> str:
    def brief(text: str) -> str:
        return f'"{shortened(without_literals(text) if hides_rows else text, _QUOTED_CHARACTERS)}"'

    if request.commits and not request.is_write:
        return f"{brief(request.text)} after {brief(request.writes[-1])}"
    return brief(request.text)
