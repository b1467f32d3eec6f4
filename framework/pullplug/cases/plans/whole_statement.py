"""A crash in the last of a plan's statements, which must then be whole or absent."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

from pullplug.cases.plans.steps import Kill, Point, PowerCut
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.engines.setup import Option
from pullplug.engines.statements import for_a_ticket
from pullplug.history.events import Event
from pullplug.nodes.node import Node
from pullplug.operations.member_control import MemberControl
from pullplug.operations.new_server import new_server, setup_of_a_twin
from pullplug.operations.replay import WITH_BINLOG, replay
from pullplug.operations.server_control import ServerControl
from pullplug.oracle.parts import gaps, with_commits
from pullplug.oracle.stages import Promise, Sent, Stage
from pullplug.run.scenario_run import ScenarioRun
from pullplug.run.stage_check import StageCheck, logged_count
from pullplug.run.stages import StageReader, StatementSender
from pullplug.runtimes.scratch import empty_folder

# A point among the calls that the server makes by itself may come some time after the answer.
_BACKGROUND_SECONDS = 3
_VOLATILE = "the statements give it other contents each time that they run"


class WholeStatement:
    """Twin servers show what the last statement does, since its own answer may never come."""

    def __init__(self, victim: ServerControl, sender: ServerControl, step: Kill | PowerCut) -> None:
        """In a cluster, the statements may go to another node than the one that is crashed."""
        self._run, self._node = run, node = victim.run, victim.node
        self._cluster = victim.cluster if isinstance(victim, MemberControl) else None
        self._statements, self._synced = step.during, step.synced
        self._crash_safe_only, self._is_applier = step.crash_safe_only, sender is not victim
        self._twins_setup = setup_of_a_twin(sender.node)
        (twin_before, twin), (_, other_twin) = self._on_twin(), self._on_twin()
        self._sender, reader, self._before = self._prepare(sender.node, run.undo)
        if self._cluster and self._is_applier:
            self._cluster.convergence.wait_without_writing(sender.node)
            self._before = reader.of_another(node).read({}, locked=False, in_transaction=False)
        self._before = replace(self._before, reading=self._before.reading or twin_before.reading)
        self._sender.look_ahead(step.during[-1])
        self._expected = _expected(self._before, twin_before, twin, other_twin.after)
        self._answered: bool | None = None
        self._boots_read = 0
        run.data.skip_audits(node)
        run.auditor.add_hook(node, self._read, even_if_stopped=True)

    def describe(self, point: Point | None) -> None:
        """Put the statements into the history, once the crash has come."""
        where = point.by_file() if point else None
        for event in for_a_ticket(self._statements, self._synced, not self._answered, where):
            self._node.history.record(event)

    def send(self) -> None:
        self._answered = False
        with contextlib.suppress(DatabaseError):
            self._sender.send_now(self._statements[-1])
            self._answered = True

    def send_and_linger(self) -> None:
        self.send()
        end = time.monotonic() + self._node.deadlines.seconds(_BACKGROUND_SECONDS)
        self._node.deadlines.until(lambda: not self._node.running or time.monotonic() > end, "it")

    def _read(self, admin: Admin) -> Iterator[Event]:
        # A later audit of the same boot would repeat each finding, without the fault's causes.
        if self._answered is None or self._boots_read == len(self._node.boots):
            return
        self._boots_read = len(self._node.boots)
        has_gap = self._cluster and self._cluster.topology.binlog_gap(self._node, admin)
        logged = None if has_gap else logged_count(admin)
        # An applier has promised nothing. That it ends up like its peers is checked with them.
        is_promised = self._answered and not self._is_applier
        stage = self._expected.after if is_promised else self._before
        promise = Promise(stage, self._expected, interrupted=not is_promised)
        yield from StageCheck(self._node, admin, self._run.data, promise).events(logged)

    def _on_twin(self, more: tuple[Option, ...] = ()) -> tuple[Stage, Sent]:
        run = self._run
        setup = replace(self._twins_setup, options=(*self._twins_setup.options, *more))
        with contextlib.ExitStack() as undo:
            folder = undo.enter_context(empty_folder())
            own = undo.enter_context(
                contextlib.closing(ScenarioRun(run.target, run.options, folder))
            )
            twin = new_server(own, setup, standalone=not setup.replica_set, tap=False).node
            sender, reader, before = self._prepare(twin, undo)
            sent = [sender.send_and_read(self._statements[-1], before, reader)]
            if "sql" not in twin.engine.capabilities or not any(gaps(before, sent)):
                return before, sent[0]
            if before.logged is not None:
                before, sent = with_commits(before, sent, *replay(own, twin, reader, before, sent))
                return before, sent[0]
        return (before, sent[0]) if more else self._on_twin(WITH_BINLOG)

    def _prepare(
        self, node: Node, undo: contextlib.ExitStack
    ) -> tuple[StatementSender, StageReader, Stage]:
        """Send all the statements but the last. Their errors are part of what they do."""
        sender = StatementSender(node, undo)
        for number, command in enumerate(self._statements):
            if number == self._synced:
                self._make_durable(node)
            if number < len(self._statements) - 1:
                sender.send(command)
        reader = StageReader(node, self._run.data, self._crash_safe_only)
        return sender, reader, sender.stage(reader)

    def _make_durable(self, node: Node) -> None:
        cluster = self._cluster if self._cluster and node in self._cluster.group.nodes else None
        (cluster or node).make_durable()
        for each in cluster.group.nodes if cluster else [node]:
            each.disk.mark_durable()


def _expected(before: Stage, twin_before: Stage, twin: Sent, other_after: Stage) -> Sent:
    """The twin's result, without what differs from run to run, and with this node's binlog."""
    after = twin.after
    for one, other in ((before, twin_before), (after, other_after)):
        if one.reading and other.reading and after.reading:
            for label in {found.subject for found in one.reading.differences(other.reading)}:
                after.reading.leave_out(label, _VOLATILE)
    if before.logged is None or after.logged is None or twin_before.logged is None:
        return twin
    offset = before.logged - twin_before.logged

    def shifted(sent: Sent) -> Sent:
        stage = replace(sent.after, logged=(sent.after.logged or 0) + offset)
        return replace(sent, after=stage, parts=tuple(map(shifted, sent.parts)))

    return shifted(twin)
