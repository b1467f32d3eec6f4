"""Runs a migration, or the rest of it, on a recovered crash state."""

import contextlib
from dataclasses import replace

from pullplug.engines.contents import StoredObject
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.classifier import session_state
from pullplug.errors import ServerFailed
from pullplug.nodes.node import Node
from pullplug.oracle.snapshot import Snapshot, stored_columns
from pullplug.oracle.stages import Promise
from pullplug.proxy.proxy import Proxy
from pullplug.results.harm import Change
from pullplug.run.stages import StatementSender
from pullplug.search.action import Action
from pullplug.search.states.material import Material
from pullplug.search.states.program import run_program
from pullplug.search.states.record import State
from pullplug.search.states.sweeper import Sweeper
from pullplug.text import shortened

WORKS = "works"
NO_START = "the server does not start, or cannot be read"


class Rerun:
    def __init__(self, sweeper: Sweeper, action: Action, material: Material) -> None:
        """Runs the migration once more with no crash, to learn what differs from run to run."""
        self._sweeper, self._action, self._material = sweeper, action, material
        record = material.record
        self._final = record.statements[-1].after.reading
        self.varying: list[str] = []
        """The objects that two uncrashed runs do not leave alike, in whole or in some columns."""
        untouched = State(frozenset(), (), Promise(record.start), -1, 0.0, 0.0, peers_moment=0.0)
        control = self._reached(untouched, 0)
        if self._final and isinstance(control, Snapshot):
            self._final = self._without_what_varies(self._final, control)

    def outcome(self, state: State, first: int) -> str:
        """What comes of sending the statements from this one on, as a person would."""
        reached = self._reached(state, first)
        if isinstance(reached, str):
            return reached
        if self._final and (wrong := [str(d.harm) for d in self._final.differences(reached)]):
            return f"gives no error, but compared with an uncrashed run, {'; '.join(wrong)}"
        return WORKS

    def _reached(self, state: State, first: int) -> Snapshot | str:
        """What the server holds in the end, or else why there was no end."""
        sweeper, material = self._sweeper, self._material
        try:
            with (
                sweeper.recoverer(sweeper.folder_for(material)) as recoverer,
                recoverer.recovered(material, state) as node,
            ):
                failure = self._run(node) if self._action.program else self._send(node, first)
                return failure or material.user_data().read(node)
        except ServerFailed:
            return f"is impossible, since {NO_START}"
        except DatabaseError as error:
            return f"fails: {shortened(str(error), 100)}"

    def _run(self, node: Node) -> str:
        with contextlib.closing(Proxy.of_node(node, self._action.database)) as proxy:
            log, reach = node.recorder.folder / "program.log", self._sweeper.options.reach
            ended = run_program(proxy, self._action.program, log, reach)
        return str(ended) if ended.status else ""

    def _send(self, node: Node, first: int) -> str:
        action, start = self._action, self._action.prepared + first
        with contextlib.ExitStack() as undo:
            sender = StatementSender(node, undo)
            earlier = [each for each in action.statements[:start] if isinstance(each, str)]
            for setting in session_state(earlier):
                sender.send(setting)
            for number, command in enumerate(action.statements[start:], start):
                node.deadlines.check()
                if error := sender.send(command):
                    return f"fails at {action.line(number)}: {shortened(str(error), 100)}"
        return ""

    def _without_what_varies(self, final: Snapshot, control: Snapshot) -> Snapshot:
        # A crash may spend AUTO_INCREMENT values, so a later row may rightly get another one.
        counted = {label: _counter_column(item) for label, item in final.objects.items()}
        steady = replace(final, ignored=set(final.ignored), ignored_columns={}, used_values={})
        for found in final.differences(control):
            label, columns = found.subject, None
            self.varying.append(label)
            if found.change == Change.ROWS:
                columns = final.store.unlike_columns(final.rows[label], control.rows[label])
            if columns:
                steady.ignored_columns[label] = columns | counted[label]
            else:
                steady.ignored.add(label)
        return steady


def _counter_column(item: StoredObject) -> set[int]:
    """The place of a table's AUTO_INCREMENT column among those that are compared, if it has one."""
    return {number for number, line in enumerate(stored_columns(item)) if "AUTO_INCREMENT" in line}
