"""Runs an action once under the tap, and keeps its file calls beside its history."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pullplug.api.lab import Lab
from pullplug.bugs.policy import MIGRATION
from pullplug.cases.default_settings import with_defaults
from pullplug.cases.plans.steps import Point
from pullplug.engines.identify import Target
from pullplug.engines.session import DatabaseError
from pullplug.engines.setup import Setting
from pullplug.engines.statements import text_of
from pullplug.errors import LeftBounds, PullplugError, ServerFailed
from pullplug.history.events import Complete, Crashed, Invoke
from pullplug.history.file import HistoryReader
from pullplug.nodes.node import Node
from pullplug.operations.replay import WITH_BINLOG, replay
from pullplug.oracle.parts import Commits, gaps, with_commits
from pullplug.oracle.stages import Stage
from pullplug.proxy.proxy import Proxy
from pullplug.run.scenario_run import ScenarioRun
from pullplug.run.stages import StageReader, StatementSender
from pullplug.search.action import Action
from pullplug.search.states.program import StatementWatch, run_program
from pullplug.search.states.record import DATA, Record, pack_calls
from pullplug.settings.options import RunOptions
from pullplug.text import kept_from, shortened
from pullplug.workloads.program_keeper import never_connected
from pullplug.workloads.workload import Ledger

LEAD_COMMITS = 30
_SWEPT_COMMITS = 2
_FOREIGN_STATEMENT_SECONDS = 20


class Stopped(PullplugError):
    """A statement lost its connection, or the reading after it failed."""

    def __init__(self, message: str, crash_log: list[str]) -> None:
        super().__init__(message)
        self.crash_log = crash_log


def record(target: Target, options: RunOptions, action: Action, folder: Path) -> Record:
    """The record's files go into `folder`, and the server is gone when this returns."""
    found, replayed = _record_and_replay(target, options, action, folder)
    if found.is_sql and found.start.logged is None and any(gaps(found.start, found.statements)):
        # With no binlog of its own, a second run that has one shows its commits.
        again = replace(
            options, settings=(*options.settings, *(Setting(None, *o) for o in WITH_BINLOG))
        )
        own = {k: v for k, v in action.settings.items() if "log_bin" not in k.replace("-", "_")}
        second, replayed = _record_and_replay(
            target, again, replace(action, settings=own), folder / "again"
        )
        replayed = replayed if len(second.statements) == len(found.statements) else None
    if replayed:
        found.start, found.statements = with_commits(found.start, found.statements, *replayed)
    return found


def _record_and_replay(
    target: Target, options: RunOptions, action: Action, folder: Path
) -> tuple[Record, tuple[list[int], Commits] | None]:
    with contextlib.closing(ScenarioRun(target, options, folder / "run")) as run:
        recording = _Recording(Lab(run), action, folder)
        found = recording.run()
        if found.start.logged is None or found.cut_short:
            return found, None
        return found, replay(run, recording.node, recording.reader, found.start, found.statements)


def _first_kill(node: Node) -> Point | None:
    """Between prepare and commit if it can be, so that recovery has most to do."""
    sql = "sql" in node.engine.capabilities
    syncs = sql and not node.engine.disabling_setting(node.setup, "binlog", "sync")
    return Point("sync", "binlog") if syncs else None


class _Recording:
    def __init__(self, lab: Lab, action: Action, folder: Path) -> None:
        lab.require("tap")
        self._lab, self._run, self._action, self._folder = lab, lab.run, action, folder
        adapted = lab.run.options.adapted(lab.run.target.engine)
        settings = with_defaults(lab, action.settings, action.defaults)
        self._server = lab.server(settings, standalone=bool(adapted and adapted.standalone))
        self.node = node = lab.run.nodes[self._server.name]
        port = node.sandbox.layout.port
        self._record = Record(folder, node.setup, port, lab.run.fs_model, lab.has("sql"), settings)
        self._record.origin = node.history.origin
        self._record.is_foreign = action.foreign
        self._record.brought = [MIGRATION] if action.is_migration else []
        if seed := lab.run.nodes.seeds.get(node.name):
            self._record.users_rows = seed.row_store
            self._record.hides_rows = not lab.run.options.show_rows
        self._record.notes, node.writes = lab.run.recorder.notes, []
        data = self._record.user_data(action.name, self._run.workload_tables)
        self.reader = StageReader(node, data, crash_safe_only=action.foreign)

    def run(self) -> Record:
        action, node, record = self._action, self.node, self._record
        if action.load in ("during", "killed"):
            record.start = self.reader.read({}, locked=False, in_transaction=False)
        load = self._lab.load(self._server, Ledger(clients=1)) if action.load else None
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
        return record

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
        node.make_durable()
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
        """Copy the datadir, and store all calls from that very moment, which is yielded."""
        node, process, stored = self.node, self.node.boot.process, self._folder / "calls"
        process.freeze(True)
        try:
            node.deadlines.until(process.is_frozen, f"{node.name} to freeze", interval=0.002)
            node.disk.tap.store_calls(stored)
            node.sandbox.save_data(self._folder / DATA)
        finally:
            process.freeze(False)
        yield node.history.now()
        node.disk.tap.store_calls(None)
        node.disk.require_all_watched()
        self._record.calls = pack_calls(stored)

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
