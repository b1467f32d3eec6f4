"""Recovers one crash state after another in the same folder, and judges each."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pullplug.crashmodel.versions import Tree
from pullplug.engines.diagnosis import diagnoses
from pullplug.engines.identify import Target
from pullplug.engines.session import DatabaseError
from pullplug.engines.statements import text_of
from pullplug.errors import LeftBounds, OutOfTime, PullplugError, ServerFailed, Skipped
from pullplug.history.events import Audit, Ended, Event, Header, Injected, Reading, Unjudged
from pullplug.history.file import HistoryReader
from pullplug.history.recorder import Recorder
from pullplug.nodes import startup
from pullplug.nodes.node import Node
from pullplug.nodes.private_logs import remove_rows
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.model import Ending, Fault, FaultKind, Result, Verdict
from pullplug.run.conclusion import ending_of
from pullplug.run.stage_check import StageCheck
from pullplug.runtimes.sandbox import Sandbox, SandboxRequest
from pullplug.runtimes.state_folder import StateFolder
from pullplug.search.states.material import Material
from pullplug.search.states.record import DATA, Crash, Record, State, pack_calls
from pullplug.settings.options import RunOptions
from pullplug.text import shortened
from pullplug.verdicts.judge import Judge
from pullplug.workloads.tables import TABLE_KINDS

# Nothing is timed here, and other servers use the processor while this one is not asked.
_POLL_SECONDS = 0.03
_FULL_BYTES = 16 << 20


@dataclass
class Judged:
    state: State
    result: Result
    found: Snapshot | None = None
    """What the server held, if it could be read."""
    orphans: list[str] = field(default_factory=list)
    is_applied: bool = False
    """Whether all of the latest statement has taken effect."""
    evidence: dict[str, bytes] = field(default_factory=dict)
    """Unless it passed: its history, log and option file, by name."""
    doubt: str = ""
    """Why the oracle could not judge all of it."""

    def follow(
        self, check: StageCheck, logged: int | None, is_main: bool = True
    ) -> Iterator[Event]:
        """The check's events. Of several crashed nodes, the main one says what the state holds."""
        for event in check.events(logged):
            self.doubt = event.reason if isinstance(event, Unjudged) else self.doubt
            yield event
        if is_main:
            self.found, self.orphans, self.is_applied = check.found, check.orphans, check.is_applied


def evidence_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


