"""Encryption at rest, with keys in a file.

The file lies in the datadir, so that a power cut reaches it and a kept datadir can be opened.
"""

import json
import secrets
from dataclasses import dataclass, replace

from pullplug.builds.build import Build
from pullplug.engines.contents import DATABASE
from pullplug.engines.identity import Identity
from pullplug.engines.setup import Option
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.runtimes.sandbox import Launch, Layout

KEY_FILE = "keyring"
"""MySQL also keeps a second file whose name begins so, while it rewrites the first."""

_MARIADB, _PLUGIN, _COMPONENT = "file_key_management", "keyring_file", "component_keyring_file"
_MARIADB_KEYS = 8
# MySQL reads a component's name from beside its binary, and its settings from beside the component.
# Links give both a place of their own, so that the build stays as it is.
_LINKS = 'ln -sf "$1" "$0/mysqld" && ln -sf "$2"/*.so "$0" && shift 2 && exec "$0/mysqld" "$@"'


@dataclass(frozen=True)
class Keyring:
    build: Build
    identity: Identity
    library: str

    @property
    def table_options(self) -> str:
        return "" if self.library == _MARIADB else "ENCRYPTION='Y'"

    @property
    def _has_encrypted_logs(self) -> bool:
        return self.library == _MARIADB or self.identity.version >= (8, 0, 14)

    def describe(self) -> str:
        covered = "tables, redo log and binlog" if self._has_encrypted_logs else "tables alone"
        return f"{self.identity} ran with {self.library}, and encrypted its {covered}."

    def first_keys(self) -> str | None:
        """The key file's text, unless the server makes that itself."""
        keys = (f"{n};{secrets.token_hex(32)}\n" for n in range(1, _MARIADB_KEYS + 1))
        return "".join(keys) if self.library == _MARIADB else None

    def encrypting(self) -> list[Option]:
        names = ["innodb_redo_log_encrypt", "innodb_undo_log_encrypt", "binlog_encryption"]
        if self.library == _MARIADB:
            names = ["innodb_encrypt_tables", "innodb_encrypt_log", "encrypt_binlog"]
        return [(name, "ON") for name in names if self._has_encrypted_logs]

    def loading(self, layout: Layout) -> list[Option]:
        path = str(layout.data / KEY_FILE)
        options: dict[str, list[Option]] = {
            _MARIADB: [("plugin_load_add", _MARIADB), (f"{_MARIADB}_filename", path)],
            _PLUGIN: [("early_plugin_load", f"{_PLUGIN}.so"), ("keyring_file_data", path)],
            _COMPONENT: [("plugin_dir", str(layout.run))],
        }
        return options[self.library]

    def launch(self, layout: Layout, launch: Launch) -> Launch:
        component = self.build.plugin(_COMPONENT)
        if self.library != _COMPONENT or not component:
            return launch
        server, *arguments = launch.argv
        files = {
            "mysqld.my": json.dumps({"components": f"file://{_COMPONENT}"}),
            f"{_COMPONENT}.cnf": json.dumps(
                {"path": str(layout.data / KEY_FILE), "read_only": False}
            ),
        }
        argv = ["/bin/sh", "-c", _LINKS, str(layout.run), server, str(component.parent), *arguments]
        return replace(launch, argv=argv, files={**launch.files, **files})

    def rotate(self, db: SqlSession, number: int) -> None:
        """For the `number`th time. MariaDB's file has no master key, so tables move to another."""
        if self.library == _MARIADB:
            for table, kind in db.query(f"SHOW FULL TABLES FROM {DATABASE}"):
                if kind == "BASE TABLE":
                    key = number % _MARIADB_KEYS + 1
                    db.execute(f"ALTER TABLE {quote_name(table)} ENCRYPTION_KEY_ID={key}")
            return
        db.execute("ALTER INSTANCE ROTATE INNODB MASTER KEY")
        if self._has_encrypted_logs and db.value("SELECT @@log_bin AND @@binlog_encryption"):
            db.execute("ALTER INSTANCE ROTATE BINLOG MASTER KEY")


def keyring_for(build: Build, identity: Identity) -> Keyring | None:
    libraries = (_MARIADB,) if identity.family == "mariadb" else (_PLUGIN, _COMPONENT)
    usable = (name for name in libraries if name != _COMPONENT or build.takes_a_links_name)
    return next((Keyring(build, identity, name) for name in usable if build.plugin(name)), None)
