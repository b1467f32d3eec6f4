"""What differs by vendor and version when SQL servers replicate."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pullplug.builds.build import Build
from pullplug.engines.contents import HARNESS_DATABASE
from pullplug.engines.identity import Identity
from pullplug.engines.setup import Option
from pullplug.engines.sql.session import SqlSession

PEER_USER = PEER_PASSWORD = "pullplug_peer"
"""Only a cluster's own addresses and a node's private socket can use this account."""

SEMI_SYNC = "rpl_semi_sync_master_enabled"
SEMI_SYNC_SWITCH = re.compile(r"rpl_semi_sync_(master|source|slave|replica)_enabled")
ASYNCHRONOUS = "Asynchronous replication"
NOT_REBUILT = "A former source that follows again without being rebuilt"
"""These two stand in findings as settings do."""

_PROVIDERS = ("lib*", "lib*/galera", "lib*/galera4", "lib*/galera3", "lib*/galera-4")
_NEW_WORDS = {"master": "source", "slave": "replica"}
_GROUP_VIEW = (
    "SELECT view_id FROM performance_schema.replication_group_member_stats "
    "JOIN performance_schema.replication_group_members USING (member_id) "
    "WHERE member_id = @@server_uuid AND member_state = 'ONLINE'"
)
RELAY_LOG_RECOVERY = "relay_log_recovery"
# A missing row, a duplicate key, and events out of order. MySQL's coordinator can then wait for
# ever to finish its group of events, and says meanwhile that it is running.
FINAL_ERRORS = (1032, 1062, 1755, 1756)
# What a replica meets when it goes on from the wrong position.
POSITION_ERRORS = (
    *FINAL_ERRORS,
    *(1007, 1008, 1050, 1051, 1060, 1061, 1091, 1396),  # DDL that has been applied already
    *(1451, 1452),  # A foreign key, for a row that comes again
    *(1594, 1866, 13121),  # A relay log that cannot be read, or has half a transaction
    1950,  # A GTID that is out of order
)


def galera_provider(build: Build) -> Path | None:
    return build.find(*(f"{folder}/libgalera_smm.so" for folder in _PROVIDERS))


def cluster_capabilities(build: Build, identity: Identity) -> set[str]:
    found = {"replication"} if identity.family != "pxc" else set()
    if identity.family in ("mariadb", "pxc"):
        return found | ({"galera"} if galera_provider(build) else set())
    if identity.version >= (8, 0, 22) and build.plugin("group_replication"):
        found.add("group_replication")
    return found


def state_transfer(identity: Identity, method: str) -> list[Option]:
    method = method or ("mariabackup" if identity.family == "mariadb" else "xtrabackup-v2")
    # PXC 8 makes an account of its own for each transfer.
    return [("wsrep_sst_method", method), ("loose_wsrep_sst_auth", f"{PEER_USER}:{PEER_PASSWORD}")]


def add_peer_accounts(session: SqlSession, addresses: Iterable[str]) -> None:
    """On this node alone."""
    session.execute("SET sql_log_bin = 0")
    for host in ("localhost", *addresses):
        add_peer_account(session, host)
    session.execute("SET sql_log_bin = 1")


def add_peer_account(session: SqlSession, host: str) -> None:
    session.execute("CREATE USER %s@%s IDENTIFIED BY %s", (PEER_USER, host, PEER_PASSWORD))
    session.execute("GRANT ALL ON *.* TO %s@%s", (PEER_USER, host))


def galera_membership(session: SqlSession, confirmed: bool) -> str:
    """The number of the node's primary component. A causal read goes through the whole of it."""
    with _session_setting(session, "wsrep_sync_wait", 15 if confirmed else 0):
        status = session.status("wsrep_cluster%")
    return status["wsrep_cluster_conf_id"] if status["wsrep_cluster_status"] == "Primary" else ""


def group_membership(session: SqlSession, confirmed: bool) -> str:
    """The id of an online member's view. A read with BEFORE goes through the whole group."""
    if confirmed:
        with _session_setting(session, "group_replication_consistency", "BEFORE"):
            session.query(f"SELECT COUNT(*) FROM {HARNESS_DATABASE}.probe")
    return str(session.value(_GROUP_VIEW) or "")


