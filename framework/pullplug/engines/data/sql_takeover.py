"""Makes a copy of the user's SQL server one that pullplug may use and that reaches nothing."""

import re
from collections.abc import Iterator

from pullplug.engines.contents import HARNESS_DATABASE
from pullplug.engines.identity import Identity
from pullplug.engines.setup import Option
from pullplug.engines.sql.clustering import ReplicationDialect
from pullplug.engines.sql.server_objects import has_data_dictionary
from pullplug.engines.sql.session import SqlSession

SCRIPT = "takeover.sql"
WHILE_PREPARING: tuple[Option, ...] = (
    ("loose_skip_slave_start", None),
    ("loose_skip_replica_start", None),
    ("event_scheduler", "OFF"),
    ("innodb_buffer_pool_size", "256M"),
    ("innodb_flush_log_at_trx_commit", "0"),
    ("innodb_strict_mode", "OFF"),
    ("max_allowed_packet", "1G"),
    ("performance_schema", "ON"),
)
SHAPING_A_LOAD = (
    "character_set_server",
    "collation_server",
    "innodb_file_per_table",
    "innodb_default_row_format",
    "explicit_defaults_for_timestamp",
)
"""The user's settings that decide what a dump's tables become."""
NO_REMOTE_TABLES: Option = ("loose_federated", "OFF")
NO_EVENTS: Option = ("event_scheduler", "OFF")
# Plugins and components that reach other hosts, write elsewhere, or stand in the way of a login.
_UNLOADED = (
    "federated|spider|connect|s3|sphinx|feedback|group_repl|semi_?sync|audit|keyring|kms|password"
    "|key_management|firewall|ldap|telemetry|memcached|handlersocket|log_sink|errlog|rewriter"
)
_RECORD = f"{HARNESS_DATABASE}.switched_off"
_LOWER_CASE = re.compile(r"Different lower_case_table_names .* data dictionary \('(\d)'\)")
_CAUSES = {
    r"encrypt|keyring|decrypt|master key": "It is encrypted, and pullplug opens no real keys. "
    "Give a dump instead.",
    r"lower_case_table_names": "It was made with another lower_case_table_names. Give a dump.",
    r"upgrade|downgrade|redo log was created with|Unsupported redo log": "Another version made "
    "it. Choose that version with --dbms, or give a dump.",
    r"prepared transactions": "It crashed, and its recovery needs its binlogs. Link them and "
    "their index into the folder.",
    r"Permission denied|error number 13|corrupted file '/|Could not find any file": "It has "
    "tablespaces outside its folder. Shut its server down cleanly, or give a backup or a dump.",
}


def unlock_script(server: Identity) -> str:
    """For a boot without grant tables, in which no plugin, event or replica starts."""
    statements = [
        "SET sql_log_bin = 0, autocommit = 1, sql_mode = ''",
        f"DROP DATABASE IF EXISTS {HARNESS_DATABASE}",
        f"CREATE DATABASE {HARNESS_DATABASE}",
        f"CREATE TABLE {_RECORD} (name VARBINARY(999)) ENGINE=InnoDB",
    ]
    tables = {"plugin": "CONCAT(name, ' from ', dl)"}
    tables |= {"component": "component_urn"} if has_data_dictionary(server) else {}
    for table, name in tables.items():
        rows = f"FROM mysql.{table} WHERE LOWER({name}) REGEXP '{_UNLOADED}'"
        statements += [f"INSERT INTO {_RECORD} SELECT {name} {rows}", f"DELETE {rows}"]
    if server.family == "mariadb":
        sign_in = "IDENTIFIED VIA mysql_native_password USING ''"
    else:
        modern = has_data_dictionary(server)
        sign_in = f"IDENTIFIED WITH {'caching_sha2' if modern else 'mysql_native'}_password BY ''"
    limits = " ".join(
        f"MAX_{limit} 0"
        for limit in ("QUERIES_PER_HOUR", "UPDATES_PER_HOUR", "CONNECTIONS_PER_HOUR")
    )
    statements += [
        "FLUSH PRIVILEGES",
        "CREATE USER IF NOT EXISTS root@localhost",
        f"ALTER USER root@localhost {sign_in} REQUIRE NONE WITH {limits} MAX_USER_CONNECTIONS 0",
        "ALTER USER root@localhost PASSWORD EXPIRE NEVER",
        "ALTER USER root@localhost ACCOUNT UNLOCK",
        "GRANT ALL ON *.* TO root@localhost WITH GRANT OPTION",
    ]
    return "".join(f"{statement};\n" for statement in statements)


def cut_ties(db: SqlSession, server: Identity) -> Iterator[str]:
    """Forget the replication source and the GTIDs. Yields what has been switched off."""
    if unloaded := [name for (name,) in db.texts(f"SELECT name FROM {_RECORD}")]:
        yield f"These plugins were not loaded: {', '.join(unloaded)}."
    db.execute(f"DROP DATABASE {HARNESS_DATABASE}")
    if server.family == "mariadb":
        db.execute("SET GLOBAL gtid_slave_pos = ''")
        return
    if db.value("SELECT COUNT(*) FROM mysql.slave_master_info"):
        yield "Its link to a replication source was removed."
    db.execute(ReplicationDialect(server).say("RESET SLAVE ALL"))
    # That leaves the channels whose relay logs are gone, and the lists of sources to fail over to.
    for (table,) in db.texts("SHOW TABLES FROM mysql"):
        if re.fullmatch(r"slave_\w+_info|replication_asynchronous_\w+", table):
            db.execute(f"DELETE FROM mysql.{table}")
    db.execute("RESET BINARY LOGS AND GTIDS" if server.version >= (8, 2) else "RESET MASTER")


def files_outside(db: SqlSession, server: Identity) -> list[str]:
    """The tablespaces that the server has open outside its datadir."""
    if server.family != "mariadb":
        query = "SELECT file_name FROM information_schema.files"
    elif server.version >= (10, 6):
        query = "SELECT filename FROM information_schema.innodb_sys_tablespaces"
    else:
        query = "SELECT path FROM information_schema.innodb_sys_datafiles"
    datadir = db.value("SELECT @@datadir")
    paths = (path for (path,) in db.texts(query))
    return [path for path in paths if path.startswith(("/", "..")) and not path.startswith(datadir)]


def setting_asked_for(log: list[str]) -> Option | None:
    """The setting that a server which would not start says that its files were made with."""
    found = _LOWER_CASE.search("\n".join(log))
    return ("lower_case_table_names", found[1]) if found and found[1] != "2" else None


def likely_cause(errors: list[str]) -> str:
    text = "\n".join(errors)
    return next((why for pattern, why in _CAUSES.items() if re.search(pattern, text, re.I)), "")


def is_by_design(problem: str) -> bool:
    """Whether a table cannot be read because its engine is not loaded, or it was discarded."""
    return problem.endswith(("(error 1286)", "(error 1814)"))
