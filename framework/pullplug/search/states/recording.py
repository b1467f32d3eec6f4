"""Runs an action once under the tap, and keeps its file calls beside its history."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pullplug.api.lab import Lab
from pullplug.api.load import Load
from pullplug.api.server import Server
from pullplug.bugs.policy import MIGRATION
from pullplug.cases.default_settings import with_defaults
from pullplug.cases.plans.steps import Point
from pullplug.clusters.named import NAMED_TOPOLOGIES
from pullplug.engines.identify import Target
from pullplug.engines.session import DatabaseError
from pullplug.engines.setup import Setting
from pullplug.engines.statements import text_of
from pullplug.errors import LeftBounds, PullplugError, ServerFailed
from pullplug.history.events import Complete, Crashed, Invoke
from pullplug.history.file import HistoryReader
from pullplug.nodes.node import Node
from pullplug.operations.cluster_control import ClusterControl
from pullplug.operations.member_control import MemberControl
from pullplug.operations.new_cluster import new_cluster
from pullplug.operations.replay import WITH_BINLOG, replay
from pullplug.oracle.parts import Commits, gaps, with_commits
from pullplug.oracle.stages import Stage
from pullplug.proxy.proxy import Proxy
from pullplug.results.model import Finding, worst_first
from pullplug.run.scenario_run import ScenarioRun
from pullplug.run.stages import StageReader, StatementSender
from pullplug.search.action import Action
from pullplug.search.states.peer_stages import ClusterReader
from pullplug.search.states.program import StatementWatch, run_program
from pullplug.search.states.record import DATA, FINAL, Record, pack_calls
from pullplug.settings.options import RunOptions
from pullplug.text import kept_from, shortened
from pullplug.workloads.program_keeper import never_connected
from pullplug.workloads.workload import Ledger

LEAD_COMMITS = 30
_SWEPT_COMMITS = 2
_CALLS = "calls"
_FOREIGN_STATEMENT_SECONDS = 20


class Stopped(PullplugError):
    """A statement lost its connection, or the reading after it failed."""

    def __init__(self, message: str, crash_log: list[str]) -> None:
        super().__init__(message)
        self.crash_log = crash_log


class Diverged(PullplugError):
    """With no fault at all, the action has left the nodes of a cluster unlike each other."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(f"With no fault at all: {findings[0].message}")
        self.findings = findings


def record(target: Target, options: RunOptions, action: Action, folder: Path) -> Record:
    """The record's files go into `folder`, and the server is gone when this returns."""
    found, replayed, reader = _record_and_replay(target, options, action, folder)
    if found.is_sql and found.start.logged is None and any(gaps(found.start, found.statements)):
        # With no binlog of its own, a second run that has one shows its commits.
        again = replace(
            options,
            topology="",
            settings=(*options.settings, *(Setting(None, *o) for o in WITH_BINLOG)),
        )
        own = {k: v for k, v in action.settings.items() if "log_bin" not in k.replace("-", "_")}
        second, replayed, _ = _record_and_replay(
            target, again, replace(action, settings=own), folder / "again"
        )
        replayed = replayed if len(second.statements) == len(found.statements) else None
    if replayed:
        found.start, found.statements = with_commits(found.start, found.statements, *replayed)
    if isinstance(reader, ClusterReader):
        for peer in found.peers:
            reader.complete(peer, found)
    return found


def _record_and_replay(
    target: Target, options: RunOptions, action: Action, folder: Path
) -> tuple[Record, tuple[list[int], Commits] | None, StageReader]:
    with contextlib.closing(ScenarioRun(target, options, folder / "run")) as run:
        recording = _Recording(Lab(run), action, folder)
        found, reader = recording.run(), recording.reader
        if found.start.logged is None or found.cut_short:
            return found, None, reader
        return found, replay(run, recording.node, reader, found.start, found.statements), reader


def _first_kill(node: Node) -> Point | None:
    """Between prepare and commit if it can be, so that recovery has most to do."""
    sql = "sql" in node.engine.capabilities
    syncs = sql and not node.engine.disabling_setting(node.setup, "binlog", "sync")
    return Point("sync", "binlog") if syncs else None


