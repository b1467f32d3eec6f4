"""Starts, crashes, recovers and stops one server, and audits it each time that it comes back."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Literal

from pullplug.crashmodel.models import FsModel, parse_model
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.statements import Command
from pullplug.errors import PullplugError, Unavailable
from pullplug.faults import crash
from pullplug.faults.context import FaultContext
from pullplug.faults.full_start import starting
from pullplug.faults.kernel_cut import KernelCut
from pullplug.faults.pause import pause
from pullplug.faults.points import CrashPoint
from pullplug.faults.recovery import kill_during_recovery
from pullplug.faults.wrong_clock import wrong_clock
from pullplug.history.events import Unjudged
from pullplug.nodes import startup
from pullplug.nodes.boot import describe_exit
from pullplug.nodes.node import Node
from pullplug.oracle.snapshot import Snapshot
from pullplug.proxy.proxy import Proxy
from pullplug.results.model import Fault, FaultKind, Recovery
from pullplug.run.auditor import MOMENT_MARK
from pullplug.run.scenario_run import ScenarioRun
from pullplug.settings.merge import Settings
from pullplug.text import check_choice

Loss = Literal["all", "pages", "blocks"]
Action = Callable[[], object]
_SESSION_SECONDS = 600
_BACKLOG_SECONDS = 2
_BLOCK_BYTES = 4096


class ServerControl:
    def __init__(self, run: ScenarioRun, node: Node) -> None:
        self.run, self.node = run, node
        self._backlog: int | None = None

    @cached_property
    def proxy(self) -> Proxy:
        """It is started, and its account made, on first use."""
        self.node.require_running()
        return self.run.loads.add_proxy(Proxy.of_node(self.node, self.run.address_database))

    def writable_since(self, fault_at: float) -> float | None:
        """Since when clients of the address have been able to write, after a fault."""
        return max(fault_at, self.proxy.opened_at)

    def connect(self) -> Session:
        session = self.node.connect(self.node.deadlines.seconds(_SESSION_SECONDS))
        self.run.undo.callback(session.close)
        self.mark_moment()
        return session

    def note_sent(self, session: str, command: Command | bytes) -> None:
        """Call this before a statement of the user's is sent."""
        self.node.note_command(command)
        self.run.script.add(round(self.node.history.now(), 4), self.node.name, session, command)

    def mark_moment(self) -> None:
        """Leave a mark where a known bug loses the last writes. If it survives, older ones must."""
        if self.node.durability.cause:
            with contextlib.suppress(DatabaseError), self.node.admin(_BACKLOG_SECONDS) as admin:
                admin.set_mark(MOMENT_MARK, int(self.node.history.now() * 1e6))

    def record(self, used_values: Mapping[str, int] = {}) -> Snapshot:
        self.require_no_program()
        return self.run.data.record(self.node, used_values)

    def require_no_program(self) -> None:
        self.node.require_running()
        if self.run.loads.has_program_at_work(self.node):
            raise PullplugError(
                "A command is writing to the server, so a record would not hold. Stop it first."
            )

    def change_settings(self, settings: Settings) -> None:
        """Put settings on top of the node's own, for its later boots."""
        self.node.reconfigure(options=(*self.node.setup.options, *self.run.options_for(settings)))

    def backlog_bytes(self) -> int | None:
        with contextlib.suppress(DatabaseError), self.node.admin(_BACKLOG_SECONDS) as admin:
            return admin.backlog_bytes(self.node.sandbox.data_files)
        return None

    def kill(self, at: CrashPoint | None = None, during: Action | None = None) -> None:
        self.run.recorder.fault(self._kill(at, during))

    def power_cut(
        self, at: CrashPoint | None, during: Action | None, lose: Loss, model: FsModel | None = None
    ) -> None:
        self.require_power_cut(lose, model)
        node, kernel = self.node, self._kernel_cut()
        if not node.boot.serving and not node.running:
            evidence = "The server was already down."
            killed = Fault(FaultKind.KILL, True, evidence, node.name, node.history.now())
        else:
            killed = self._kill(at, during, kernel)
        self.run.recorder.fault(kernel.finish(killed) if kernel else self._cut(killed, lose, model))

    def interrupt_recovery(self, at: CrashPoint, power_cut: bool) -> None:
        if power_cut:
            self.require_power_cut("all")
        self.before_boot()
        fault = kill_during_recovery(self.node, self._point_or_fallback(at))
        if power_cut:
            kernel = self._kernel_cut()
            fault = kernel.finish(fault) if kernel else self._cut(fault, "all")
        self.run.recorder.fault(fault)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with pause(self.node):
            yield

    def wrong_clock(self, jump: float, drift: float) -> contextlib.AbstractContextManager[None]:
        others = [node for node in self.run.nodes if node is not self.node and node.running]
        return wrong_clock(self.node, others, jump, drift)

    def recover(
        self, tap: bool = True, hang_seconds: float = startup.HANG_SECONDS, cold: bool = False
    ) -> Recovery:
        """With `cold`, the node's files are first dropped from the page cache, if they can be."""
        self.before_boot()
        node, tapped = self.node, self.tapped(tap)
        cold = cold and node.disk.drop_from_cache()
        with starting(node) as start:
            recovery = startup.recover(node, tapped, self._backlog, hang_seconds, start, cold)
            self.run.auditor.audit(node)
        return recovery

    def stop(self) -> None:
        self.run.loads.pause([self.node])
        self._backlog, node = None, self.node
        at = node.history.now()
        node.stop()
        if self.run.loads.has_application(node):
            evidence = f"{node.name} was shut down, and {describe_exit(node.wait_for_exit())}."
            self.run.recorder.fault(Fault(FaultKind.RESTART, True, evidence, node.name, at))

    def restart(self, tap: bool = True) -> None:
        if self.node.running:
            self.stop()
        self.before_boot()
        with starting(self.node) as start:
            start(self.node, self.tapped(tap), startup.HANG_SECONDS).until_writable()
            self.run.auditor.audit(self.node)

    def audit_or_recover(self) -> None:
        self._backlog = None
        self.run.auditor.audit(self.node) if self.node.running else self.recover()

    def final_audit(self) -> None:
        self.node.watch()
        if self.node.running:
            self.run.auditor.audit(self.node)
        else:
            self.restart() if self.node.boot.process.status() == 0 else self.recover()

    def before_boot(self) -> None:
        """Pause the load, and copy the datadir in case the coming boot fails a check."""
        self.node.watch()
        if self.node.running:
            raise PullplugError(f"{self.node.name} is running. Crash it first, or call restart().")
        self.run.loads.pause([self.node])
        self.run.datadirs.take(self.node)

    def tapped(self, wanted: bool = True) -> bool:
        return wanted and self.run.runtime.tap_problem() is None

    def fault_context(self, needs_tap_for: str = "") -> FaultContext:
        """What a storage fault on this server needs. The server must be running."""
        if needs_tap_for:
            self.require_tap(needs_tap_for)
        self.node.require_running()
        return FaultContext(self.node, self.run.loads, self.run.undo)

    def require_alone(self, purpose: str) -> None:
        if self.node.sandbox.layout.peer:
            raise PullplugError(f"{purpose} is of a server by itself, and not of a cluster's node.")

    def require_tap(self, purpose: str) -> None:
        if problem := self.run.runtime.tap_problem():
            raise Unavailable("tap", f"{purpose} needs the I/O tap. {problem}")
        if self.node.boots and not self.node.boot.tapped:
            raise PullplugError(f"{purpose} needs the I/O tap, and this boot has tap=False.")

    def require_power_cut(self, lose: Loss, model: FsModel | None = None) -> None:
        if model is not None:
            parse_model(model)
        check_choice("kind of loss", lose, ("all", "pages", "blocks"))
        if self.node.sandbox.loop_disk:
            return self._require_kernel_cut(lose)
        self.require_tap("A power cut")
        if not self.node.disk.writes_all_seen:
            raise PullplugError(
                f"{self.node.name} has run without the tap since its last clean stop, so what it "
                "has not synced is not known. Call restart() before the power cut."
            )
        self.node.disk.require_all_watched()

    def _require_kernel_cut(self, lose: Loss) -> None:
        if self.node.boot.tapped:
            self.node.disk.require_all_watched()
        if lose != "all":
            self.run.recorder.note(
                f"With --real-fs the kernel decides what is lost, so lose={lose!r} had no effect."
            )

    def _kernel_cut(self) -> KernelCut | None:
        disk = self.node.sandbox.loop_disk
        return KernelCut(self.node, disk) if disk else None

    def _point_or_fallback(self, point: CrashPoint) -> CrashPoint | None:
        """The point, or None on a machine with no tap, where a kill is timed by progress."""
        if self.tapped():
            return point
        if "tap" in self.run.options.required:
            self.require_tap(f"The crash point {point}")
        reason = f"There is no I/O tap here, so the kill was timed by progress and not {point}."
        self.node.history.record(Unjudged(reason))
        return None

    def _kill(
        self, at: CrashPoint | None, during: Action | None, kernel: KernelCut | None = None
    ) -> Fault:
        self.node.require_running()
        self.run.loads.check_programs()
        if during and not at:
            raise PullplugError("`during` needs a crash point, `at`, that says when to strike.")
        if at := at if during or not at else self._point_or_fallback(at):
            self.require_tap(f"The crash point {at}")
        with self._crashing():
            if at:
                return crash.ArmedKill.at(self.node, at).wait_during(during)
            return kernel.kill() if kernel else crash.kill(self.node)

    @contextlib.contextmanager
    def _crashing(self) -> Iterator[None]:
        self._backlog = None
        with contextlib.suppress(DatabaseError), self.node.admin(_BACKLOG_SECONDS) as admin:
            self._note_settings(admin)
            self._backlog = admin.backlog_bytes(self.node.sandbox.data_files)
        yield
        for pool in self.run.loads.on(self.node):
            pool.pause()

    def _note_settings(self, admin: Admin) -> None:
        """SET GLOBAL may have changed them since the boot."""
        self.node.record_durability(admin.durability(self.node.name))
        self.node.lossy_at_crash = self.node.durability.lossy

    def _cut(self, killed: Fault, lose: Loss, model: FsModel | None = None) -> Fault:
        seed = None if lose == "all" else self.run.random.getrandbits(32)
        unit = _BLOCK_BYTES if lose == "blocks" else self.node.durability.page_bytes
        return crash.cut_power(self.node, killed, seed, unit, model or self.run.fs_model)
