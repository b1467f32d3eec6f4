"""A disk that stops answering, and what the server's watchdog makes of it."""

import time
from collections.abc import Callable, Sequence
from typing import Self

from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.semaphores import SemaphoreWait, chain, parse_waits, running_statements
from pullplug.engines.sql.session import as_sql
from pullplug.errors import Inconclusive
from pullplug.faults.background import Background
from pullplug.faults.context import FaultContext
from pullplug.faults.points import role_pattern
from pullplug.nodes.node import Node
from pullplug.results.model import Cell, Fault, FaultKind, Measurement
from pullplug.runtimes.tap.rules import KINDS, Rule
from pullplug.text import check_choice, counted, shortened

_REPEAT_SECONDS = 0.5
# Each takes a connection, and servers allow 151 by default.
_MAX_ACTIONS = 100
_ASKING_SECONDS = 2
_SHOWN_STATEMENTS, _SHOWN_CHARACTERS = 10, 60


class Stall:
    """The disk is stalled for the length of its `with` block."""

    def __init__(self, context: FaultContext, role: str, calls: Sequence[str]) -> None:
        for call in calls or [""]:
            check_choice("call", call, KINDS)
        # InnoDB's watchdog writes its own report to a file in tmpdir, and must not stall on that.
        self._hold = Rule("hold", list(calls), role_pattern(context.node, role) or "^data/")
        self._context = context
        self._boot = context.node.boot
        self._mark = context.log_mark()
        self._actions: list[Background] = []
        self._repeated: list[Callable[[], object]] = []
        self._next_repeat = 0.0
        self._seen: list[str] = []

    def __enter__(self) -> Self:
        self._at = self._context.node.history.now()
        self._rule = self._context.node.disk.tap.add(self._hold)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        node, at, actions = self._context.node, self._at, self._actions
        rule, until = node.disk.tap.remove(self._rule), node.history.now()
        self._context.leave_behind(actions)
        if waits := self.waits:
            node.recorder.measure(_who_waits(waits))
        if error:
            return
        held = f"The disk held {counted(rule.hits, 'call')} for up to {until - at:.1f} s"
        first = f", the first being {rule.evidence[0]}." if rule.hits else "."
        evidence = " ".join([held + first, *self._seen])
        node.recorder.fault(
            Fault(FaultKind.STALL, bool(rule.hits), evidence, node.name, at, until, simulated=True)
        )
        node.deadlines.until(
            lambda: not any(a.running for a in actions), "the stalled actions to end"
        )
        for action in actions:
            action.server_error()

    @property
    def waits(self) -> list[SemaphoreWait]:
        """The waits that the server has logged during the stall, the longest first."""
        return parse_waits(self._boot.lines()[self._mark :])

    def meanwhile(self, action: Callable[[], object], repeat: bool = False) -> None:
        """Start an action that the stall may block. With `repeat`, every wait starts more."""
        if repeat:
            self._repeated.append(action)
        else:
            self._actions.append(Background(action))

    def wait_for_held_call(self) -> None:
        tap = self._context.node.disk.tap
        self._wait(lambda: tap.read(self._rule).hits, "a call to the stalled disk", 60)

    def wait_for_warning(self, seconds: float = 60) -> None:
        """Wait until the server logs a long wait for a latch."""
        context = self._context
        self._wait(
            lambda: context.logged(context.symptoms.long_wait, self._mark) and self.waits,
            "the server to warn of a long wait",
            seconds,
        )
        self._saw("warned", context.symptoms.long_wait)
        if not any(wait.thread for wait in self.waits):
            context.node.recorder.measure(_who_is_stuck(context.node))

    def wait_for_abort(self, seconds: float = 60) -> None:
        """Wait until the server's watchdog ends it. That end is no finding."""
        context, watchdog = self._context, self._context.symptoms.watchdog
        with context.may_abort(watchdog):
            self._wait(
                lambda: context.logged(watchdog, self._mark), "the server's watchdog", seconds
            )
            self._saw("gave up", watchdog)
        self._seen.append(f"It {context.fate()}.")

    def acknowledges_commit(self, within: float = 2.0) -> bool:
        """Send one commit, with the run's settings, and say whether it is acknowledged in time."""
        with self._context.node.admin(within) as admin:
            try:
                admin.commit()
            except DatabaseError as error:
                self._context.node.watch()
                answer = "no answer" if error.disconnected else f"the answer {error}"
                self._seen.append(f"It took a connection, and a commit had {answer} in {within} s.")
                return False
        return True

    def _wait(self, condition: Callable[[], object], what: str, seconds: float) -> None:
        node = self._context.node

        def reached() -> bool:
            alive = node.running
            if condition():
                return True
            node.watch()
            if not alive:
                raise Inconclusive(f"{node.name} ended while the scenario waited for {what}.")
            for action in self._actions:
                action.server_error()
            if time.monotonic() >= self._next_repeat and len(self._actions) < _MAX_ACTIONS:
                self._next_repeat = time.monotonic() + node.deadlines.seconds(_REPEAT_SECONDS)
                self._actions += map(Background, self._repeated)
            return False

        node.deadlines.until(reached, what, seconds, interval=0.05)

    def _saw(self, deed: str, pattern: str) -> None:
        line, age = (
            self._context.logged(pattern, self._mark),
            self._context.node.history.now() - self._at,
        )
        self._seen.append(f'The server {deed} after {age:.1f} s: "{line}".')


def _who_waits(waits: list[SemaphoreWait]) -> Measurement:
    def row(wait: SemaphoreWait) -> list[Cell]:
        # A page's latch stays with the thread that asked for its I/O, which may then want it again.
        behind = ["itself" if t == wait.thread else str(t) for t in chain(wait, waits)]
        place = wait.file and f"{wait.file}:{wait.line}"
        texts = (wait.thread, place, wait.latch, " > ".join(behind))
        return [*(str(text or "not logged") for text in texts), wait.seconds]

    return Measurement(
        "Who waits for whom",
        ["thread", "waits at", "for", "held by", "seconds"],
        [row(wait) for wait in waits],
        "From the server's log, in its own seconds. In A > B, A holds the latch and waits for B. "
        "A thread that waits for itself waits for I/O on a page that it latched.",
    )


def _who_is_stuck(node: Node) -> Measurement:
    """For a server whose warning names no thread."""
    note = "From the process list, at the warning. The log names neither waiter nor holder."
    threads = []
    try:
        with node.admin(_ASKING_SECONDS) as admin:
            threads = running_statements(as_sql(admin.session))
    except DatabaseError as error:
        note = f"The server gave no process list: {error}."
    rows: list[list[Cell]] = [
        [connection, shortened(statement, _SHOWN_CHARACTERS), state, seconds]
        for connection, statement, state, seconds in threads
    ]
    columns = ["connection", "statement", "state", "seconds"]
    return Measurement("Statements that wait", columns, rows[:_SHOWN_STATEMENTS], note)
