"""Starts a server, waits for it, and times it."""

import re
from collections.abc import Callable

from pullplug.engines.disk_symptoms import symptoms
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.errors import PullplugError, ServerFailed, WouldNotStart
from pullplug.history.events import NotRecovered, Recovered
from pullplug.nodes.boot import describe_exit, rule_out_foreign_kill
from pullplug.nodes.memory_limit import address_limit, rule_out_address_limit
from pullplug.nodes.node import LAST_LINES, Node
from pullplug.results.causes import Symptom
from pullplug.results.model import Recovery
from pullplug.runtimes.sandbox import LimitedProcess

HANG_SECONDS = 60.0
"""A server that logs nothing and uses next to no CPU for this long is hung, not slow."""
_MAX_SECONDS = 900.0
_BUSY_SHARE = 0.03
_STILL_SECONDS = 3.0
_POLL_SECONDS = 0.01


Fail = Callable[[Node, str], Exception]
"""Makes the error for a boot that exited or hung. The text completes "it ..."."""


class NotUp(Exception):
    """A `Fail` for callers that decide afterwards what a failed start means."""

    def __init__(self, node: Node, how: str) -> None:
        super().__init__(how)


def refusal(node: Node, how: str) -> WouldNotStart:
    """A `Fail` for a node that nothing has harmed."""
    node.give_up()
    node.require_in_bounds()
    lines = node.engine.logs.error_lines(node.boot.lines())[:3] or node.last_lines()[-3:]
    return WouldNotStart(
        f"{node.engine.identity} would not start: it {how}. It said: {' | '.join(lines)}"
    )


def not_recovered(
    node: Node, how: str, symptom: Symptom = Symptom.NONE, *particulars: str
) -> ServerFailed:
    """A `Fail` that records a finding."""
    node.give_up()
    errors = node.engine.logs.error_lines(node.boot.lines())[:10]
    log, page = list(dict.fromkeys([*errors, *node.last_lines()])), node.corrupt_page(node.boot)
    node.history.record(
        NotRecovered(node.history.now(), node.name, how, log, page, symptom, particulars)
    )
    return ServerFailed(f"{node.name} did not recover: it {how}.")


def record_repair(
    node: Node, how: str, log: list[str], symptom: Symptom, *particulars: str
) -> None:
    """A node that needed pullplug's help has not recovered, though its scenario goes on."""
    node.history.record(
        NotRecovered(node.history.now(), node.name, how, log, "", symptom, particulars)
    )