class _Recording:
    def __init__(self, lab: Lab, action: Action, folder: Path) -> None:
        lab.require("tap")
        self._lab, self._run, self._action, self._folder = lab, lab.run, action, folder
        settings = with_defaults(lab, action.settings, action.defaults)
        self._cluster: ClusterControl | None = None
        self._server = self._start(settings)
        self.node = node = lab.run.nodes[self._server.name]
        port = node.sandbox.layout.port
        self._record = Record(folder, node.setup, port, lab.run.fs_model, lab.has("sql"), settings)
        self._record.node = node.name
        self._record.origin = node.history.origin
        self._record.is_foreign = action.foreign
        self._record.brought = [MIGRATION] if action.is_migration else []
        if seed := lab.run.nodes.seeds.get(node.name):
            self._record.users_rows = seed.row_store
            self._record.hides_rows = not lab.run.options.show_rows
        self._record.notes, node.writes = lab.run.recorder.notes, []
        data = self._record.user_data(action.name, self._run.workload_tables)
        self.reader = StageReader(node, data, crash_safe_only=action.foreign)
        self._records = {node: self._record}
        if self._cluster:
            self.reader = ClusterReader(self._cluster, node, data, action.foreign)
            self._record.topology = self._cluster.topology
            for peer in (each for each in self._cluster.group.nodes if each is not node):
                own = replace(self._record, folder=folder / peer.name, node=peer.name)
                own.setup, own.port = peer.setup, peer.sandbox.layout.port
                self._records[peer] = own
            self._record.peers = list(self._records.values())[1:]

    def _start(self, settings: Mapping[str, object]) -> Server:
        """The server that takes the action, alone or with its cluster."""
        lab, options = self._lab, self._run.options
        if not options.topology:
            adapted = options.adapted(self._run.target.engine)
            return lab.server(settings, standalone=bool(adapted and adapted.standalone))
        topology = NAMED_TOPOLOGIES[options.topology]
        lab.require(topology.capability)
        setup = self._run.setup_with(settings, clustered=True)
        self._cluster = new_cluster(self._run, topology, setup, tapped=True, timed=False)
        return Server(MemberControl(self._run, self._cluster.primary(), self._cluster))

    def run(self) -> Record:
        action, node, record = self._action, self.node, self._record
        if action.load in ("during", "killed"):
            record.start = self.reader.read({}, locked=False, in_transaction=False)
        load = self._start_load() if action.load else None
        if load:
            load.wait_for(LEAD_COMMITS)
        if action.load == "killed":
            record.first_kill = _first_kill(node)
            self._server.kill(record.first_kill.crash_point() if record.first_kill else None)
            self._run.loads.pause([node])
            node.sandbox.save_data(self._folder / DATA)
            record.end = node.history.now()
        elif load and action.load == "during":
            with self._storing() as began:
                load.wait_for(_SWEPT_COMMITS + 2)
                load.stop()
                if self._cluster:
                    self._cluster.convergence.wait_without_writing(node)
            record.end = _end_of_commits(node, began)
        elif action.program:
            self._run_program()
        else:
            self._run.loads.stop()
            self._send_all()
        if action.load in ("during", "killed"):
            # The workload's own check compares its commits with the binlog.
            record.start = Stage(record.start.reading, None)
        node.require_in_bounds()
        events = HistoryReader(node.history.path).events()
        record.events = [e for e in events if not (record.crash_log and isinstance(e, Crashed))]
        if self._cluster and not record.crash_log:
            self._finish_cluster(self._cluster)
        return record

    def _start_load(self) -> Load:
        if self._cluster:
            return Load(self._cluster.load(Ledger(clients=1, pause_seconds=0), only=self.node))
        return self._lab.load(self._server, Ledger(clients=1))

    def _finish_cluster(self, cluster: ClusterControl) -> None:
        """Copy each node as the others leave it, and require that they agree with no fault."""
        cluster.make_durable()
        with self._frozen():
            for node, own in self._records.items():
                node.sandbox.save_data(own.folder / FINAL / DATA)
        self._record.finished = self.node.history.now()
        for node in self._records:
            self._run.data.skip_audits(node)
        try:
            cluster.audit()
        except ServerFailed:
            raise Diverged(worst_first(self._lab.findings)) from None

    def _run_program(self) -> None:
        action, node, record = self._action, self.node, self._record
        with contextlib.closing(Proxy.of_node(node, action.database)) as proxy:
            record.start = self.reader.read({}, locked=False, in_transaction=False)
            watch = StatementWatch(node, self.reader, record.start)
            proxy.wrap_conversation = watch.watching
            with self._storing():
                log, reach = self._folder / "program.log", self._run.options.reach
                ended = run_program(proxy, action.program, log, reach)
                record.statements, record.end = watch.statements, node.history.now()
        node.require_in_bounds()
        record.refused_connections = ended.refused
        if not proxy.traffic.connections:
            raise never_connected(action.name, ended.refused, f"It {ended.how}")
        if ended.status:
            raise PullplugError(f"With no fault at all, {action.name} {ended}")
        if not record.statements:
            raise PullplugError(
                f"{action.name} changed nothing through the address that it was given. It must "
                f"have a migration left to apply. {kept_from(ended.refused)}".strip()
            )

    def _send_all(self) -> None:
        action, node, record = self._action, self.node, self._record
        limit = {"seconds": _FOREIGN_STATEMENT_SECONDS} if action.foreign else {}
        sender = StatementSender(node, self._run.undo, **limit)
        for number, command in enumerate(action.statements[: action.prepared]):
            with self._naming(number):
                self._allow(number, str(sender.send(command) or ""))
        record.prepared = action.statements[: action.prepared]
        (self._cluster or node).make_durable()
        for command in action.swept:
            node.note_command(command)
        with node.admin() as admin:
            node.record_durability(admin.durability(node.name))
        stage = record.start = sender.stage(self.reader)
        with self._storing():
            for number, command in enumerate(action.swept, action.prepared):
                try:
                    with self._naming(number):
                        sent = sender.send_and_read(command, stage, self.reader)
                except Stopped as error:
                    if not (action.foreign and record.statements):
                        raise
                    record.cut_short, record.crash_log = str(error), error.crash_log
                    break
                self._allow(number, sent.error)
                record.statements.append(sent)
                stage, record.end = sent.after, node.history.now()

    @contextlib.contextmanager
    def _storing(self) -> Iterator[float]:
        """Copy each datadir, and store all calls from that very moment, which is yielded."""
        with self._frozen():
            for node, own in self._records.items():
                own.folder.mkdir(exist_ok=True)
                node.disk.tap.store_calls(own.folder / _CALLS)
                node.sandbox.save_data(own.folder / DATA)
        yield self.node.history.now()
        for node in self._records:
            node.disk.tap.store_calls(None)
        for node, own in self._records.items():
            node.disk.require_all_watched()
            own.calls = pack_calls(own.folder / _CALLS)

    @contextlib.contextmanager
    def _frozen(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for node in self._records:
                undo.callback(node.boot.process.freeze, False)
                node.boot.process.freeze(True)
            for node in self._records:
                is_frozen = node.boot.process.is_frozen
                node.deadlines.until(is_frozen, f"{node.name} to freeze", interval=0.002)
            yield

    @contextlib.contextmanager
    def _naming(self, number: int) -> Iterator[None]:
        self.node.deadlines.check()
        try:
            try:
                yield
            finally:
                self.node.require_in_bounds()
        except LeftBounds as error:
            raise LeftBounds(self._about(number, f"leads outside. {error}")) from None
        except DatabaseError as error:
            with contextlib.suppress(ServerFailed):
                self.node.suspect_crash(error)
            crashed = self.node.engine.logs.crash_lines(self.node.boot.lines())
            said = (
                f"crashed the server with no fault: {crashed[0]}" if crashed else f"failed: {error}"
            )
            raise Stopped(self._about(number, said), crashed) from None

    def _allow(self, number: int, error: str) -> None:
        self._record.refused += [number] if error else []
        if error and not (self._action.foreign or self._action.may_fail):
            raise PullplugError(self._about(number, f"failed: {error}"))

    def _about(self, number: int, problem: str) -> str:
        statement = shortened(text_of(self._action.statements[number]))
        return f"{self._action.place(number)}: `{statement}` {problem}"


def _end_of_commits(node: Node, began: float) -> float:
    """When the last of the swept commits, which were all sent after `began`, was answered."""
    events = list(HistoryReader(node.history.path).events())
    sent = [event.op for event in events if isinstance(event, Invoke) and event.t > began]
    last = sent[:_SWEPT_COMMITS][-1]
    return next(event.t for event in events if isinstance(event, Complete) and event.op == last)
