"""One server: its set-up, its boots, and the crashes that nobody asked for."""

import contextlib
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from pullplug.engines.disk_symptoms import symptoms
from pullplug.engines.engine import Admin, Engine
from pullplug.engines.mongo.commands import lossy_concern
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.setup import Setup
from pullplug.engines.sql.session import SqlSession
from pullplug.engines.writes import WriteLog
from pullplug.errors import PullplugError, ServerFailed, TimedOut
from pullplug.history.events import Crashed, Durability, Hazard, Serving
from pullplug.history.recorder import Recorder
from pullplug.nodes.boot import KILLED, Boot, describe_exit, rule_out_foreign_kill
from pullplug.nodes.bounds import StatementScreen, left_bounds
from pullplug.nodes.disk import NodeDisk, Volume
from pullplug.nodes.memory_limit import rule_out_address_limit
from pullplug.runtimes.sandbox import Launch, LimitedProcess, Sandbox
from pullplug.waiting import Deadlines

LAST_LINES = 20
_ADMIN_SECONDS = 300
_STOP_SECONDS = 300
_DYING_SECONDS = 10


class Node:
    def __init__(
        self,
        name: str,
        engine: Engine,
        sandbox: Sandbox,
        setup: Setup,
        recorder: Recorder,
        deadlines: Deadlines,
        volume: Volume | None = None,
    ) -> None:
        self.name, self.sandbox, self.deadlines = name, sandbox, deadlines
        self.recorder, self.history = recorder, recorder.history
        self.disk = NodeDisk(sandbox, volume)
        self.boots: tuple[Boot, ...] = ()
        self.durability = Durability(name, {})
        self.lossy_at_crash: dict[Hazard, list[str]] = {}
        """The settings that allowed harm when it last crashed, until its cluster's audit."""
        self.writes: WriteLog = []
        """If set, it collects what the scenario's own connections may change."""
        self.screen = StatementScreen(name, sandbox)
        """Is shown each statement of the user's before it is sent."""
        self.endpoint = replace(sandbox.endpoint, hides_rows=recorder.hides_rows)
        self.starts_from_a_crash = False
        """Its first boot is on files that a crash has left."""
        self.is_only_read = False
        """It gets no statement of the user's. See `Launch.only_read`."""
        self._setup, self._served = setup, False
        self._lossy_commands: dict[int, dict[str, None]] = {}
        self.hand_to(engine)

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def setup(self) -> Setup:
        return self._setup

    @property
    def boot(self) -> Boot:
        return self.boots[-1]

    @property
    def running(self) -> bool:
        return bool(self.boots) and self.boot.process.status() is None

    @property
    def has_crashed(self) -> bool:
        """Whether any boot but the latest ended otherwise than by a clean stop."""
        return self.starts_from_a_crash or any(boot.process.status() for boot in self.boots[:-1])

    def move_to(self, recorder: Recorder) -> None:
        """Go on in another history, as a node that it knows nothing of yet."""
        self.recorder, self.history = recorder, recorder.history
        self.hand_to(self._engine)

    def hand_to(self, engine: Engine) -> None:
        """Have this version of the server run the node's later boots."""
        self._engine = engine
        self.history.record(Serving(self.name, engine.identity.family, engine.identity.release))
        self.disk.forget_binlogs()  # Each version must be able to read them all.

    def reconfigure(self, **changes: Any) -> None:
        """Change these fields of the set-up, for later boots."""
        self._setup = replace(self._setup, **changes)

    def record_durability(self, durability: Durability) -> None:
        if own := list(self._lossy_commands.get(len(self.boots), ())):
            crashes = (Hazard.KILL, Hazard.POWER_CUT)
            lossy = {hazard: [*durability.lossy.get(hazard, ()), *own] for hazard in crashes}
            durability = msgspec.structs.replace(durability, lossy=durability.lossy | lossy)
        self.durability = durability
        self.history.record(durability)

    def note_command(self, command: object) -> None:
        """If a user's command asks for less than the journal, a loss in this boot names that."""
        if isinstance(command, Mapping):
            self.screen.command(command)
        if isinstance(command, Mapping) and isinstance(command.get("writeConcern"), Mapping):
            own = self._lossy_commands.setdefault(len(self.boots), {})
            own |= dict.fromkeys(lossy_concern(command["writeConcern"]))

    def start(self, tapped: bool, *flags: str, wrapper: Sequence[str] = ()) -> Boot:
        """Execute the server, with `flags` for this boot. It is not yet ready when this returns."""
        layout = replace(self.sandbox.layout, first_boot=not self._served)
        launch = self.engine.launch(layout, self.setup, tapped)
        argv = [*wrapper, *launch.argv, *flags]
        boot = self.execute(replace(launch, argv=argv, only_read=self.is_only_read), tapped)
        self._served = True
        return boot

    def execute(self, launch: Launch, tapped: bool = False) -> Boot:
        if self.running:
            raise PullplugError(f"{self.name} is already running.")
        for name, text in launch.files.items():
            (self.recorder.folder / f"{self.name}-{name}").write_text(text, encoding="utf-8")
        log = self.recorder.folder / f"{self.name}-boot{len(self.boots) + 1}.log"
        self.disk.before_boot(tapped)
        start = partial(self.sandbox.start, replace(launch, elsewhere=self.setup.elsewhere))
        self.boots += (Boot(lambda: start(log, tapped), log, tapped, self.without_rows),)
        return self.boot

    def without_rows(self, line: str) -> str:
        """A line that the server wrote, less what it quotes of rows that must not be shown."""
        return self.engine.logs.without_rows(line) if self.recorder.hides_rows else line

    def require_in_bounds(self) -> None:
        """Raise LeftBounds if any boot was kept from a file or a host."""
        if refused := [each for boot in self.boots for each in boot.process.refused()]:
            raise left_bounds(f"{self.name} was not allowed to", list(dict.fromkeys(refused)))

    def connect(self, seconds: float | None = None) -> Session:
        session = self.engine.connect(self.endpoint, self.setup, seconds, self.writes)
        if isinstance(session, SqlSession):
            session.watchers.insert(0, self.screen)
        return session

    @contextlib.contextmanager
    def admin(self, seconds: float | None = None) -> Iterator[Admin]:
        # A check of the user's data is given a second more for each megabyte.
        limit = self.deadlines.seconds(seconds or _ADMIN_SECONDS + self.setup.users_mb)
        with contextlib.closing(self.engine.admin(self.endpoint, self.setup, limit)) as admin:
            yield admin

    def answers(self, seconds: float) -> bool:
        """Whether the server takes a connection within this time."""
        with contextlib.suppress(DatabaseError), self.admin(seconds):
            return True
        return False

    def make_durable(self) -> None:
        """Have the server sync all that it has committed, whatever its settings."""
        with self.admin() as admin:
            admin.make_durable()

    def kill(self) -> int:
        """SIGKILL the server, and return its exit status."""
        self.boot.expect_exit()
        self.boot.process.signal(signal.SIGKILL)
        return self.wait_for_exit()

    def stop(self) -> None:
        """Shut the server down cleanly, after which its files count as durable."""
        self.watch()
        self.boot.expect_exit()
        try:
            with self.admin() as admin:
                admin.shut_down()
        except DatabaseError as error:
            if error.refused:  # A node that has left its cluster takes no statements.
                self.boot.process.signal(signal.SIGTERM)
            elif not error.disconnected:
                raise
        if status := self.wait_for_exit(_STOP_SECONDS + self.setup.users_mb):
            if status in KILLED and self.boot.kill_is_armed:
                return
            rule_out_foreign_kill(self.name, status)
            self.report_crash(f"{describe_exit(status)} while shutting down")
        self.disk.mark_durable(stopped_cleanly=True)

    def give_up(self) -> None:
        """End a boot that is going nowhere. The caller accounts for what its log says."""
        self.boot.dismiss()
        if self.running:
            with contextlib.suppress(OSError):
                self.take_diagnostics()
            self.kill()

    def wait_for_exit(self, seconds: float = 60) -> int:
        process = self.boot.process
        replace(self.deadlines, budget=None).until(
            lambda: process.status() is not None, f"{self.name} to exit", seconds, interval=0.003
        )
        return process.status() or 0

    def watch(self) -> None:
        """Raise ServerFailed if the server has ended by itself."""
        if self.boots and self.boot.serving:
            process = self.boot.process
            # Another thread may have killed it while its status was being fetched.
            if (status := process.status()) is not None and self.boot.serving:
                if isinstance(process, LimitedProcess) and process.hit_memory_limit():
                    self.report_crash("outgrew its memory limit and was killed")
                rule_out_foreign_kill(self.name, status)
                rule_out_address_limit(self.name, self.boot)
                self.report_crash(describe_exit(status))

    def suspect_crash(self, error: DatabaseError) -> None:
        """Raise ServerFailed if a lost connection turns out to be the server dying."""
        if error.disconnected and self.boot.serving:
            with contextlib.suppress(TimedOut):
                self.wait_for_exit(_DYING_SECONDS)
        self.watch()

    def require_running(self) -> None:
        self.watch()
        if not self.running:
            raise PullplugError(f"{self.name} is not running. Call recover() first.")

    def report_crash(self, how: str) -> None:
        """Record that the server ended by itself, and raise ServerFailed."""
        self.boot.mark_crashed()
        lines = self.engine.logs.crash_lines(self.boot.lines()) or self.last_lines()
        self._record_crash(self.boot, how, lines)
        raise ServerFailed(f"{self.name} {how}.")

    def check_logs(self) -> None:
        """Record any crash or assertion in the logs that has not been accounted for."""
        for boot in (boot for boot in self.boots if not boot.log_accounted_for):
            if lines := self.engine.logs.crash_lines(boot.lines()):
                self._record_crash(boot, "logged a crash or a failed assertion", lines)
            if lines or boot is not self.boot:  # The log of an earlier boot cannot change.
                boot.account_for_log()

    def last_lines(self) -> list[str]:
        return self.engine.logs.excerpt(self.boot.lines()[-LAST_LINES:])

    def corrupt_page(self, boot: Boot) -> str:
        """What a boot logged about a corrupt page, if anything."""
        found = re.search(symptoms(self.engine.identity).corrupt_page, "\n".join(boot.lines()))
        return found[0] if found else ""

    def take_diagnostics(self) -> None:
        """Keep the engine's status and the threads' stacks of a server that seems to hang."""
        try:
            with self.admin(seconds=5) as admin:
                status = admin.status()
            # It quotes locked records and running statements.
            status = "The server answered." if self.recorder.hides_rows else status
        except DatabaseError as error:
            status = f"The server did not answer: {error}"
        text = f"{status}\n\n{self.boot.process.stacks()}\n"
        (self.recorder.folder / f"{self.boot.log.stem}-hang.txt").write_text(text, encoding="utf-8")

    def _record_crash(self, boot: Boot, how: str, lines: list[str]) -> None:
        page = self.corrupt_page(boot)
        self.history.record(Crashed(self.history.now(), self.name, how, lines, page))
