"""MySQL's Group Replication."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

from pullplug.clusters.group import Group, Topology, View, configure, repeated, sql
from pullplug.engines.engine import Admin, Engine
from pullplug.engines.session import Session
from pullplug.engines.setup import Option
from pullplug.engines.sql.binlog import parse_gtid_set
from pullplug.engines.sql.clustering import (
    PEER_PASSWORD,
    PEER_USER,
    ReplicationDialect,
    add_peer_accounts,
    group_membership,
    statement_logging,
)
from pullplug.engines.sql.filters import is_filter
from pullplug.engines.sql.session import as_sql
from pullplug.nodes.node import Node
from pullplug.nodes.startup import record_repair
from pullplug.results.causes import Symptom

_GROUP_NAME = "70756c6c-706c-7567-0000-000000000001"
_PORT = 33061
_SUSPICION_SECONDS = 5
"""Fixed in the server. The expel timeout starts after it."""
_BASELINE: tuple[Option, ...] = (
    ("group_replication_member_expel_timeout", "0"),
    # They spin, which starves the other nodes on a small machine.
    ("innodb_log_writer_threads", "OFF"),
    # Its tables are how a group is watched. With its default sizes, they would take 200 MB a node.
    *(
        (f"performance_schema_{name}", "0")
        for name in (
            "digests_size",
            "error_size",
            "events_stages_history_long_size",
            "events_statements_history_long_size",
            "events_transactions_history_long_size",
            "events_waits_history_long_size",
            "events_statements_history_size",
            "accounts_size",
            "hosts_size",
            "users_size",
        )
    ),
)
_UNREADABLE_RELAY_LOG = re.compile(r"\[MY-013121\].*'group_replication_applier'")
_MEMBERS = (
    "SELECT member_id = @@server_uuid, member_state, member_role, @@super_read_only "
    "FROM performance_schema.replication_group_members"
)
_RECEIVED = (
    "SELECT received_transaction_set FROM performance_schema.replication_connection_status "
    "WHERE channel_name = 'group_replication_applier'"
)


@dataclass(frozen=True)
class GroupReplication(Topology):
    nodes: int = 3
    multi_primary: bool = False

    capability = "group_replication"

    def engines(self, engine: Engine) -> list[Engine]:
        return repeated(engine, self.nodes, 2)

    def describe(self) -> str:
        mode = "multi-primary" if self.multi_primary else "single-primary"
        return f"a {mode} replication group of {self.nodes} members"

    def leave(self, admin: Admin) -> None:
        sql(admin).execute("STOP GROUP_REPLICATION")

    def refit(self, group: Group, node: Node) -> None:
        # A member refuses to start with a filter.
        node.reconfigure(options=tuple(filterfalse(is_filter, node.setup.options)))
        defaults = statement_logging(node.engine.identity)
        defaults += _BASELINE if node.setup.baseline else ()
        configure(node, self._options(node, group), defaults)

    def form(self, group: Group) -> None:
        for node in group.nodes:
            self.refit(group, node)
        group.start(group.nodes)
        for node in group.nodes:
            with node.admin() as admin:
                db = sql(admin)
                db.execute("SET GLOBAL super_read_only = OFF")
                add_peer_accounts(db, group.addresses)
                db.execute("SET GLOBAL super_read_only = ON")
                change = (
                    "CHANGE MASTER TO MASTER_USER = %s, MASTER_PASSWORD = %s "
                    "FOR CHANNEL 'group_replication_recovery'"
                )
                dialect = ReplicationDialect(node.engine.identity)
                db.execute(dialect.say(change), (PEER_USER, PEER_PASSWORD))
        self._join(group, group.nodes, bootstrap=True)

    def restart(self, group: Group, nodes: Sequence[Node]) -> None:
        group.start(nodes)
        if len(nodes) == len(group.nodes):
            return self._join(group, sorted(nodes, key=_transactions, reverse=True), bootstrap=True)
        self._join(group, nodes, bootstrap=False)

    def view(self, node: Node, admin: Admin) -> View:
        members = sql(admin).query(_MEMBERS)
        _, state, role, read_only = next((m for m in members if m[0]), (1, "OFFLINE", "", 1))
        online = sum(member[1] == "ONLINE" for member in members)
        return View(
            f"{state}{f' {role}' if role else ''}, sees {online} online",
            writable=state == "ONLINE" and role == "PRIMARY" and not read_only,
            ready=state == "ONLINE",
            sees=online,
            catching_up=state == "RECOVERING",
        )

    def switch_over(self, group: Group, primary: Node) -> None:
        heir = next(node for node in group.nodes if node is not primary and node.running)
        with heir.admin() as admin:
            name = sql(admin).value("SELECT @@server_uuid")
            sql(admin).query("SELECT group_replication_set_as_primary(%s)", (name,))

    def failure_seconds(self, node: Node, admin: Admin) -> float:
        expel = sql(admin).value("SELECT @@group_replication_member_expel_timeout")
        return _SUSPICION_SECONDS + float(expel)

    def membership(self, session: Session, confirmed: bool) -> str:
        return group_membership(as_sql(session), confirmed)

    def _options(self, node: Node, group: Group) -> list[Option]:
        own = {
            "group_name": _GROUP_NAME,
            "local_address": f"{node.sandbox.layout.peer}:{_PORT}",
            "group_seeds": ",".join(f"{address}:{_PORT}" for address in group.addresses),
            "ip_allowlist": ",".join(group.addresses),
            "start_on_boot": "OFF",
            "bootstrap_group": "OFF",
            "recovery_get_public_key": "ON",
            "single_primary_mode": "OFF" if self.multi_primary else "ON",
            "enforce_update_everywhere_checks": "ON" if self.multi_primary else "OFF",
        }
        return [
            ("server_id", str(group.nodes.index(node) + 1)),
            ("report_host", node.sandbox.layout.peer),
            *ReplicationDialect(node.engine.identity).options(gtids=True, semi_sync=False),
            ("performance_schema", "ON"),
            ("plugin_load_add", "group_replication.so"),
            # A node that has yet to join must take no writes of its own.
            ("super_read_only", "ON"),
            *((f"group_replication_{name}", value) for name, value in own.items()),
        ]

    def _join(self, group: Group, nodes: Sequence[Node], bootstrap: bool) -> None:
        joiners = [_Joiner(node, bootstrap and node is nodes[0]) for node in nodes]
        for joiner in joiners:
            group.reach(joiner.node, joiner.start, "it joined the group")
            if joiner.first:
                self._wait_until_settled(group, joiner)
        for joiner in joiners if group.formed else ():
            self._wait_until_settled(group, joiner)

    def _wait_until_settled(self, group: Group, joiner: "_Joiner") -> None:
        """A damaged relay log may come to light only while the member catches up."""

        def settled(admin: Admin) -> bool:
            view = self.view(joiner.node, admin)
            if joiner.needs_repair or not joiner.started:
                joiner.start(admin)
                return False
            return view.ready if joiner.first else not view.catching_up

        group.reach(joiner.node, settled, "it was online")


@dataclass
class _Joiner:
    node: Node
    first: bool
    """It bootstraps the group."""
    started: bool = False
    repaired: bool = False

    @property
    def needs_repair(self) -> bool:
        return not self.repaired and any(map(_UNREADABLE_RELAY_LOG.search, self.node.boot.lines()))

    def start(self, admin: Admin) -> bool:
        """Raises DatabaseError until the group has expelled the node's last incarnation."""
        db, self.started = sql(admin), False
        if self.needs_repair:
            reset = ReplicationDialect(self.node.engine.identity).say("RESET SLAVE")
            db.execute("STOP GROUP_REPLICATION")
            db.execute(f"{reset} FOR CHANNEL 'group_replication_applier'")
            self.repaired = True
            lines = list(filter(_UNREADABLE_RELAY_LOG.search, self.node.boot.lines()))
            how = "could not read its relay log, and joined only once pullplug had reset that"
            record_repair(self.node, how, lines[:3], Symptom.RELAY_LOG)
        db.execute(f"SET GLOBAL group_replication_bootstrap_group = {self.first:d}")
        db.execute("START GROUP_REPLICATION")
        db.execute("SET GLOBAL group_replication_bootstrap_group = 0")
        self.started = True
        return True


def _transactions(node: Node) -> int:
    """How many a node has, counting those that are certified and not yet applied."""
    with node.admin() as admin:
        db = sql(admin)
        executed = db.value("SELECT @@gtid_executed")
        waiting = db.value("SELECT GTID_SUBTRACT(%s, %s)", (db.value(_RECEIVED) or "", executed))
    sets = (parse_gtid_set(text) for text in (executed, waiting))
    return sum(b - a + 1 for found in sets for spans in found.values() for a, b in spans)
