"""The statements of `after` must do on the recovered server what they do on a twin."""

import contextlib

from pullplug.cases.sql.script_server import ScriptServer
from pullplug.cases.sql.volatility import shows_statistics
from pullplug.engines.contents import ObjectKind
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.session import quote_name
from pullplug.errors import PullplugError
from pullplug.history.events import Omitted
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.harm import Change
from pullplug.results.model import Amount, LeftOut
from pullplug.run.stages import FIXED_SESSION

_UNSTEADY = "it also differs between two servers that never crashed"


def compare_with_twin(ours: ScriptServer, harmed: set[str]) -> None:
    """`harmed` has the objects that a listed bug has harmed, and that no statement uses."""
    data = ours.lab.run.data
    recovered = data.read(ours.node)
    # The recovered server runs between the two twins, so that a clock which moves on between it
    # and the first twin also differs between the twins.
    twin = _twin(ours, recovered, restart=False)
    try:
        expected = _run_after(twin, strict=True)
    except PullplugError as error:
        error.args = (f"{error}. That was on the twin, a server that never crashed.",)
        raise
    for statement in filter(shows_statistics, ours.script.after):
        expected.leave_out(f"result of line {statement.line}", "it shows statistics")
    expected.ignored |= harmed
    found = _run_after(ours, strict=False)
    if any(expected.differences(found)):
        second = _run_after(_twin(ours, recovered, restart=True), strict=False)
        _leave_out_unsteady(expected, second)
    amount = Amount(0, len(ours.script.after))
    differences = list(expected.differences(found))
    ours.node.history.record(Omitted(expected.left_out))
    ours.node.history.record(data.compared(ours.node, amount, differences, results=True, twin=True))


def _twin(ours: ScriptServer, recovered: Snapshot, restart: bool) -> ScriptServer:
    """A server that has run the same statements, and will give out the same next values.

    Counters may skip in a crash. That none has gone back was checked at the recovery.
    """
    twin = ours.twin()
    if restart:
        twin.server.restart()
    with twin.connect() as db:
        db.execute("SET lock_wait_timeout = 1")
        for label, item in ours.lab.run.data.read(twin.node).objects.items():
            wanted = recovered.objects.get(label, item).counter
            if item.kind == ObjectKind.TABLE and wanted and wanted != item.counter:
                table = f"{quote_name(item.database)}.{quote_name(item.name)}"
                with contextlib.suppress(DatabaseError):  # A prepared transaction may lock it.
                    db.execute(f"ALTER TABLE {table} AUTO_INCREMENT = {wanted}")
    return twin


def _run_after(on: ScriptServer, strict: bool) -> Snapshot:
    """The results of the statements, and what the server holds after them."""
    data = on.lab.run.data
    results = Snapshot(data.store)
    with on.connect() as db:
        db.allow_several_statements()
        db.execute(FIXED_SESSION)
        for statement in on.script.after:
            results.add_result(statement.line, on.results(db, statement, strict))
    reading = data.read_before_fault(on.node) if strict else data.read(on.node)
    reading.objects |= results.objects
    reading.rows |= results.rows
    return reading


def _leave_out_unsteady(expected: Snapshot, second: Snapshot) -> None:
    """Leave out what two twins disagree on, such as UUIDs, and what any restart changes."""
    for found in list(expected.differences(second)):
        label, columns = found.subject, None
        if found.change in (Change.ROWS, Change.RESULT):
            columns = expected.store.unlike_columns(expected.rows[label], second.rows[label])
        if columns:
            expected.ignored_columns[label] = columns
            numbers = ", ".join(str(number + 1) for number in sorted(columns))
            expected.left_out.append(
                LeftOut(f"column {numbers} of {label} after recovery", _UNSTEADY)
            )
        elif found.change != Change.COUNTER:
            expected.leave_out(label, _UNSTEADY)
