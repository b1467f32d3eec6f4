"""Runs a NAME.crash.sql file."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

from pullplug.api.lab import Lab
from pullplug.cases.sql.closing_selects import ClosingSelects
from pullplug.cases.sql.parameters import Keys, Template, existing_keys
from pullplug.cases.sql.script import Script
from pullplug.cases.sql.script_server import ScriptServer
from pullplug.cases.sql.statements import Statement
from pullplug.cases.sql.twin import compare_with_twin
from pullplug.cases.sql.volatility import refuse_volatile_statements
from pullplug.engines.contents import ObjectKind
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.session import CONSTRAINT_ERRORS, SqlSession, quote_name
from pullplug.engines.sql.words import names_in, written_tables
from pullplug.errors import Inconclusive, PullplugError
from pullplug.history.events import Omitted
from pullplug.operations.recovery_time import RecoveryTimer
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.model import Finding, Kind
from pullplug.workloads.client import Client
from pullplug.workloads.client_pool import ClientPool
from pullplug.workloads.route import Route
from pullplug.workloads.workload import Workload

_COMMITS = 200
_COMMITS_AFTER_READING = 20
_WRITTEN = "the file's transactions write to it"


@dataclass(frozen=True, kw_only=True)
class Receipts(Workload):
    """Runs the user's transactions. Each also inserts a receipt, which the usual checks follow."""

    transactions: Sequence[Sequence[Template]]

    def step(self, client: Client) -> None:
        chosen = client.random.choice(self.transactions)
        client.transact({}, statements=[template.fill(client.random) for template in chosen])


def run_script(lab: Lab, script: Script) -> None:
    refuse_volatile_statements(script)
    if script.power_cut:
        lab.require("tap")
        lab.run.prefer_fs_model(script.fs_model)
    ours = ScriptServer(lab, script)
    selects = ClosingSelects(ours)
    with ours.sessions.waiters_withdrawn():
        recorded = ours.sessions.record()
        selects.record()
    lab.run.recorder.history.record(Omitted(ours.left_out))
    if not (recorded.amount().objects or script.selects or script.after or script.transactions):
        raise Inconclusive(f"{script.path.name} leaves no table or other object, and no SELECT.")
    clients = _start_transactions(ours, recorded) if script.transactions else None

    if clients and script.recovery_time:
        load = f"the transactions of {script.path.name}"
        RecoveryTimer(lab.controls[ours.node.name], load, lambda _: clients.wait_for(20)).run()
        clients.stop()
    else:
        ours.server.power_cut() if script.power_cut else ours.server.kill()
        if clients:
            clients.stop()
        ours.server.recover()
    harmed = [finding for finding in lab.findings if finding.kind != Kind.SLOW_RECOVERY]
    if any(finding.is_red for finding in harmed) or not ours.node.running:
        return ours.leave_out_statements([*script.selects, *script.after], harmed[0].kind)
    # A statement about what a listed bug has harmed would only show that harm again.
    tainted = partial(_reaches, _names_that_reach(harmed, recorded))
    skipped = list(filter(tainted, script.selects))
    selects.compare(skipped)
    if any(map(tainted, script.after)):
        skipped += script.after
    elif script.after:
        compare_with_twin(ours, {harm.subject for finding in harmed for harm in finding.harms})
    if skipped:
        ours.leave_out_statements(skipped, harmed[0].kind)


def _names_that_reach(harmed: list[Finding], recorded: Snapshot) -> set[str]:
    """Those of the harmed objects, and of the views, routines and tables that refer to one."""
    names = {name.rpartition(".")[2] for finding in harmed for name in finding.objects}
    while more := {
        item.name
        for item in recorded.objects.values()
        if item.name not in names and names & names_in(item.definition)
    }:
        names |= more
    return names


def _reaches(names: set[str], statement: Statement) -> bool:
    return bool(names & names_in(statement.text.decode(errors="replace")))


def _start_transactions(ours: ScriptServer, recorded: Snapshot) -> ClientPool:
    """Start the workload, and take the rows that it changes out of the record."""
    script, run, node = ours.script, ours.lab.run, ours.node
    with ours.connect() as db:
        keys = cache(partial(existing_keys, db, run.random))
        templates = [_try_out(ours, db, statements, keys) for statements in script.transactions]
    use = [Template(f"USE {quote_name(ours.database)}".encode())] if ours.database else []
    workload = Receipts(clients=script.clients, transactions=[use + each for each in templates])
    clients = run.loads.start(workload, Route.to(node), node, node.make_durable)
    clients.wait_for(script.commits or _COMMITS, errors=0)

    # A reading shows what cascades and views reach. The texts show what is written only rarely,
    # or has come back to what it was.
    changed = {found.subject for found in recorded.differences(run.data.read(node))}
    programs = (ObjectKind.TRIGGER, ObjectKind.PROCEDURE, ObjectKind.FUNCTION)
    sources = [each.text.decode(errors="replace") for each in chain(*script.transactions)]
    sources += [item.definition for item in recorded.objects.values() if item.kind in programs]
    named = {name for source in sources for name in written_tables(source)}
    for label, item in recorded.objects.items():
        if label in changed or item.name.lower() in named:
            recorded.leave_out_rows(label, _WRITTEN)
    clients.wait_for(_COMMITS_AFTER_READING, errors=0)
    return clients


def _try_out(
    ours: ScriptServer, db: SqlSession, statements: list[Statement], keys: Keys
) -> list[Template]:
    """Run a transaction once and roll it back, so that a mistake is an error with its line."""
    templates: list[Template] = []
    db.execute("BEGIN")
    for statement in statements:
        try:
            templates.append(Template(statement.text, keys))
        except PullplugError as error:
            raise ours.script.error(statement.line, error) from None
        try:
            deque(db.stream(templates[-1].fill(ours.lab.random)), maxlen=0)
        except DatabaseError as error:
            by_chance = any(each.has_parameters for each in templates)
            if error.disconnected:
                raise
            if not (by_chance and error.code in CONSTRAINT_ERRORS):
                ours.fail(statement, error)
    db.execute("ROLLBACK")
    return templates
