"""Starts and reaches MySQL, MariaDB and their relatives."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from pullplug.builds.build import Build
from pullplug.engines.contents import DATABASE
from pullplug.engines.families import log_patterns
from pullplug.engines.identity import Identity
from pullplug.engines.setup import Setup
from pullplug.engines.sql import options
from pullplug.engines.sql.account import ACCOUNT_FILE, account_script
from pullplug.engines.sql.admin import SqlAdmin
from pullplug.engines.sql.client_protocol import SqlClientProtocol
from pullplug.engines.sql.clustering import cluster_capabilities
from pullplug.engines.sql.encryption import KEY_FILE, keyring_for
from pullplug.engines.sql.messages import ErrorMessages
from pullplug.engines.sql.object_files import objects_of
from pullplug.engines.sql.session import SqlSession
from pullplug.engines.sql.tools import SqlTools
from pullplug.engines.sql.written import StatementWatcher
from pullplug.engines.writes import WriteLog
from pullplug.errors import PullplugError
from pullplug.runtimes.ports import LOOPBACK
from pullplug.runtimes.sandbox import Endpoint, Launch, Layout

_ROLES = {
    "redo": r"/(ib_logfile\d+|#ib_redo\d+)$",
    "binlog": r"^data/(?!.*relay|gcache\.page\.|0x[0-9a-f]+_(data|keys|unrd|annt)\.)[^/]+\.\d{6,}$",
    "binlog_index": r"^data/(?!.*relay)[^/]+\.index(_crash_safe)?$",
    "doublewrite": r"(\.dblwr|/xb_doublewrite)$",
    "data": r"(\.ibd|/ibdata\d+)$",
    "undo": r"/undo_?\d+$|\.ibu$",
    "keyring": rf"^data/{KEY_FILE}[^/]*$",
    "rocksdb_log": r"^data/[#.]rocksdb/\d+\.log$",
    "temp": r"/ibtmp\d+$|\.ibt$|^tmp/",
}
# MariaDB, and MySQL before 8.0.20, keep the doublewrite buffer in the system tablespace. Undo is
# there too, unless the server has undo tablespaces.
_SYSTEM_TABLESPACE = r"/ibdata\d+$"
_MARIADB_SCRIPTS = ("system_tables", "performance_tables", "system_tables_data", "sys_schema")
# Named one by one, since the base may be /usr, whose share/ is vast.
_SCRIPT_FOLDERS = ("share", "share/m*", "scripts")
_MARIADB_PREAMBLE = (
    "CREATE DATABASE IF NOT EXISTS mysql;\nUSE mysql;\nSET @auth_root_socket=NULL;\n"
)


class SqlEngine:
    identity_files = ("auto.cnf",)
    # All but MariaDB's redo log. Refused a mapping, it uses writes, which can be crash points.
    mappable = r"^(?!.*/ib_logfile\d+$)"

    def __init__(self, build: Build, identity: Identity) -> None:
        self.build = build
        self.identity = identity
        self.mariadb = identity.family == "mariadb"
        self.logs = log_patterns(identity.family)
        self._messages = ErrorMessages(build)

    @cached_property
    def capabilities(self) -> frozenset[str]:
        found = {"sql", "transactions", "binlog", "redo", "undo", "doublewrite", "movable_clock"}
        if self.identity.version >= ((10, 6, 1) if self.mariadb else (8,)):
            found.add("atomic_ddl")
        if keyring_for(self.build, self.identity):
            found.add("encryption")
        if self.build.plugin("ha_rocksdb"):
            found.add("myrocks")
        if not self.build.container_image:
            found |= SqlTools(self.build, self.identity).capabilities()
        return frozenset(found | cluster_capabilities(self.build, self.identity))

    @cached_property
    def roles(self) -> dict[str, str]:
        roles, version = dict(_ROLES), self.identity.version
        if self.mariadb or version < (8, 0, 20):
            roles["doublewrite"] += f"|{_SYSTEM_TABLESPACE}"
        if version < ((11,) if self.mariadb else (8,)):
            roles["undo"] += f"|{_SYSTEM_TABLESPACE}"
        return roles

    def objects_of(self, paths: Iterable[str]) -> set[str]:
        return objects_of(paths)

    def option_key(self, name: str) -> str:
        return options.option_key(name)

    def is_protected_setting(self, key: str) -> bool:
        return options.is_protected_setting(key)

    def disabling_setting(self, setup: Setup, role: str, call: str | None) -> str | None:
        return options.disabling_setting(self.identity, setup, role, call)

    def template_setup(self, setup: Setup) -> Setup:
        fixed = [
            o for o in setup.options if self.option_key(o[0]) in options.FIXED_AT_INITIALISATION
        ]
        # With no binlog and no GTIDs, each node's own start clean.
        quiet = [("skip_log_bin", None), ("loose_gtid_mode", "OFF")]
        return Setup(options=(*fixed, *quiet))

    def initialize(self, layout: Layout, setup: Setup) -> Launch:
        launch = self.launch(layout, setup, tapped=False)
        if not self.mariadb:
            return replace(launch, argv=[*launch.argv, "--initialize-insecure"])
        # What mariadb-install-db does, without that script's guesses at the build's layout.
        found = [
            self.build.find(*(f"{folder}/m*_{name}.sql" for folder in _SCRIPT_FOLDERS))
            for name in _MARIADB_SCRIPTS
        ]
        if not all(found[:3]):
            raise PullplugError(
                f"{self.build.base} lacks MariaDB's system table scripts (share/*/*.sql). "
                "Unpack the whole server package."
            )
        script = _MARIADB_PREAMBLE + "".join(self.build.read_text(path) for path in found if path)
        feed = ["/bin/sh", "-c", 'exec "$@" --bootstrap <"$0"', str(layout.run / "bootstrap.sql")]
        return Launch([*feed, *launch.argv], {**launch.files, "bootstrap.sql": script}, launch.env)

    def launch(self, layout: Layout, setup: Setup, tapped: bool) -> Launch:
        text = options.option_file(self.build, self.identity, layout, setup, tapped)
        argv = [str(self.build.server), f"--defaults-file={layout.run / 'my.cnf'}"]
        private = {}
        if layout.password and layout.first_boot:
            galera = "wsrep_provider" in dict(setup.cluster)
            private[ACCOUNT_FILE] = account_script(layout.password, galera)
        launch = Launch(argv, {"my.cnf": text}, setup.env, private)
        keyring = keyring_for(self.build, self.identity) if setup.encrypted else None
        return keyring.launch(layout, launch) if keyring else launch

    def for_inspection(self, setup: Setup) -> Setup:
        alone = (("loose_skip_slave_start", None), ("loose_skip_replica_start", None))
        return replace(setup, options=(*setup.options, *alone), env={}, defaults=(), cluster=())

    def for_many_starts(self, setup: Setup) -> Setup:
        if not self.mariadb or self.identity.version < (11, 4):
            return setup
        # It would make an RSA key at each start, which takes several times as long as the rest.
        return replace(setup, options=(("skip_ssl", None), *setup.options))

    def client_command(self, endpoint: Endpoint) -> list[str]:
        if not endpoint.socket:
            where = [f"-h{LOOPBACK}", f"-P{endpoint.port}", f"-p{endpoint.password}"]
            return [
                "mariadb" if self.mariadb else "mysql",
                "--no-defaults",
                "-uroot",
                *where,
                DATABASE,
            ]
        client = self.build.program("mariadb", "mysql") or "mysql"
        return [str(client), "--no-defaults", "-uroot", f"--socket={endpoint.socket}", DATABASE]

    def quoted_values(self, code: str, message: str) -> list[str]:
        return self._messages.values(int(code), message)

    def client_protocol(self) -> SqlClientProtocol:
        return SqlClientProtocol(self.identity)

    def connect(
        self,
        endpoint: Endpoint,
        setup: Setup,
        seconds: float | None,
        writes: WriteLog | None = None,
    ) -> SqlSession:
        session = self._session(
            endpoint, seconds, DATABASE, "wsrep_provider" in dict(setup.cluster)
        )
        annotate = "binlog_annotate_row_events" if self.mariadb else "binlog_rows_query_log_events"
        session.execute(f"SET {annotate} = 1, completion_type = 0")
        if writes is not None:
            session.watchers.append(watcher := StatementWatcher(writes, DATABASE))
            session.on_answer = watcher.answered
        return session

    def admin(self, endpoint: Endpoint, setup: Setup, seconds: float) -> SqlAdmin:
        return SqlAdmin(self._session(endpoint, seconds, None), self.identity)

    def _session(
        self, endpoint: Endpoint, seconds: float | None, database: str | None, galera: bool = False
    ) -> SqlSession:
        # MySQL 8's way of checking a password needs a private channel.
        tls = bool(endpoint.password) and not self.mariadb and self.identity.version >= (8,)
        messages = self._messages if endpoint.hides_rows else None
        return SqlSession(endpoint, seconds, database, tls, galera, messages)
