"""The SELECTs that end an SQL file must give the same results after the crash as before it."""

import time

from pullplug.cases.sql.script_server import ScriptServer
from pullplug.cases.sql.statements import Statement
from pullplug.cases.sql.volatility import volatile_error
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.model import Amount


class ClosingSelects:
    def __init__(self, ours: ScriptServer) -> None:
        self._ours, self._data = ours, ours.lab.run.data
        self._clock = int(time.time()) + 1
        self._before = Snapshot(self._data.store)

    def record(self) -> None:
        """A view or a function can hide what makes a SELECT volatile, so each is run twice."""
        self._before = self._run(self._ours)
        for found in self._before.differences(self._run(self._ours)):
            self._refuse(found.subject, "two runs of it differed before any crash")

    def compare(self, skipped: list[Statement]) -> None:
        ours = self._ours
        labelled = zip(self._before.objects, ours.script.selects, strict=True)
        self._before.ignored |= {label for label, select in labelled if select in skipped}
        if differences := list(self._before.differences(self._run(ours, strict=False))):
            self._refuse_what_any_restart_changes({found.subject for found in differences})
        amount = Amount(0, len(self._before.objects))
        ours.node.history.record(self._data.compared(ours.node, amount, differences, results=True))

    def _refuse_what_any_restart_changes(self, changed: set[str]) -> None:
        """Try a clean restart on a twin. What changes there while the data stays is volatile."""
        twin = self._ours.twin()
        data, results = self._data.read_before_fault(twin.node), self._run(twin)
        twin.server.restart()
        if not any(data.differences(self._data.read(twin.node))):
            for found in results.differences(self._run(twin, strict=False)):
                if found.subject in changed:
                    self._refuse(found.subject, "a clean restart changes it too, and not the data")

    def _run(self, on: ScriptServer, strict: bool = True) -> Snapshot:
        reading = Snapshot(self._data.store)
        if on.script.selects:
            with on.connect() as db:
                db.execute(f"SET timestamp = {self._clock}")
                db.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                for select in on.script.selects:
                    reading.add_result(select.line, on.results(db, select, strict))
        return reading

    def _refuse(self, label: str, why: str) -> None:
        script = self._ours.script
        select = dict(zip(self._before.objects, script.selects, strict=True))[label]
        raise volatile_error(script, select, why)
