"""The named connections of an SQL file or a plan. One that waits for a lock is left waiting."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass

from pullplug.engines.contents import DATABASE
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.sql.classifier import verb
from pullplug.engines.sql.session import SqlSession, as_sql
from pullplug.engines.sql.used_values import UsedValues
from pullplug.errors import PullplugError
from pullplug.operations.server_control import ServerControl
from pullplug.oracle.snapshot import Snapshot
from pullplug.workloads.schemas import Statement, run_statement

MAIN = "main"
# InnoDB refreshes its list of transactions only after 0.1 s in which nobody has read it.
_POLL_SECONDS = 0.15
_BLOCKED_SECONDS = 0.3
# With no other session, the lock is a workload's and soon released, or a prepared transaction's.
_BLOCKED_ALONE_SECONDS = 3.0
_STUCK_SECONDS = 10.0


@dataclass(frozen=True)
class Sending:
    command: Statement | bytes
    place: str
    """Names the command in messages, as in "line 7"."""
    on_error: Callable[[DatabaseError], None]
    """Takes the server's refusal, and raises unless that is to be ignored."""


def is_shutdown(command: Statement | bytes) -> bool:
    """Such a command is carried out as a clean stop, so that the server's exit is expected."""
    if isinstance(command, str | bytes):
        return verb(command) == "SHUTDOWN"
    return next(iter(command), "") == "shutdown"


class _Connection:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.thread = futures.ThreadPoolExecutor(1)
        self.pending: tuple[Sending, futures.Future[None]] | None = None
        self.started = 0.0

    def start(self, sending: Sending) -> None:
        self.started = time.monotonic()
        self.pending = sending, self.thread.submit(self._run, sending.command)

    def _run(self, command: Statement | bytes) -> None:
        if isinstance(command, bytes) and isinstance(self.session, SqlSession):
            deque(self.session.stream(command), maxlen=0)
        else:
            text = command.decode() if isinstance(command, bytes) else command
            run_statement(self.session, text, DATABASE)


class Sessions:
    """They last as long as one boot of one server."""

    def __init__(
        self, control: ServerControl, set_up: Callable[[Session], object] = lambda session: None
    ) -> None:
        self._control, self._node, self._set_up = control, control.node, set_up
        self._boot = control.node.boot
        self._connections: dict[str, _Connection] = {}
        self._used_values = UsedValues(lambda: as_sql(control.connect()))

    def send(self, name: str, sending: Sending) -> None:
        """Run a command until it ends, or until it is seen to wait for a lock."""
        connection = self._connection(name)
        if not self._finish(connection, _STUCK_SECONDS) and connection.pending:
            raise PullplugError(
                f"{sending.place} is for session {name}, which still waits for a lock at "
                f"{connection.pending[0].place}. Release the lock in another session first."
            )
        if is_shutdown(sending.command):
            return self._control.stop()
        self._control.mark_moment()
        self._control.note_sent(name, sending.command)
        if isinstance(connection.session, SqlSession) and isinstance(sending.command, bytes):
            self._used_values.before(sending.command)
        connection.start(sending)
        alone = len(self._connections) == 1
        self._finish(connection, _BLOCKED_ALONE_SECONDS if alone else _BLOCKED_SECONDS)
        self.settle(but=connection)

    def settle(self, but: _Connection | None = None) -> None:
        """Wait until each command that was left waiting has ended, or still waits."""
        for connection in self._connections.values():
            if connection is not but and self._boot.serving:
                self._finish(connection, 0)

    def idle_session(self, preferred: str) -> Session | None:
        idle = {name: each for name, each in self._connections.items() if not each.pending}
        chosen = idle.get(preferred) or next(iter(idle.values()), None)
        return chosen.session if chosen else None

    def record(self) -> Snapshot:
        """Record what the server holds. Call this within `waiters_withdrawn`."""
        return self._control.record(self._used_values.highest)

    @contextlib.contextmanager
    def waiters_withdrawn(self) -> Iterator[None]:
        """Cancel the waiting commands, which readers would queue behind, and then resend them."""
        withdrawn = self._cancel_waiters()
        yield
        for name, sending in withdrawn.items():
            self.send(name, sending)
            if self._connections[name].pending is None:
                raise PullplugError(
                    f"{sending.place} was cancelled for a reading, and did not wait for a lock "
                    "when it was sent again. What the server holds is therefore not known."
                )
            self._node.recorder.note(
                f"{sending.place} was left waiting for a lock in session {name}."
            )

    def close(self) -> None:
        """Disconnect as a crash would: waiting commands never run, and transactions roll back."""
        self._cancel_waiters()
        for connection in self._connections.values():
            connection.session.close()

    def _cancel_waiters(self) -> dict[str, Sending]:
        self.settle()
        waiting = {name: each for name, each in self._connections.items() if each.pending}
        withdrawn = {}
        # The latest first, or it could get the lock for which it queues behind an earlier one.
        for name, connection in sorted(waiting.items(), key=lambda each: -each[1].started):
            assert connection.pending
            (sending, result), connection.pending = connection.pending, None
            with self._node.admin() as admin:
                admin.cancel(connection.session.tag)
            self._node.deadlines.until(result.done, f"{sending.place} to be cancelled")
            if result.exception():
                withdrawn[name] = sending
        return dict(reversed(withdrawn.items()))

    def _connection(self, name: str) -> _Connection:
        if name not in self._connections:
            connection = self._connections[name] = _Connection(self._control.connect())
            self._control.run.undo.callback(self._unblock, connection)
            self._set_up(connection.session)
        return self._connections[name]

    def _unblock(self, connection: _Connection) -> None:
        """A connection cannot be closed while a call on it is blocked, so end the server first."""
        if connection.pending and self._boot is self._node.boot and self._node.running:
            self._node.kill()
        connection.thread.shutdown()

    def _finish(self, connection: _Connection, blocked_seconds: float) -> bool:
        """Wait for a connection's command. False if it has waited for a lock for this long."""
        if connection.pending is None:
            return True
        (sending, result), blocked_since = connection.pending, None
        while not futures.wait([result], _POLL_SECONDS).done:
            if not self._waits_for_lock(connection):
                blocked_since = None
            elif (
                time.monotonic() - (blocked_since := blocked_since or time.monotonic())
                >= blocked_seconds
            ):
                return False
        connection.pending = None
        try:
            result.result()
        except DatabaseError as error:
            if error.disconnected:
                raise
            sending.on_error(error)
        return True

    def _waits_for_lock(self, connection: _Connection) -> bool:
        # A server that does not answer this, as on a stalled disk, is not waiting for a lock.
        with contextlib.suppress(DatabaseError), self._node.admin(2) as admin:
            return admin.waits_for_lock(connection.session.tag)
        return False
