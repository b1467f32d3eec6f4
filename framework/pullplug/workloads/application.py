"""The user's application. It stays up through faults, and what it confirms must be stored."""

import contextlib
import threading
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.errors import Inconclusive, PullplugError, ServerFailed, TimedOut
from pullplug.history import events
from pullplug.nodes.boot import describe_exit
from pullplug.nodes.node import Node
from pullplug.proxy.address import Address, fill_in
from pullplug.proxy.proxy import Proxy
from pullplug.results.model import Recovery, RecoveryKind
from pullplug.runtimes.ports import reserve_port
from pullplug.settings.application import confirmation_pattern
from pullplug.text import counted
from pullplug.workloads.app_process import AppProcess
from pullplug.workloads.program import check_command
from pullplug.workloads.program_keeper import never_connected
from pullplug.workloads.stored_keys import StoredKeys

RESUME_SECONDS = 35
"""The limit without --max-recovery. It leaves room for the common timeout of 30 s."""
_CATCH_UP_SECONDS = 2
_LOOK_SECONDS = 0.01
_SHOWN_LINES = 8


class ApplicationFailed(ServerFailed):
    """It has crashed or stalled. The database can still be read."""


class NothingConfirmed(Inconclusive):
    """It never got to work, so no other fault would fare better."""


@dataclass(frozen=True)
class Program:
    words: Sequence[str] = ()
    """Empty if the scenario's own code is the application."""
    confirmed: str = ""
    drive: Sequence[str] = ()
    ready: str = ""
    folder: Path = field(default_factory=Path.cwd)
    start_seconds: float = 30
    reach: Sequence[str] = ()


@dataclass(frozen=True)
class Database:
    """A server or a cluster, as an application's checks see it."""

    proxy: Proxy
    address: Address
    writable_since: Callable[[float], float | None]
    """Given the moment of a fault: since when it has taken writes, or None if it does not yet."""


