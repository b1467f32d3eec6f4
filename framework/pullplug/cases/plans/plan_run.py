"""Carries out a plan."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, assert_never

from pullplug.api.cluster import Cluster, Member
from pullplug.api.lab import Lab
from pullplug.api.load import Load
from pullplug.api.server import Server
from pullplug.cases.default_settings import with_defaults
from pullplug.cases.plans import steps
from pullplug.cases.plans.plan import TOPOLOGIES, Plan, given
from pullplug.cases.plans.steps import Command, Step
from pullplug.cases.plans.whole_statement import WholeStatement
from pullplug.cases.sessions import Sending, Sessions, is_shutdown
from pullplug.engines.contents import DATABASE
from pullplug.engines.session import DatabaseError
from pullplug.errors import Inconclusive, OptionalPointMissed, PullplugError, TimedOut
from pullplug.faults.torn_page import TornPage
from pullplug.operations.backup import Backup
from pullplug.workloads.schemas import run_statement

# For a ticket. The other steps are statements or faults, which it lists anyway, or only wait.
_IN_WORDS: dict[type, str] = {
    steps.Snapshot: "Restart the server cleanly, so that all it holds is on the disk.",
    steps.Restart: "Restart the server cleanly.",
    steps.Stop: "Shut the server down cleanly.",
    steps.Sync: "Sync the datadir's file system.",
    steps.BackUp: "Take a backup.",
    steps.RotateKey: "Rotate the master key.",
    steps.Promote: "Promote a replica.",
    steps.Heal: "Let all nodes reach each other again.",
    steps.LeaveFree: "Leave little free space on the datadir's disk.",
    steps.FreeSpace: "Free space on the datadir's disk.",
}


class PlanRun:
    def __init__(self, lab: Lab, plan: Plan) -> None:
        self._lab, self._run, self._plan = lab, lab.run, plan
        self._run.prefer_fs_model(plan.fs_model)
        self._cluster: Cluster | None = None
        self._servers: list[Server] = []
        self._loads: list[Load] = []
        self._backups: list[Backup] = []
        self._sessions: dict[tuple[str, int], Sessions] = {}
        self._senders = 0
        self._torn: list[TornPage] = []
        self._lasting: list[contextlib.ExitStack] = []

    def run(self) -> None:
        self._start()
        self._take_all()
        if self._torn:
            self._lab.verify()
            self._confirm_repairs()

    def _take_all(self) -> None:
        with contextlib.ExitStack() as unfinished:
            for number, step in enumerate(self._plan.steps, 1):
                with _numbered(number, optional=getattr(step, "optional", False)):
                    self._take(step, f"steps[{number}]", unfinished)

    def _start(self) -> None:
        lab, plan = self._lab, self._plan
        settings = with_defaults(lab, dict(_flatten(plan.settings)))
        if any(isinstance(step, steps.PowerCut) for step in plan.steps):
            lab.require("tap")
        movable = any(isinstance(step, steps.WrongClock) for step in plan.steps)
        shared: dict[str, Any] = {"write_concern": plan.write_concern, "movable_clock": movable}
        if plan.cluster:
            topology = TOPOLOGIES[plan.cluster.kind](**given(plan.cluster))
            own = {name: dict(_flatten(each)) for name, each in plan.node_settings.items()}
            self._cluster = lab.cluster(topology, settings, node_settings=own, **shared)
            self._servers = list(self._cluster.nodes)
        else:
            self._servers = [lab.server(settings, **shared, **given(plan.server))]
        for options in plan.workloads:
            target = self.server(options.node) if options.node else self._cluster
            self._loads.append(lab.load(target or self._servers[0], options.workload()))

    def server(self, name: str = "primary") -> Server:
        if name == "primary":
            return self._cluster.primary if self._cluster else self._servers[0]
        if name == "secondary" and self._cluster:
            return self._cluster.secondaries[0]
        for server in self._servers:
            if server.name == name:
                return server
        raise PullplugError(f"There is no {name}, only {', '.join(s.name for s in self._servers)}.")

    def _take(self, step: Step, place: str, unfinished: contextlib.ExitStack) -> None:
        """Take one step. A lasting fault with no `end` step is ended by `unfinished`."""
        if words := _IN_WORDS.get(type(step)):
            self._run.script.add_step(round(self._run.recorder.history.now(), 4), words)
        match step:
            case steps.Wait():
                self._loads[0].wait_for(step.acknowledged)
            case steps.StopLoads():
                for load in self._loads:
                    load.stop()
            case steps.Snapshot():
                self._snapshot()
            case steps.Kill() | steps.PowerCut():
                self._crash(step)
            case steps.Recover():
                self._recover(step)
            case steps.Run():
                self._send_all(step, place)
            case steps.Partition() | steps.Flap() | steps.Heal() | steps.Promote():
                assert self._cluster, "check_steps refuses these steps without a cluster"
                self._on_cluster(step, self._cluster)
            case (
                steps.Pause()
                | steps.Lag()
                | steps.Slow()
                | steps.Stall()
                | steps.Fill()
                | steps.SlowLink()
                | steps.WrongClock()
            ):
                self._lasting.append(unfinished.enter_context(contextlib.ExitStack()))
                self._begin(step, self._lasting[-1])
            case steps.End():
                self._lasting.pop().close()
            case _:
                self._on_server(step, self.server(step.node))

    def _recover(self, step: steps.Recover) -> None:
        settings = dict(_flatten(step.settings))
        if self._cluster:
            is_named = step.node.startswith("node")
            named = self.server(step.node) if is_named else self._cluster.nodes[0]
            for member in (m for m in {*self._cluster.nodes, named} if not m.running):
                self._lab.controls[member.name].change_settings(settings)
            named.recover(step.tap)
        else:
            self._servers[0].recover(step.tap, settings=settings)
        self._confirm_repairs()

    def _confirm_repairs(self) -> None:
        """A torn page that did no harm must have been repaired, or it proves nothing."""
        while self._torn and not self._lab.findings:
            self._torn.pop().confirm_repair()

    def _send_all(self, step: steps.Run, place: str) -> None:
        def on_error(number: int, error: DatabaseError) -> None:
            if not step.ignore_errors:
                raise PullplugError(f"{place} failed: {error}, in statement {number}") from error

        sessions = self._sessions_of(self.server(step.node))
        for number, command in enumerate(step.statements, 1):
            sent = command.encode() if isinstance(command, str) else command
            sessions.send(step.session, Sending(sent, place, partial(on_error, number)))

    def _action(self, step: steps.Kill | steps.PowerCut) -> Callable[[], object] | None:
        """What runs while a crash point is waited for, made ready."""
        server = self.server(step.during_on or step.node)
        if step.action == "xa":
            return self._lab.xa_commit(server)
        if step.action == "rotate_key":
            return server.rotate_key
        if step.action == "change":
            return self._lab.schema_change(server, step.during[:-1], step.during[-1])
        return self._sender(server, step.during) if step.during else None

    def _snapshot(self) -> None:
        server = self._servers[0]
        server.restart() if server.running else self._run.nodes[server.name].disk.mark_durable()

    def _on_server(self, step: steps.ServerStep, server: Server) -> None:
        match step:
            case steps.Record():
                sessions = self._sessions_of(server)
                with sessions.waiters_withdrawn():
                    sessions.record()
            case steps.InterruptRecovery():
                server.interrupt_recovery(step.at.crash_point(), step.power_cut)
            case steps.Stop():
                server.stop()
            case steps.Restart():
                server.restart()
                self._confirm_repairs()
            case steps.BackUp():
                point = step.kill_at.crash_point() if step.kill_at else None
                self._backups.append(
                    server.back_up(dump=step.dump, options=step.options, kill_at=point)
                )
            case steps.Restore():
                server.restore(self._backups[-1], roll_forward=step.roll_forward, check=step.check)
            case steps.Upgrade() if self._cluster and not step.kill_at:
                self._cluster.upgrade()
            case steps.Upgrade():
                server.upgrade(step.kill_at.crash_point() if step.kill_at else None)
            case steps.RotateKey():
                server.rotate_key()
            case steps.StartWithoutKey():
                server.start_without_key()
            case steps.Sync():
                server.disk.sync()
            case steps.TearPage():
                self._torn.append(server.disk.tear_page(step.table))
            case steps.Fail():
                during = self._sender(server, step.during) if step.during else None
                server.disk.fail(step.at.crash_point(), step.error, during)
            case steps.LeaveFree():
                server.disk.leave_free(step.megabytes)
            case steps.FreeSpace():
                server.disk.free_space()
            case steps.Copy():
                server.disk.set_aside().copy_back(step.copier, step.room_mb)
            case _:
                assert_never(step)

    def _crash(self, step: steps.Kill | steps.PowerCut) -> None:
        name = "primary" if step.node == "all" else step.node
        victim = None if step.node == "all" and self._cluster else self.server(name)
        point, whole = step.at.crash_point() if step.at else None, None
        if step.action == "whole":
            sender = self.server(step.during_on) if step.during_on else victim or self.server()
            controls = self._lab.controls
            whole = WholeStatement(controls[(victim or sender).name], controls[sender.name], step)
        if whole and not point:
            whole.send()
        action = (whole.send_and_linger if whole else self._action(step)) if point else None
        if victim and isinstance(step, steps.PowerCut):
            victim.power_cut(point, action, step.lose, step.fs_model)
        elif victim:
            victim.kill(point, action)
        elif self._cluster and isinstance(step, steps.PowerCut):
            self._cluster.power_cut(lose=step.lose, fs_model=step.fs_model)
        elif self._cluster:
            self._cluster.kill()
        if whole:
            whole.describe(step.at)

    def _begin(self, step: steps.Lasting, until_end: contextlib.ExitStack) -> None:
        if isinstance(step, steps.SlowLink):
            return self._slow_link(step, until_end)
        server = self.server(step.node)
        match step:
            case steps.WrongClock():
                until_end.enter_context(server.wrong_clock(step.jump, step.drift))
            case steps.Pause():
                until_end.enter_context(server.paused())
            case steps.Lag():
                assert isinstance(server, Member), "check_steps refuses it without a cluster"
                until_end.enter_context(server.lagging())
            case steps.Slow():
                until_end.enter_context(server.disk.slow(step.disk))
            case steps.Fill():
                until_end.enter_context(server.disk.fill(self._sender(server, step.by), step.grows))
            case steps.Stall():
                senders = [self._sender(server, [command]) for command in step.meanwhile]
                stall = until_end.enter_context(server.disk.stall(step.role, step.calls))
                for send in senders:
                    stall.meanwhile(send)
                waits = {"warning": stall.wait_for_warning, "abort": stall.wait_for_abort}
                waits.get(step.until, stall.wait_for_held_call)()
            case _:
                assert_never(step)

    def _slow_link(self, step: steps.SlowLink, until_end: contextlib.ExitStack) -> None:
        cluster = self._cluster
        assert cluster, "check_steps refuses this step without a cluster"
        side = [] if step.node == "all" else [self._member(step.node, cluster)]
        options = given(step)
        if step.to:
            options["to"] = self._member(step.to, cluster)
        until_end.enter_context(cluster.slow_link(*side, **options))

    def _on_cluster(self, step: steps.ClusterStep, cluster: Cluster) -> None:
        match step:
            case steps.Partition():
                cluster.partition(self._member(step.node, cluster), one_way=step.one_way)
            case steps.Flap():
                node = self._member(step.node, cluster)
                cluster.flap(
                    node, down=step.down, up=step.up, times=step.times, one_way=step.one_way
                )
            case steps.Heal():
                cluster.heal()
            case steps.Promote():
                cluster.promote()
            case _:
                assert_never(step)

    def _member(self, name: str, cluster: Cluster) -> Member:
        server = self.server(name)
        return next(member for member in cluster.nodes if member is server)

    def _sessions_of(self, server: Server) -> Sessions:
        control = self._lab.controls[server.name]
        key = (server.name, len(control.node.boots))
        if key not in self._sessions:
            self._sessions[key] = Sessions(control)
        return self._sessions[key]

    def _sender(self, server: Server, commands: Sequence[Command]) -> Callable[[], None]:
        """Sends commands on a connection of their own, which is made now."""
        control = self._lab.controls[server.name]
        session = control.connect()
        self._senders += 1
        name = f"extra{self._senders}"

        def send() -> None:
            for command in commands:
                control.note_sent(name, command)
                server.stop() if is_shutdown(command) else run_statement(session, command, DATABASE)

        return send


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """TOML makes nested tables of MongoDB's dotted names."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value).lower() if isinstance(value, bool) else value


@contextlib.contextmanager
def _numbered(number: int, optional: bool) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        if error.disconnected:
            raise
        raise PullplugError(f"steps[{number}] failed: {error}") from error
    except Inconclusive as error:
        if optional and not isinstance(error, TimedOut):
            raise OptionalPointMissed(f"steps[{number}] is optional. {error}") from error
        raise
