"""A source and its replicas. The first node of the group is always the source."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from pullplug.clusters.group import (
    JOIN_SECONDS,
    Group,
    Succession,
    Topology,
    View,
    configure,
    repeated,
    sql,
)
from pullplug.engines.engine import Admin, Engine, last_values
from pullplug.engines.setup import Option
from pullplug.engines.sql.clustering import (
    ASYNCHRONOUS,
    FINAL_ERRORS,
    NOT_REBUILT,
    POSITION_ERRORS,
    RELAY_LOG_RECOVERY,
    SEMI_SYNC,
    SEMI_SYNC_SWITCH,
    ReplicationDialect,
    add_peer_accounts,
    statement_logging,
)
from pullplug.engines.sql.errant import find_errant, repeats_its_last_ddl
from pullplug.errors import PullplugError, Unavailable
from pullplug.history.events import ErrantGtids
from pullplug.nodes.node import Node
from pullplug.nodes.startup import not_recovered, record_repair
from pullplug.results.causes import Cause, Symptom
from pullplug.settings.merge import users_setup
from pullplug.settings.options import RunOptions
from pullplug.text import counted

_THREADS = ("Slave_IO_Running", "Slave_SQL_Running")
_ERRORS = ("Last_IO_Errno", "Last_IO_Error", "Last_SQL_Errno", "Last_SQL_Error")
_RECEIVED = ("Master_Log_File", "Read_Master_Log_Pos")
_APPLIED = ("Relay_Master_Log_File", "Exec_Master_Log_Pos")
_GAVE_UP = "Semi-sync replication switched OFF"
_TIMEOUT, _DEFAULT_TIMEOUT = "rpl_semi_sync_master_timeout", "10000"
_MOST_DELAY = 60
_NO_RELAY_LOG = re.compile(r"\[ERROR\].* Failed to open the relay log")
_SKIPS_START = re.compile(r"skip.(slave|replica).start")


@dataclass(frozen=True)
class Replication(Topology):
    """With --dbms-config, the user's file decides `semi_sync`, and on MySQL `gtids`."""

    replicas: int = 1
    gtids: bool = True
    semi_sync: bool = False
    delay: int = 0
    """The last replica applies each transaction this many seconds late."""

    capability = "replication"
    succession = Succession.SOURCE_RETURNS

    def engines(self, engine: Engine) -> list[Engine]:
        if not 0 <= self.delay <= _MOST_DELAY:
            raise PullplugError(f"A delay is 0 to {_MOST_DELAY} s, since each check waits it out.")
        return repeated(engine, self.replicas + 1, 2)

    def as_the_user_has_it(self, options: RunOptions, engine: Engine, is_control: bool) -> Self:
        values = last_values(engine, users_setup(engine, options).options)
        switches = [_is_on(v) for name, v in values.items() if SEMI_SYNC_SWITCH.fullmatch(name)]
        adapted = options.adapted(engine)
        if is_control or not (adapted or switches):
            return self
        is_mariadb = engine.identity.family == "mariadb"
        return replace(
            self,
            semi_sync=any(switches) if switches else bool(adapted and adapted.semi_sync),
            gtids=self.gtids if is_mariadb or not adapted else _is_on(values.get("gtid_mode", "")),
        )

    def describe(self) -> str:
        kind = "semi-synchronous" if self.semi_sync else "asynchronous"
        following = "by GTID" if self.gtids else "by file position"
        return f"a source and {counted(self.replicas, 'replica')}, {kind} and {following}"

    def form(self, group: Group) -> None:
        for node in group.nodes:
            self._configure(group, node, formed=False)
        group.start(group.nodes)
        for node in group.nodes:
            with node.admin() as admin:
                add_peer_accounts(sql(admin), group.addresses)
        self._lead(group)

    def restart(self, group: Group, nodes: Sequence[Node]) -> None:
        """The source comes first, or a replica would wait a second before it tried again."""
        group.start([node for node in nodes if node is group.nodes[0]])
        group.start([node for node in nodes if node is not group.nodes[0]])

    def refit(self, group: Group, node: Node) -> None:
        self._configure(group, node, formed=True)

    def take_back(self, group: Group, node: Node) -> None:
        """Start a former source as a replica of the new one, with the files that it has."""
        if not self.gtids:
            raise Unavailable("settings", "A former source can follow the new one only by GTID.")
        group.retired.remove(node)
        group.nodes.append(node)
        self._configure(group, node, formed=True)
        group.start([node])
        with node.admin() as admin:
            _dialect(node).follow_from_own_position(sql(admin))
        self._follow(group, node)

    @contextlib.contextmanager
    def holding_back(self, node: Node) -> Iterator[None]:
        with node.admin() as admin:
            if _dialect(node).status(sql(admin), _THREADS) is None:
                raise PullplugError(f"{node.name} is the source, and only a replica can lag.")
            sql(admin).execute(_dialect(node).say("STOP SLAVE SQL_THREAD"))
        boot = node.boot
        yield
        if node.boot is boot and node.running:
            self.resume(node, has_restarted=False)

    def resume(self, node: Node, has_restarted: bool) -> None:
        if has_restarted and (lines := list(filter(_NO_RELAY_LOG.search, node.boot.lines()))):
            self._reset_relay_log(node, lines)
        # A restarted replica that does not follow by itself has failed, unless it was told not to.
        if has_restarted and not any(_SKIPS_START.search(name) for name, _ in node.setup.options):
            return
        with node.admin() as admin:
            if self.view(node, admin).is_held_back:
                sql(admin).execute(_dialect(node).say("START SLAVE"))

    def _reset_relay_log(self, node: Node, lines: list[str]) -> None:
        """Only GTIDs say where to go on from."""
        how = "could not open its relay log"
        if not self.gtids:
            raise not_recovered(node, how, Symptom.RELAY_LOG)
        with node.admin() as admin:
            if not self.view(node, admin).is_held_back:
                return
            for statement in ("RESET SLAVE", "START SLAVE"):
                sql(admin).execute(_dialect(node).say(statement))
        node.disk.mark_durable()  # The repair has written its connection settings anew.
        how += ", and followed only once pullplug had reset that"
        record_repair(node, how, lines[:3], Symptom.RELAY_LOG)

    def has_caught_up(self, node: Node, admin: Admin, writer: Admin) -> bool:
        file, size, *_ = sql(writer).query("SHOW BINARY LOGS")[-1]
        return _dialect(node).status(sql(admin), _APPLIED) == [file, size]

    def promote(self, group: Group, chosen: Node | None) -> Node:
        """Make a replica the source, by default the one that has received most."""
        source, *replicas = group.nodes
        if source.running:
            raise PullplugError(f"Kill or stop {source.name} before promoting a replica.")
        if chosen not in (None, *replicas) or not all(node.running for node in replicas):
            raise PullplugError("Only a replica can be promoted, and every replica must be up.")
        if len(replicas) > 1 and not self.gtids:
            raise Unavailable("settings", "Without GTIDs, no replica can follow a promoted one.")
        received = {node.name: self._apply_relay_log(group, node) for node in replicas}
        heir = chosen or max(replicas, key=lambda node: received[node.name])
        with heir.admin() as admin:
            sql(admin).execute(_dialect(heir).say("RESET SLAVE ALL"))
        group.retired.append(source)
        group.former_sources.append(source)
        group.nodes = [heir, *(node for node in replicas if node is not heir)]
        self._lead(group)
        return heir

    def switch_over(self, group: Group, primary: Node) -> None:
        _, heir, *others = nodes = group.nodes
        if not all(node.running for node in nodes):
            raise PullplugError("A switchover needs every node up.")
        dialect = _dialect(primary)
        with primary.admin() as admin:
            sql(admin).execute("SET GLOBAL read_only = ON")
        for node in (heir, *others):
            with node.admin() as admin, primary.admin() as source:
                caught_up = partial(self.has_caught_up, node, admin, source)
                node.deadlines.until(caught_up, f"{node.name} to catch up", JOIN_SECONDS)
                sql(admin).execute(_dialect(node).say("STOP SLAVE"))
                if node is heir:
                    sql(admin).execute(_dialect(node).say("RESET SLAVE ALL"))
        with primary.admin() as admin:
            if self.gtids:
                dialect.follow_from_own_position(sql(admin))
            if self.semi_sync:
                sql(admin).execute(dialect.say(f"SET GLOBAL {SEMI_SYNC} = OFF"))
        group.nodes = [heir, primary, *others]
        self._lead(group)

    def view(self, node: Node, admin: Admin) -> View:
        db = sql(admin)
        status = _dialect(node).status(db, (*_THREADS, *_ERRORS))
        if status is None:
            writable = db.value("SELECT @@read_only") in (0, "OFF")
            return View("source" if writable else "read-only", writable, ready=writable)
        receiving, applying, io_code, io_error, sql_code, sql_error = status
        sql_error = node.without_rows(sql_error)
        if (applying == "No" and sql_code) or sql_code in FINAL_ERRORS:
            state, why = f"replica, stopped by error {sql_code}", _why(sql_code, sql_error)
            return View(state, stopped=why, out_of_step=sql_code in POSITION_ERRORS)
        if receiving == "No" and io_code:
            return View(f"replica, stopped by error {io_code}", stopped=_why(io_code, io_error))
        if "No" in (receiving, applying):
            return View("replica, not started", is_held_back=True)
        ready = receiving == applying == "Yes"
        return View("replica, following" if ready else "replica, not connected", ready=ready)

    def failure_seconds(self, node: Node, admin: Admin) -> float:
        return float(sql(admin).value(_dialect(node).say("SELECT @@slave_net_timeout")))

    def has_quorum(self, group: Group, side: Collection[Node]) -> bool:
        return group.nodes[0] in side

    def may_acknowledge(self, group: Group, side: Collection[Node]) -> bool:
        alone = self.semi_sync and len(group.nodes) > 1 and list(side) == group.nodes[:1]
        return not alone

    def lossy(self, group: Group) -> list[str]:
        if not self.semi_sync:
            return [ASYNCHRONOUS] if group.former_sources else []
        for node in (*group.nodes, *group.retired):
            if any(_GAVE_UP in line for boot in node.boots for line in boot.lines()):
                name = _dialect(node).say(_TIMEOUT)
                values = last_values(node.engine, (*node.setup.defaults, *node.setup.options))
                return [f"{name}={values.get(name, _DEFAULT_TIMEOUT)}"]
        return []

    def may_diverge(self, group: Group, node: Node) -> list[str]:
        if node in group.former_sources:
            return [NOT_REBUILT]
        values = last_values(node.engine, (*node.setup.defaults, *node.setup.options))
        is_off = not _is_on(values.get(RELAY_LOG_RECOVERY, "OFF"))
        is_exposed = node.has_crashed and node is not group.nodes[0] and is_off
        return [f"{RELAY_LOG_RECOVERY}=OFF"] * (is_exposed and self._needs_relay_log_recovery(node))

    def _needs_relay_log_recovery(self, node: Node) -> bool:
        """Without it, MySQL goes on from a relay log that it never synced, even by GTID."""
        return bool(self.gtids) and node.engine.identity.family != "mariadb"

    def drained(self, group: Group, nodes: Sequence[Node]) -> bool:
        # Parallel appliers may commit out of order, and this position is their low-water mark.
        for node in (node for node in nodes if node is not group.nodes[0]):
            with node.admin() as admin:
                if not self._has_applied_all(node, admin):
                    return False
        return True

    def cause(self, node: Node, admin: Admin) -> Cause | None:
        db, dialect = sql(admin), _dialect(node)
        # A clean stop saves the position.
        if self.gtids or not node.has_crashed or dialect.status(db, _THREADS) is None:
            return None
        return None if dialect.positions_survive_crashes(db.variables()) else Cause.UNSAFE_POSITIONS

    def binlog_gap(self, node: Node, admin: Admin) -> str:
        unsafe = "a replica that follows file positions may log a write twice after a crash"
        return unsafe if self.cause(node, admin) else ""

    def repeats_ddl(self, node: Node, admin: Admin) -> bool:
        (error,) = _dialect(node).status(sql(admin), ["Last_SQL_Error"]) or [""]
        return repeats_its_last_ddl(sql(admin), error)

    def errant_gtids(self, group: Group, node: Node, admin: Admin) -> ErrantGtids | None:
        source = group.nodes[0]
        if not self.gtids or node is source:
            return None
        with source.admin() as theirs:
            return find_errant(sql(admin), sql(theirs), source.name, node.engine.identity)

    def _configure(self, group: Group, node: Node, formed: bool) -> None:
        dialect, source = _dialect(node), formed and node is group.nodes[0]
        cluster: list[Option] = [
            ("server_id", node.name.removeprefix("node")),
            *dialect.options(self.gtids, self.semi_sync),
            ("read_only", "OFF" if source else "ON"),
        ]
        defaults = statement_logging(node.engine.identity)
        if self.semi_sync:
            waits = source and len(group.nodes) > 1
            cluster.append((dialect.say(SEMI_SYNC), "ON" if waits else "OFF"))
            cluster.append((dialect.say("rpl_semi_sync_slave_enabled"), "ON"))
        if node.setup.baseline:
            defaults.append((dialect.say("slave_net_timeout"), "4"))
            if self._needs_relay_log_recovery(node):
                defaults.append((RELAY_LOG_RECOVERY, "ON"))
            if self.semi_sync:
                # After this many milliseconds, a source goes on without its replicas.
                defaults.append((dialect.say("rpl_semi_sync_master_timeout"), "3600000"))
        configure(node, cluster, defaults)

    def _lead(self, group: Group) -> None:
        """Point the replicas at the first node, and open it for writes."""
        source, *replicas = group.nodes
        dialect = _dialect(source)
        for node in replicas:
            self._follow(group, node)
        for node in group.nodes:
            self._configure(group, node, formed=True)
        with source.admin() as admin:
            if self.semi_sync and replicas:
                sql(admin).execute(dialect.say(f"SET GLOBAL {SEMI_SYNC} = ON"))
            sql(admin).execute("SET GLOBAL read_only = OFF")

    def _follow(self, group: Group, node: Node) -> None:
        source, dialect = group.nodes[0], _dialect(node)
        with source.admin() as admin:
            file, size, *_ = sql(admin).query("SHOW BINARY LOGS")[-1]
        layout, position = source.sandbox.layout, None if self.gtids else (file, size)
        change = dialect.follow(layout.peer, layout.port, position)
        if self.delay and node is group.nodes[-1]:
            change += dialect.say(f", MASTER_DELAY={self.delay}")
        with node.admin() as admin:
            sql(admin).execute(change)
            sql(admin).execute(dialect.say("START SLAVE"))

    def _apply_relay_log(self, group: Group, node: Node) -> list[object]:
        """Stop a replica once it has applied all that it has, and return how far that reaches."""
        dialect = _dialect(node)
        with node.admin() as admin:
            db = sql(admin)
            db.execute(dialect.say("STOP SLAVE IO_THREAD"))

            def idle() -> bool:
                # The relay log may end in half a transaction, so positions need never meet.
                names = ("Slave_SQL_Running", "Slave_SQL_Running_State")
                applying, state = dialect.status(db, names) or ("No", "")
                workers = db.query("SHOW PROCESSLIST")
                busy = [w for w in workers if w[1] == "system user" and "ait" not in str(w[6])]
                return applying != "Yes" or ("has read all relay log" in state and not busy)

            node.deadlines.until(idle, f"{node.name} to apply its relay log", JOIN_SECONDS)
            db.execute(dialect.say("STOP SLAVE"))
            return dialect.status(db, _RECEIVED) or []

    def _has_applied_all(self, node: Node, admin: Admin) -> bool:
        status = _dialect(node).status(sql(admin), (*_RECEIVED, *_APPLIED))
        return status is None or status[:2] == status[2:]


def _dialect(node: Node) -> ReplicationDialect:
    return ReplicationDialect(node.engine.identity)


def _is_on(value: str | None) -> bool:
    return value is None or value.lower() in ("1", "on", "true")


def _why(code: int, text: str) -> str:
    return f"error {code}: {text[:200]}"