class AppRun:
    def __init__(
        self, database: Database, writer: Node, query: str, program: Program, limit: float | None
    ) -> None:
        """`limit` is --max-recovery."""
        self._database, self._proxy, self.program = database, database.proxy, program
        self._recorder, self._deadlines = writer.recorder, writer.deadlines
        self._history = writer.history
        self.limit = self._deadlines.seconds(RESUME_SECONDS) if limit is None else limit
        for words in filter(None, (program.words, program.drive)):
            check_command(words, program.folder)
        if program.drive and not program.words:
            raise PullplugError(
                "`drive` sends requests to a service, so it needs the service's words."
            )
        self._pattern = confirmation_pattern(program.confirmed) if program.confirmed else None
        self.name = self._recorder.new_name("application")
        self.keys = StoredKeys(self._proxy, query, writer)
        self._lock = threading.Lock()
        self._confirmed: dict[str, float] = {}
        self._times: list[float] = []
        self._service: AppProcess | None = None
        self._driver: AppProcess | None = None
        self._is_ready = threading.Event()
        self._stopped = False
        self._timed_fault = self._earlier_fault = self._recorder.latest_fault
        self._claim = reserve_port()
        self.port: int = self._claim.getsockname()[1]
        self._history.record(events.AppStarted(self.name))

    @property
    def confirmations(self) -> int:
        return len(self._times)

    @property
    def has_finished(self) -> bool:
        """Whether the program, or the one that drives it, has ended by itself."""
        return any(each and each.status() is not None for each in (self._service, self._driver))

    def is_at_work_on(self, node: Node) -> bool:
        return not self._stopped and node in self._proxy.nodes

    def confirmed_keys(self) -> dict[str, float]:
        """When each was first confirmed, in that order."""
        with self._lock:
            return dict(self._confirmed)

    def refused(self) -> list[str]:
        """The addresses from which it and its driver have been kept."""
        processes = filter(None, (self._service, self._driver))
        return [address for process in processes for address in process.keeper.refused()]

    def longest_gap(self) -> float:
        return round(max((b - a for a, b in pairwise(self._times[:])), default=0.0), 3)

    def start(self) -> None:
        program = self.program
        if program.words:
            self._service = service = self._spawn(program.words, self.name)
        if program.drive:
            is_ready = self._is_ready.is_set if program.ready else service.listening_on
            what = f"print {program.ready!r}" if program.ready else "listen on a port"
            self._wait(is_ready, what, program.start_seconds)
            self._driver = self._spawn(program.drive, f"{self.name}-driver")

    def confirm(self, key: str) -> None:
        with self._lock:
            if not self._stopped:
                self._times.append(now := self._history.now())
                self._confirmed.setdefault(key, now)
                self._history.record(events.Confirmed(self.name, now, key))

    def wait_for(self, confirmed: int) -> None:
        """Wait for this many more confirmations. After a fault, the first one is timed."""
        if self._stopped:
            raise PullplugError("The application has been stopped, so it can make no progress.")
        goal = self.confirmations + confirmed
        self.time_recovery()
        while self.confirmations < goal:
            self.wait_for_next()

    def wait_for_next(self, unless: Callable[[], object] = lambda: False) -> None:
        """Raises Inconclusive if it ends, or confirms nothing for too long."""
        count = self.confirmations
        seconds = max(self.program.start_seconds, RESUME_SECONDS if count else 0)
        self._wait(lambda: self.confirmations > count or unless(), "get further", seconds)

    def time_recovery(self) -> None:
        """Wait until it is at work again after the latest fault, unless that has been done."""
        fault = self._recorder.latest_fault
        if fault is None or fault is self._timed_fault:
            return
        struck = fault.at if fault.until is None else fault.until
        if self._proxy.is_paused or not any(node.running for node in self._proxy.nodes):
            raise PullplugError("The application waits for its database. Call recover() first.")
        since = self._deadlines.until(
            lambda: self._database.writable_since(struck), "the database to take writes", 180
        )
        self._timed_fault = fault
        while (resumed := self._resumed_at(since, fault.at)) is None:
            if self._history.now() > since + self.limit:
                self._fail(events.AppStalled(self.name, self.limit, self._last_lines()))
            self.rest(_LOOK_SECONDS)
        seconds = round(max(resumed - since, 0), 3)
        recovery = Recovery(seconds, self.name, since, kind=RecoveryKind.APPLICATION)
        self._history.record(events.Recovered(recovery))

    def rest(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Let it run for this long at most. Raises if it, or a server, crashes meanwhile."""
        deadline = time.monotonic() + self._deadlines.seconds(seconds)
        self.check()
        while not until() and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)
            self.check()

    def check(self) -> None:
        self._proxy.check()
        for node in self._proxy.nodes:
            node.watch()
        if self._service and not self._proxy.traffic.connections:
            has_long_confirmed = self._times and (
                self._history.now() - self._times[0] > self._deadlines.seconds(_CATCH_UP_SECONDS)
            )
            if has_long_confirmed or self._service.keeper.has_long_been_refused():
                self._require_connection()
        if self._service and not self._stopped and (status := self._service.status()):
            if self._recorder.latest_fault is self._earlier_fault:
                raise self.unproven(f"{describe_exit(status)} before any fault")
            self._fail(events.AppStopped(self.name, describe_exit(status), self._last_lines()))

    def unproven(self, what: str) -> Inconclusive:
        """The error for an application that did not get far enough. `what` follows "and"."""
        self._require_connection()
        output = self._output()
        if self._proxy.traffic.commits and not self._times:
            output = f"Check the pattern, and that it flushes each line. {output}"
        keys = counted(self.confirmations, "key") if self._times else "nothing"
        commits = counted(self._proxy.traffic.commits.total(), "commit")
        connections = counted(self._proxy.traffic.connections, "connection")
        text = (
            f"The application confirmed {keys}, and {what}. It made {connections} and {commits}. "
            f"{output if self._service else ''}"
        )
        return (Inconclusive if self._times else NothingConfirmed)(text.strip())

    def stop(self) -> None:
        """End it. If the database is up, it must first be at work again after the latest fault."""
        if self._stopped:
            return
        is_up = not self._proxy.is_paused and self._proxy.primary() is not None
        try:
            self.check()
            if is_up and (self._service or self._has_confirmed_since_fault()):
                self.time_recovery()
        finally:
            self._end()

    def read(self, node: Node, admin: Admin) -> Iterator[events.Event]:
        """For each audit."""
        if self._times:
            self._require_connection()
        final, start = self._stopped or not self._service, self._history.now()
        stored, confirmed = self.keys.read_from(node), self.confirmed_keys()
        (self.keys.require_match if self._stopped else self.keys.note_matches)(stored, confirmed)
        before = self.keys.before
        counts = [(k, n) for k, n in stored.items() if k in confirmed or n != before.get(k)]
        repeated = [(key, before[key]) for key, _ in counts if before[key] > 1]
        yield events.KeysRead(self.name, start, node.name, counts, final, repeated)

    def stored_now(self) -> Counter[str] | None:
        """What the node that takes writes holds at this moment, if it can be read."""
        node = self._proxy.primary()
        with contextlib.suppress(DatabaseError):
            return self.keys.read_from(node) if node else None
        return None

    def close(self) -> None:
        with self._lock:
            self._stopped = True
        for process in filter(None, (self._driver, self._service)):
            process.close()
        self._claim.close()

    def _require_connection(self) -> None:
        if self._service and not self._proxy.traffic.connections:
            status = self._service.status()
            ended = "" if status is None else f"It {describe_exit(status)}. "
            raise never_connected("The application", self.refused(), ended + self._output())

    def _output(self) -> str:
        lines = self._last_lines()
        return f"Its last output: {' | '.join(lines)}" if lines else "It printed nothing."

    def _end(self) -> None:
        with self._lock:
            self._stopped = True
        if self._service and self._service.status() is None and not self._proxy.is_paused:
            # It is no loss if our own signal cuts off writes that it was about to make.
            keys = self.confirmed_keys().keys()
            with contextlib.suppress(TimedOut):
                self._deadlines.until(
                    lambda: keys <= (self.stored_now() or {}).keys(), "", _CATCH_UP_SECONDS, 0.1
                )
        for process in filter(None, (self._driver, self._service)):
            process.stop()

    def _fail(self, event: events.Event) -> None:
        self._history.record(event)
        self._end()
        raise ApplicationFailed("The application is no longer at work.")

    def _has_confirmed_since_fault(self) -> bool:
        fault = self._recorder.latest_fault
        return bool(fault and self._resumed_at(fault.at, fault.at))

    def _resumed_at(self, since: float, fault_at: float) -> float | None:
        """The first confirmation after a commit since then. An earlier one may be an old line."""
        finished = self.has_finished
        commit = _first_after(self._proxy.traffic.commit_times, since)
        resumed = commit and _first_after(self._times, commit)
        if resumed or not finished:
            return resumed
        self.check()
        if self._driver and self._driver.status() is not None:
            if resumed := _first_after(self._times, fault_at):
                return resumed
            raise self.unproven("then the command that drives it ended, so it could show no more")
        if not (resumed := _first_after(self._times, fault_at)):
            how = "ended with status 0, and confirmed nothing after the fault"
            self._fail(events.AppStopped(self.name, how, self._last_lines()))
        return resumed

    def _wait(self, condition: Callable[[], object], what: str, seconds: float) -> None:
        self.rest(seconds, lambda: self.has_finished or condition())
        if not condition():
            late = f"did not {what} within {self._deadlines.seconds(seconds):g} s"
            raise self.unproven("then ended" if self.has_finished else late)

    def _last_lines(self) -> list[str]:
        processes = filter(None, (self._driver, self._service))
        return [line for process in processes for line in process.last_lines(_SHOWN_LINES)]

    def _spawn(self, words: Sequence[str], name: str) -> AppProcess:
        address, log = self._database.address, self._recorder.folder / f"{name}.log"
        argv = fill_in(list(map(str, words)), address.places() | {"app_port": str(self.port)})
        env = address.environment() | {"APP_PORT": str(self.port)}
        return AppProcess(
            argv,
            env,
            self.program.folder,
            log,
            self._on_line,
            self._proxy.nodes[0],
            self.program.reach,
        )

    def _on_line(self, line: str) -> None:
        if self.program.ready and self.program.ready in line:
            self._is_ready.set()
        if self._pattern and (found := self._pattern.search(line)) and found[1] is not None:
            self.confirm(found[1])


def _first_after(moments: list[float], moment: float) -> float | None:
    at = bisect_right(moments, moment)
    return moments[at] if at < len(moments) else None