class Recoverer:
    """Of a server by itself. It is for one thread at a time."""

    def __init__(self, target: Target, options: RunOptions) -> None:
        self._target, self._options = target, options
        self._runtime = options.new_runtime(target)
        self._folder = self._runtime.scratch() / "evidence"
        self._sandboxes: dict[int, tuple[Sandbox, StateFolder]] = {}
        self._serial = itertools.count()

    def close(self) -> None:
        self._runtime.close()

    @property
    def has_own_network(self) -> bool:
        return self._runtime.has_namespaces()

    def judge(self, material: Material, state: State) -> Judged:
        judged = Judged(state, self._blank(material))
        with self._nodes(material, state) as nodes:
            ending = None
            try:
                self._recover_and_read(nodes, material, judged)
            except OutOfTime:
                raise
            except ServerFailed:
                pass
            except (PullplugError, DatabaseError) as error:
                ending = ending_of(error, self._options.required)
            return self._conclude(nodes, material, judged, ending)

    @contextlib.contextmanager
    def recovered(self, material: Material, state: State) -> Iterator[Node]:
        """A server that has recovered this state. Raises ServerFailed if it does not."""
        with self._nodes(material, state) as (node,):
            _recover(node, tapped=False)
            yield node

    def record_recovery(self, material: Material, state: State, name: str) -> Path | Judged:
        """Store the calls of this state's recovery in the record's folder, or judge its failure."""
        stored = material.record.folder / name
        with self._nodes(material, state) as (node,):
            node.disk.tap.store_calls(stored)
            try:
                _recover(node, tapped=True)
            except ServerFailed:
                node.disk.tap.store_calls(None)
                return self._conclude(
                    [node], material, Judged(replace(state), self._blank(material)), None
                )
            node.disk.tap.store_calls(None)
            node.disk.require_all_watched()
        return pack_calls(stored)

    def build(self, material: Material, state: State) -> Path:
        """Returns the datadir, which lasts until the next state."""
        return self._write(*self._sandbox(material.record), state.tree(material.base), material)

    def _write(self, sandbox: Sandbox, folder: StateFolder, tree: Tree, material: Material) -> Path:
        folder.become(tree, DATA, material.blocks)
        for leftover in os.scandir(sandbox.local_root() / "tmp"):
            shutil.rmtree(leftover) if leftover.is_dir() else os.unlink(leftover)
        if shutil.disk_usage(sandbox.local_root()).free < _FULL_BYTES:
            raise PullplugError(f"{self._options.work_dir} is full. Choose another --work-dir.")
        return sandbox.local_root() / DATA

    def _header(self, record: Record) -> Header:
        options = replace(self._options, brought=(*self._options.brought, *record.brought))
        return options.header(self._target.engine)

    def _blank(self, material: Material) -> Result:
        scenario, dbms = f"sweep/{material.name}", self._target.dbms
        cluster = material.record.topology.describe() if material.record.topology else ""
        return Result(
            id=scenario, scenario=scenario, dbms=dbms, verdict=Verdict.ERROR, cluster=cluster
        )

    @contextlib.contextmanager
    def _recorder(self, record: Record, state: State, faults: list[Fault]) -> Iterator[Recorder]:
        """Its history ends in the state's crashes."""
        recorder = Recorder(self._folder, self._header(record))
        recorder.hides_rows = record.hides_rows
        with contextlib.closing(recorder.history) as history:
            history.continue_with(record.history_of(state), state.moment)
            for fault in faults:
                history.record(Injected(fault))
            yield recorder

    @contextlib.contextmanager
    def _nodes(self, material: Material, state: State) -> Iterator[list[Node]]:
        """The nodes that have crashed, on the state's files and not yet started."""
        record = material.record
        self.build(material, state)
        shutil.rmtree(self._folder, ignore_errors=True)
        faults = [self._fault(crash, state, record) for crash in state.crashes]
        with self._recorder(record, state, faults) as recorder:
            sandbox, engine = self._sandbox(record)[0], self._target.engine
            setup = engine.for_many_starts(record.setup)
            node = Node(record.node, engine, sandbox, setup, recorder, self._options.deadlines)
            try:
                yield [node]
            finally:
                if node.running:
                    node.kill()

    def _recover_and_read(self, nodes: list[Node], material: Material, judged: Judged) -> None:
        (node,), tables = nodes, material.tables
        try:
            node.is_only_read = True
            _recover(node, tapped=False)
            with node.admin() as admin:
                binlog = node.disk.read_binlog(admin)
                logged = sum(file.whole for file in binlog.changed.values()) if binlog else None
                contents = [TABLE_KINDS[table.kind].read(node, admin, table) for table in tables]
                check = StageCheck(node, admin, material.user_data(), judged.state.promise)
                for event in judged.follow(check, logged):
                    node.history.record(event)
        except DatabaseError as error:
            node.suspect_crash(error)
            raise
        node.check_logs()
        node.history.record(Audit(node.history.now(), [Reading(node.name, contents, binlog)]))

    def _conclude(
        self, nodes: list[Node], material: Material, judged: Judged, ending: Ending | None
    ) -> Judged:
        recorder = nodes[0].recorder
        events = HistoryReader(recorder.history.path).events
        judge = Judge(self._header(material.record), events, judged.result, self._options.known)
        if judged.doubt and material.record.is_foreign and not ending:
            ending = ending_of(Skipped(judged.doubt), self._options.required)
        try:
            for node in nodes:
                node.require_in_bounds()
        except LeftBounds as refusal:
            ending = ending_of(refusal, self._options.required)
        if judge.judge().findings:
            self._diagnose(nodes, material, judged.state)
        recorder.history.record(Ended(ending))
        judged.result = judge.judge()
        if judged.result.verdict != Verdict.PASS:
            for node in (node for node in nodes if node.running):
                node.kill()
            remove_rows(recorder, self._target.engine.logs)
            judged.evidence = evidence_in(self._folder)
        return judged

    def _diagnose(self, nodes: list[Node], material: Material, state: State) -> None:
        """The marks of known bugs are in the files as they were before the recovery."""
        for node in (node for node in nodes if node.boots):
            if node.running:
                node.kill()
            datadir = self._build_again(node, material, state)
            log = [line for boot in node.boots for line in boot.lines()]
            for event in diagnoses(node.name, node.engine.identity, datadir, log):
                node.history.record(event)

    def _build_again(self, node: Node, material: Material, state: State) -> Path:
        return self.build(material, state)

    def _fault(self, crash: Crash, state: State, record: Record) -> Fault:
        latest, where = state.promise.latest, ""
        if latest and not crash.during_recovery:
            side = "inside" if state.promise.interrupted else "after"
            where = f", {side} `{shortened(text_of(latest.command))}`"
        evidence = f"Built from the first {crash.number:,} recorded calls: a {crash}{where}."
        cut, kept = crash.kind == FaultKind.POWER_CUT, f"some {crash.unit >> 10} KiB writes"
        return Fault(
            crash.kind,
            True,
            evidence,
            record.node,
            state.moment,
            simulated=True,
            during_recovery=crash.during_recovery,
            tap_only="" if crash.seed is None else f"a disk that keeps {kept} and not others",
            fs_model=record.model if cut else "",
            undone_objects=tuple(sorted(self._target.engine.objects_of(crash.undone))),
        )

    def _sandbox(self, record: Record) -> tuple[Sandbox, StateFolder]:
        """A member of a replica set must have its old port, and so a network of its own."""
        port = record.port if record.setup.replica_set else 0
        if port not in self._sandboxes:
            for old, _ in self._sandboxes.values():
                shutil.rmtree(old.local_root())
            name, mappable = f"state{next(self._serial)}", self._target.engine.mappable
            request = SandboxRequest(name, mappable, writable=self._options.writable, port=port)
            sandbox = self._runtime.sandbox(request)
            self._sandboxes = {port: (sandbox, StateFolder(sandbox.local_root()))}
        return self._sandboxes[port]


def _recover(node: Node, tapped: bool) -> None:
    """Start the server, and wait until it has taken a write and ended its rollback."""
    node.start(tapped)
    booting = startup.Startup(node, startup.not_recovered, poll_seconds=_POLL_SECONDS)
    booting.until_writable()
    booting.wait(lambda: not node.engine.logs.rolling_back(node.boot.lines()), "its rollback ended")
