"""Crashes, starts and recovers the nodes of a cluster."""

import contextlib
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from pullplug.crashmodel.models import FsModel
from pullplug.engines.session import DatabaseError
from pullplug.errors import PullplugError, TimedOut
from pullplug.faults.kernel_cut import KernelCut
from pullplug.faults.points import CrashPoint
from pullplug.nodes.boot import KILLED, describe_exit
from pullplug.nodes.node import Node
from pullplug.nodes.startup import HANG_SECONDS, record_repair
from pullplug.operations.cluster_control import ClusterControl
from pullplug.operations.server_control import Action, Loss, ServerControl
from pullplug.oracle.snapshot import Snapshot
from pullplug.proxy.proxy import Proxy
from pullplug.results.causes import Symptom
from pullplug.results.model import Fault, Recovery, RecoveryKind
from pullplug.run.scenario_run import ScenarioRun
from pullplug.runtimes.scratch import empty_folder

_ANSWER_SECONDS = 2
# A node applies a statement only after the one that it was sent to has answered.
_APPLY_SECONDS = 5
_NEEDS_RESTART = re.compile("Receiving IST failed, node restart required")
_TRANSFER_FAILED = re.compile(
    r"Will never receive state|State transfer request failed|Receiving IST failed|SST failed"
    r"|IST didn't contain all write sets|is no longer in the group"
)


class MemberControl(ServerControl):
    """Clients go on while a member is down, and to recover it is to recover its whole cluster."""

    def __init__(self, run: ScenarioRun, node: Node, cluster: ClusterControl) -> None:
        super().__init__(run, node)
        self.cluster = cluster
        self._is_frozen = False

    @cached_property
    def proxy(self) -> Proxy:
        return self.cluster.proxy

    def writable_since(self, fault_at: float) -> float | None:
        return self.cluster.writable_since(fault_at)

    def record(self, used_values: Mapping[str, int] = {}) -> Snapshot:
        self.require_no_program()
        return self.cluster.record(self.node, used_values)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with contextlib.ExitStack() as frozen:
            with self.cluster.downtime.fault():
                frozen.enter_context(super().paused())
            yield
        self.cluster.downtime.may_rejoin([self.node])

    @contextlib.contextmanager
    def joining(self, empty: bool) -> Iterator[None]:
        """A joiner whose donor goes away exits by design, and must then be started again."""
        node, cluster = self.node, self.cluster
        node.watch()
        if node.running:
            raise PullplugError(f"{node.name} is running. Crash or stop it first.")
        if empty:
            with empty_folder() as nothing:
                node.disk.replace_data(nothing)
        cluster.topology.launch(cluster.group, node)
        boot = node.boot
        boot.expect_exit()
        boot.is_joining = True
        yield
        boot.is_joining = False
        if node.boot is not boot or (status := boot.process.status()) in KILLED:
            return
        if status is None and (stuck := list(filter(_NEEDS_RESTART.search, boot.lines()))):
            how = "neither joined nor exited after a failed transfer, so pullplug ended it"
            node.give_up()
            return record_repair(node, how, stuck[:1], Symptom.STATE_TRANSFER, "needs_restart")
        if status is None:
            return boot.resume_serving()
        if not (failed := next(filter(_TRANSFER_FAILED.search, boot.lines()), None)):
            node.report_crash(f"{describe_exit(status)} while it joined")
        boot.dismiss()
        self.run.recorder.note(f"{node.name} gave up joining, and had logged: {failed}")

    def recover(
        self, tap: bool = True, hang_seconds: float = HANG_SECONDS, cold: bool = False
    ) -> Recovery:
        """The node's rejoin; for one that never left, the wait until all had caught up."""
        name, now, kind = self.node.name, self.node.history.now, RecoveryKind.REJOIN
        at = now()
        if self.node in self.cluster.group.retired:
            self.cluster.rejoin(tap, hang_seconds)
            self.cluster.downtime.begin()
            self.cluster.take_back(self.node)
        times = self.cluster.rejoin(tap, hang_seconds)
        waited = Recovery(round(now() - at, 3), name, at, kind=kind)
        self.cluster.audit()
        return next((each for each in times if (each.kind, each.node) == (kind, name)), waited)

    def stop(self) -> None:
        self.cluster.downtime.begin()
        self.node.stop()

    def restart(self, tap: bool = True) -> None:
        if self.node.running:
            self.stop()
        self.recover(tap)

    def before_boot(self) -> None:
        """The load on its peers goes on."""
        if self.node.running:
            raise PullplugError(f"{self.node.name} is running. Crash it first, or call restart().")
        self.run.datadirs.take(self.node)

    def _kill(
        self, at: CrashPoint | None, during: Action | None, kernel: KernelCut | None = None
    ) -> Fault:
        def act_and_linger() -> None:
            assert during
            during()
            with contextlib.suppress(TimedOut):
                self.node.deadlines.until(lambda: not self.node.running, "it", _APPLY_SECONDS)

        return super()._kill(at, act_and_linger if during else None, kernel)

    @contextlib.contextmanager
    def _crashing(self) -> Iterator[None]:
        if not self._is_frozen:
            self.note_settings()
        self._is_frozen = False
        with self.cluster.downtime.fault():
            yield

    def note_settings(self) -> None:
        with contextlib.suppress(DatabaseError), self.node.admin(_ANSWER_SECONDS) as admin:
            self._note_settings(admin)

    def freeze_for_crash(self) -> None:
        self._is_frozen = True
        self.node.boot.process.signal(signal.SIGSTOP)


def crash_together(
    members: Sequence[MemberControl], lose: Loss | None, model: FsModel | None = None
) -> None:
    """Kill these nodes at one moment; with `lose`, by a power cut."""
    for member in members:
        if lose:
            member.require_power_cut(lose, model)
        member.note_settings()
    # Frozen first, so that none outlives another long enough to notice.
    for member in members:
        member.freeze_for_crash()
    for member in members:
        member.power_cut(None, None, lose, model) if lose else member.kill()