class Startup:
    """Waits for a node's latest boot to reach one goal after another."""

    def __init__(
        self,
        node: Node,
        fail: Fail,
        hang_seconds: float = HANG_SECONDS,
        poll_seconds: float = _POLL_SECONDS,
    ) -> None:
        self.connected_after, self._poll_seconds = 0.0, poll_seconds
        self._node, self._boot, self._fail = node, node.boot, fail
        self._window = node.deadlines.seconds(hang_seconds)
        self._max_seconds = _MAX_SECONDS + node.setup.users_mb
        self._mark = (0.0, 0, 0.0)
        self._last_error = ""

    def until_connected(self) -> "Startup":
        # A server that has run out of memory can leave a connection to its socket waiting.
        seconds = _STILL_SECONDS if address_limit() else HANG_SECONDS
        self.connected_after = self.reach(lambda admin: None, "it took a connection", seconds)
        return self

    def until_writable(self) -> float:
        return self.reach(lambda admin: admin.commit(), "it took a write")

    def until_exit(self, goal: str) -> None:
        """For a boot that does one job, and exits with status 0."""
        self._boot.expect_exit()
        self.wait(lambda: not self._node.running, goal)
        if status := self._node.wait_for_exit():
            raise self._fail(self._node, f"{describe_exit(status)} before {goal}")

    def reach(
        self, action: Callable[[Admin], object], goal: str, seconds: float = HANG_SECONDS
    ) -> float:
        """Try `action` until it succeeds, and return the boot's age then."""

        def attempt() -> bool:
            # A refused connection is the usual answer, so failures here are cheap.
            try:
                with self._node.admin(seconds) as admin:
                    action(admin)
            except DatabaseError as error:
                self._last_error = "" if error.disconnected else f" ({error})"
                return False
            return True

        return self.wait(attempt, goal)

    def wait(self, condition: Callable[[], object], goal: str) -> float:
        """Wait while the server makes progress. `goal` completes "before ..."."""

        def reached() -> bool:
            status = self._boot.process.status()
            lines = self._boot.follow()
            if condition():
                return True
            if status is not None:
                self._rule_out_want_of_memory(status)
                raise self._fail(self._node, f"{describe_exit(status)} before {goal}")
            self._demand_progress(lines, goal)
            return False

        # _demand_progress gives up long before this deadline.
        self._node.deadlines.until(reached, goal, 2 * self._max_seconds, self._poll_seconds)
        self._boot.follow()
        return round(self._boot.age(), 3)

    def _rule_out_want_of_memory(self, status: int) -> None:
        name, process = self._node.name, self._boot.process
        if isinstance(process, LimitedProcess) and process.hit_memory_limit():
            self._boot.dismiss()
            raise PullplugError(f"{name} cannot start within its memory limit. Raise memory_mb.")
        rule_out_foreign_kill(name, status)
        rule_out_address_limit(name, self._boot)

    def _stuck_on_bad_redo(self) -> bool:
        """Whether it has met redo that it cannot apply, on which it may spin for ever."""
        pattern = symptoms(self._node.engine.identity).unusable_redo
        return any(re.search(pattern, line) for _, line in self._boot.timed_lines[-LAST_LINES:])

    def _demand_progress(self, lines: int, goal: str) -> None:
        age = self._boot.age()
        since, lines_then, cpu_then = self._mark
        if age - since < min(self._window, 1.0):
            return
        cpu = self._boot.process.cpu_seconds() or 0.0
        # Once it answers with errors, our attempts make it log and use CPU. That is no progress.
        working = cpu - cpu_then > _BUSY_SHARE * (age - since) and not self._stuck_on_bad_redo()
        busy = lines > lines_then or working
        if busy and not self._last_error:
            self._mark = (age, lines, cpu)
        elif age - since > _STILL_SECONDS:
            rule_out_address_limit(self._node.name, self._boot)
        limit = self._node.deadlines.seconds(self._max_seconds)
        if age > limit:
            raise self._fail(self._node, f"was still busy after {limit:g} s, before {goal}")
        if age - self._mark[0] >= self._window:
            raise self._fail(
                self._node,
                f"made no progress for {self._window:g} s before {goal}{self._last_error}",
            )


def start_and_wait(
    node: Node, tapped: bool, fail: Fail = not_recovered, hang_seconds: float = HANG_SECONDS
) -> Startup:
    """Start a server, and wait until it takes connections."""
    node.start(tapped)
    return Startup(node, fail, hang_seconds).until_connected()


Start = Callable[[Node, bool, float], Startup]
"""Starts a node, tapped or not and with these `hang_seconds`, and waits for a connection."""


def recover(
    node: Node,
    tapped: bool,
    backlog_bytes: int | None,
    hang_seconds: float,
    start: Start,
    cold: bool = False,
) -> Recovery:
    """Boot a node after a fault, and time it. Raises ServerFailed if it does not come back."""
    at = node.history.now()
    startup = start(node, tapped, hang_seconds)
    boot, logs, committed = node.boot, node.engine.logs, startup.until_writable()
    cpu = boot.process.cpu_seconds()
    startup.wait(lambda: not logs.rolling_back(boot.lines()), "its rollback ended")
    phases = logs.find_phases(boot.timed_lines)
    rollback = [round(p.start + p.seconds, 3) for p in phases if p.name == "rollback"]
    recovery = Recovery(
        seconds=committed,
        node=node.name,
        at=at,
        connection_seconds=startup.connected_after,
        rollback_seconds=rollback[0] if rollback else None,
        cpu_seconds=cpu and round(cpu, 2),
        backlog_bytes=backlog_bytes,
        phases=phases,
        tapped=tapped,
        cold=cold,
    )
    node.history.record(Recovered(recovery))
    return recovery
