"""Recovers the crash states of a cluster. Nodes that a state leaves up serve the next one too."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from random import Random

from msgspec import structs

from pullplug.clusters.convergence import Convergence
from pullplug.clusters.group import Group, Succession, Topology
from pullplug.clusters.monitor import Monitor
from pullplug.crashmodel.image import Image
from pullplug.crashmodel.versions import Tree
from pullplug.engines.engine import Admin
from pullplug.engines.identify import Target
from pullplug.engines.session import DatabaseError
from pullplug.history.events import Event
from pullplug.history.file import HISTORY, HistoryReader
from pullplug.nodes.node import Node
from pullplug.oracle.stages import Promise
from pullplug.results.model import Fault, Verdict
from pullplug.run.auditor import Auditor
from pullplug.run.stage_check import StageCheck, logged_count
from pullplug.run.user_data import UserData
from pullplug.runtimes.sandbox import Sandbox, SandboxRequest
from pullplug.runtimes.state_folder import StateFolder
from pullplug.search.states.material import Material
from pullplug.search.states.record import DATA, Record, State, packed_calls
from pullplug.search.states.recoverer import Judged, Recoverer
from pullplug.settings.options import RunOptions
from pullplug.verdicts.judge import Judge
from pullplug.workloads.load_set import LoadSet

# Each check adds to the survivors' logs, which every later victim must catch up with.
_MOST_USES = 30


@dataclass
class _Place:
    """Where one node of the recorded cluster runs."""

    material: Material
    sandbox: Sandbox
    folder: StateFolder
    node: Node | None = None
    tree: Tree | None = None
    """What it last started from."""


class ClusterRecoverer(Recoverer):
    def __init__(self, target: Target, options: RunOptions) -> None:
        super().__init__(target, options)
        self._places: dict[str, _Place] = {}
        self._survivors: object = None
        """Tells which nodes are up from the last state, and what they hold."""
        self._uses = 0

    def judge(self, material: Material, state: State) -> Judged:
        judged = super().judge(material, state)
        verdict = judged.result.verdict
        # A log that has had rows removed from it can no longer be followed.
        if verdict.red or (verdict != Verdict.PASS and material.record.hides_rows):
            self._end_all()
        return judged

    @contextlib.contextmanager
    def recovered(self, material: Material, state: State) -> Iterator[Node]:
        """The node that takes writes, once the cluster is whole."""
        self._end_all()  # Survivors may have been started only to be read.
        try:
            with (
                self._nodes(material, state) as crashed,
                self._rejoined(material, crashed) as whole,
            ):
                whole.wait()
                yield next(n for n in whole.group.nodes if whole.monitor.view(n).writable)
        finally:
            self._end_all()

    @contextlib.contextmanager
    def _nodes(self, material: Material, state: State) -> Iterator[list[Node]]:
        self._prepare_places(material)
        record, victim = material.record, material.nodes[state.victim]
        survivors = (state.victim, state.peers_moment)
        self._uses += 1
        if survivors != self._survivors or state.is_of_all_nodes or self._uses > _MOST_USES:
            self._end_all()
        faults = self._build_all(material, state)
        if state.peers_moment is None:
            state = replace(state, acknowledged_until=record.finished, sent_until=record.finished)
        (self._folder / HISTORY).unlink(missing_ok=True)
        with self._recorder(record, state, faults) as recorder:
            for name, place in self._places.items():
                if place.node:
                    place.node.move_to(recorder)
                    continue
                engine, setup = self._target.engine, place.material.record.setup
                place.node = Node(
                    name, engine, place.sandbox, setup, recorder, self._options.deadlines
                )
                place.node.starts_from_a_crash = any(fault.node == name for fault in faults)
            crashed = [self._node(fault.node) for fault in faults]
            self._survivors = None
            try:
                yield crashed
                # A replica has meanwhile applied what its source came back with.
                is_leader = (
                    victim is material
                    and _topology(material).succession == Succession.SOURCE_RETURNS
                )
                self._survivors = None if is_leader or len(crashed) != 1 else survivors
                if self._survivors and crashed[0].running:
                    with contextlib.suppress(DatabaseError), crashed[0].admin() as admin:
                        _topology(material).leave(admin)
            finally:
                for node in crashed:
                    self._end(self._places[node.name])

    def _recover_and_read(self, nodes: list[Node], material: Material, judged: Judged) -> None:
        recorder, data = nodes[0].recorder, material.user_data()
        events = HistoryReader(recorder.history.path).events
        judge = Judge(self._header(material.record), events, judged.result, self._options.known)
        auditor = Auditor(judge, LoadSet(recorder, Random(0), ()), data)
        for name in self._places:
            self._node(name).is_only_read = True
        try:
            with self._rejoined(material, nodes) as cluster:
                for node in cluster.group.nodes:
                    data.skip_audits(node)
                for node in nodes:
                    check = partial(self._check, node, cluster, data, judged, node is nodes[0])
                    auditor.add_hook(node, check, even_if_stopped=True)
                auditor.audit_cluster(cluster)
        except DatabaseError as error:
            for node in nodes:
                node.suspect_crash(error)
            raise

    def _check(
        self,
        node: Node,
        cluster: Convergence,
        data: UserData,
        judged: Judged,
        is_main: bool,
        admin: Admin,
    ) -> Iterator[Event]:
        record, state = self._places[node.name].material.record, judged.state
        if is_main and state.peers_moment is not None:
            promise = state.promise
        else:
            has_gone_on = state.peers_moment is None and not cluster.monitor.view(node).stopped
            promise = _of_a_follower(record, state.statement, has_gone_on)
        node.deadlines.until(
            lambda: not node.engine.logs.rolling_back(node.boot.lines()), "its rollback to end"
        )
        logged = None if cluster.topology.binlog_gap(node, admin) else logged_count(admin)
        yield from judged.follow(StageCheck(node, admin, data, promise), logged, is_main)

    @contextlib.contextmanager
    def _rejoined(self, material: Material, crashed: list[Node]) -> Iterator[Convergence]:
        """Start the survivors unless they are up, and then the crashed nodes, as operators do."""
        topology, scratch = _topology(material), self._runtime.scratch()
        group = Group([self._node(name) for name in self._places], False, scratch, formed=True)
        down = [node for node in group.nodes if node not in crashed and not node.running]
        if down and topology.succession != Succession.SOURCE_RETURNS:
            topology.restart(Group(down, False, scratch, formed=True), down)
        started = [node for node in group.nodes if not node.running]
        topology.restart(group, started)
        for node in started:
            topology.resume(node, has_restarted=True)
        monitor = Monitor(topology, group.nodes)
        try:
            yield Convergence(topology, group, monitor)
        finally:
            monitor.abandon()
            monitor.join()

    def _build_all(self, material: Material, state: State) -> list[Fault]:
        """Write the files of each node that is down. The victim's fault comes first."""
        victim = material.nodes[state.victim]
        faults = [self._fault(crash, state, victim.record) for crash in state.crashes]
        for place in (place for place in self._places.values() if place.node is None):
            own = place.material
            if own is victim:
                place.tree = state.tree(own.base)
                if state.peers_moment is None:  # The same survivors take it back many times.
                    place.tree.pop(f"{DATA}/{_topology(own).identity_file}", None)
            elif state.peers_moment is None:
                place.tree = own.final
            else:
                image = _image_at(state.peers_moment, own)
                cut = image.disk.cut() if state.is_of_all_nodes else None
                place.tree = image.tree(cut)
                if cut:
                    theirs = structs.replace(
                        state.crashes[0], undone=tuple(image.undone_names(cut))
                    )
                    faults.append(self._fault(theirs, state, own.record))
            for old in self._folder.glob(f"{own.record.node}-*"):
                old.unlink()
            self._write(place.sandbox, place.folder, place.tree, own)
        return faults

    def _build_again(self, node: Node, material: Material, state: State) -> Path:
        place = self._places[node.name]
        assert place.tree is not None
        return self._write(place.sandbox, place.folder, place.tree, place.material)

    def _prepare_places(self, material: Material) -> None:
        """The nodes' files name their addresses and ports, which a new network gives out again."""
        if any(place.material is material for place in self._places.values()):
            return
        self._end_all()
        self._runtime.close()
        self._runtime, self._places = self._options.new_runtime(self._target), {}
        self._folder = self._runtime.scratch() / "evidence"
        for own in sorted(material.nodes, key=lambda each: each.record.node):
            name, mappable = own.record.node, self._target.engine.mappable
            writable, port = self._options.writable, own.record.port
            request = SandboxRequest(name, mappable, networked=True, writable=writable, port=port)
            sandbox = self._runtime.sandbox(request)
            self._places[name] = _Place(own, sandbox, StateFolder(sandbox.local_root()))

    def _node(self, name: str) -> Node:
        node = self._places[name].node
        assert node
        return node

    def _end_all(self) -> None:
        self._survivors, self._uses = None, 0
        for place in self._places.values():
            self._end(place)

    def _end(self, place: _Place) -> None:
        node, place.node = place.node, None
        if node and node.running:
            node.kill()


def _topology(material: Material) -> Topology:
    assert material.record.topology
    return material.record.topology


def _image_at(moment: float, material: Material) -> Image:
    record, image = material.record, Image(material.base, material.record.model, material.blocks)
    assert record.calls
    with packed_calls(record.calls) as calls:
        for call in takewhile(lambda call: call.at - record.origin <= moment, calls):
            image.apply(call)
    return image


def _of_a_follower(record: Record, statement: int, has_gone_on: bool) -> Promise:
    """It may hold what came before its statement, or what its peers have. The audit says which."""
    stages = [record.start, *(each.after for each in record.statements)]
    if statement < 0:
        return Promise(stages[-1 if has_gone_on else 0])
    sent = record.statements[statement]
    if has_gone_on and sent.after is not stages[-1]:
        sent = replace(sent, after=stages[-1], parts=())
    return Promise(stages[statement], sent, interrupted=True)