@contextlib.contextmanager
def _session_setting(session: SqlSession, name: str, value: object) -> Iterator[None]:
    session.execute(f"SET @pullplug_usual = @@{name}, {name} = %s", (value,))
    try:
        yield
    finally:
        session.execute(f"SET {name} = @pullplug_usual")


def statement_logging(identity: Identity) -> list[Option]:
    """Has a node log its peers' writes, and keep the statements that name their operations."""
    names = (ReplicationDialect(identity).say("log_slave_updates"), *_annotations(identity))
    return [(name, "ON") for name in names]


def hidden_statements(session: SqlSession, identity: Identity) -> str:
    """The setting, if any, that keeps the statements of its peers' writes out of a binlog."""
    names = (name for name, _ in statement_logging(identity))
    return next(
        (f"{name}=OFF" for name in names if not session.value(f"SELECT @@global.{name}")), ""
    )


def _annotations(identity: Identity) -> tuple[str, ...]:
    if identity.family == "mariadb":
        return ("binlog_annotate_row_events", "replicate_annotate_row_events")
    return ("binlog_rows_query_log_events",)


class ReplicationDialect:
    """Takes statements and names in the old words, which MySQL has since replaced."""

    def __init__(self, identity: Identity) -> None:
        self._mariadb = identity.family == "mariadb"
        self._version = identity.version
        self._renamed = not self._mariadb and identity.version >= (8, 0, 26)

    def say(self, text: str) -> str:
        if not self._renamed:
            return text
        text = text.replace("CHANGE MASTER", "CHANGE REPLICATION SOURCE")
        return re.sub("(?i)master|slave", lambda word: _NEW_WORDS[word[0].lower()], text)

    def options(self, gtids: bool, semi_sync: bool) -> list[Option]:
        options: list[Option] = [("log_bin", "binlog"), ("relay_log", "relay")]
        options.append((self.say("log_slave_updates"), "ON"))
        if not self._mariadb:
            options.append(("gtid_mode", "ON" if gtids else "OFF"))
            options += [("enforce_gtid_consistency", "ON")] if gtids else []
            for side in ("master", "slave") if semi_sync else ():
                options.append(("plugin_load_add", self.say(f"semisync_{side}.so")))
        return options

    def follow(self, host: str, port: int, position: tuple[str, int] | None) -> str:
        """The statement that points a replica at its source: by GTID, or else at `position`."""
        parts = [
            f"MASTER_HOST='{host}', MASTER_PORT={port}, MASTER_CONNECT_RETRY=1",
            f"MASTER_USER='{PEER_USER}', MASTER_PASSWORD='{PEER_PASSWORD}'",
        ]
        if position:
            parts.append(f"MASTER_LOG_FILE='{position[0]}', MASTER_LOG_POS={position[1]}")
        if self._mariadb:
            parts.append(f"MASTER_USE_GTID={'no' if position else 'slave_pos'}")
        else:
            # The default number of tries gives up after seconds on some versions.
            parts.append(f"MASTER_AUTO_POSITION={int(not position)}, MASTER_RETRY_COUNT=86400")
            parts += ["GET_MASTER_PUBLIC_KEY=1"] if self._version >= (8,) else []
        return self.say(f"CHANGE MASTER TO {', '.join(parts)}")

    def follow_from_own_position(self, session: SqlSession) -> None:
        """Prepare a source for becoming a replica."""
        if self._mariadb:
            session.execute("SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos")

    def status(self, session: SqlSession, names: Sequence[str]) -> list[Any] | None:
        """Fields of a replica's status; None on a server that follows nobody."""
        rows = session.records(self.say("SHOW SLAVE STATUS"))
        fields = {name.lower(): value for name, value in rows[0].items()} if rows else None
        return (fields and [fields[self.say(name).lower()] for name in names]) or None

    def positions_survive_crashes(self, variables: dict[str, str]) -> bool:
        """Whether a replica without GTIDs commits its position along with each transaction."""
        in_table = variables.get("relay_log_info_repository", "TABLE") == "TABLE"
        return not self._mariadb and in_table and variables[RELAY_LOG_RECOVERY] == "ON"
