"""The command lines of the programs that come with an SQL server."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pullplug.builds.build import Build
from pullplug.engines.contents import HARNESS_DATABASE
from pullplug.engines.identity import Identity
from pullplug.engines.sql.session import SqlSession
from pullplug.errors import Unavailable
from pullplug.runtimes.sandbox import Layout

SERVERS_OWN = {"mysql", "sys", "information_schema", "performance_schema", HARNESS_DATABASE}
"""The databases that hold nothing of a scenario's."""
CLONE = "clone"
_COPIERS = ("mariadb-backup", "mariabackup", "xtrabackup")
_CLIENTS = ("mariadb", "mysql")
_DUMPERS = ("mariadb-dump", "mysqldump")


@dataclass(frozen=True)
class SqlTools:
    build: Build
    identity: Identity

    def capabilities(self) -> set[str]:
        dumps = self.build.program(*_DUMPERS) and self.build.program(*_CLIENTS)
        return {name for name, has in (("hot_backup", self.hot_backup()), ("dump", dumps)) if has}

    def hot_backup(self) -> str | None:
        """The name of the program that copies a running server, or CLONE."""
        if program := self._copier():
            return program.name
        return CLONE if self.build.plugin("mysql_clone") else None

    def back_up(self, layout: Layout, target: PurePosixPath) -> list[str]:
        defaults = f"--defaults-file={layout.run / 'my.cnf'}"
        return [str(self._copier()), defaults, "--backup", f"--target-dir={target}", *_to(layout)]

    def prepare(self, target: Path) -> list[str]:
        settings = target / "backup-my.cnf"
        defaults = f"--defaults-file={settings}" if settings.exists() else "--no-defaults"
        return [str(self._copier()), defaults, "--prepare", f"--target-dir={target}"]

    def dump(self, layout: Layout, file: PurePosixPath) -> list[str]:
        """Further options and then --databases go after this."""
        gtids = [] if self.identity.family == "mariadb" else ["--set-gtid-purged=OFF"]
        whole = ["--single-transaction", "--routines", "--events", "--hex-blob", *gtids]
        return [*self._program(*_DUMPERS), *_to(layout), *whole, f"--result-file={file}"]

    def run_file(self, layout: Layout, file: PurePosixPath) -> list[str]:
        client = [
            *self._program(*_CLIENTS),
            *_to(layout),
            "--binary-mode",
            "--max-allowed-packet=1G",
        ]
        return ["/bin/sh", "-c", 'exec "$@" <"$0"', str(file), *client]

    def decode_binlogs(self, files: Sequence[str], position: int, out: PurePosixPath) -> list[str]:
        program = self._program("mariadb-binlog", "mysqlbinlog")
        return [*program, f"--start-position={position}", f"--result-file={out}", *files]

    def finish_upgrade(self, layout: Layout) -> list[str] | None:
        """From 8.0.16 on, MySQL's server does this itself."""
        if self.identity.family != "mariadb" and self.identity.version >= (8, 0, 16):
            return None
        return [*self._program("mariadb-upgrade", "mysql_upgrade"), *_to(layout), "--force"]

    def _copier(self) -> Path | None:
        # PXC also bundles the XtraBackups of older series, and each refuses all but its own.
        series = ".".join(map(str, self.identity.version[:2]))
        bundled = self.build.find(f"bin/pxc_extra/pxb-{series}/bin/xtrabackup")
        return bundled or self.build.program(*_COPIERS)

    def _program(self, *names: str) -> list[str]:
        if not (found := self.build.program(*names)):
            raise Unavailable(
                "dump", f"{self.build.base} has no {names[-1]}. Add its client package."
            )
        return [str(found), "--no-defaults"]


def needs_newest(tool: str, server: Identity) -> bool:
    """Stable releases have a Percona Toolkit that sends SHOW SLAVE STATUS, which 8.4 dropped."""
    return tool.startswith("pt-") and server.family != "mariadb" and server.version >= (8, 4)


def binlog_position(restored: Path) -> tuple[str, int] | None:
    """Where the binlog goes on from a hot backup, once a server has started on it."""
    for note in (*restored.glob("*backup_binlog_info"), restored / "#clone" / "#status_recovery"):
        text = note.read_text(errors="replace") if note.is_file() else ""
        if found := re.search(r"([^/\s]+\.\d{6,})\s+(\d+)", text):
            return found[1], int(found[2])
    return None


def tool_environment(layout: Layout) -> dict[str, str]:
    # Even with --no-defaults, MySQL's clients would read the user's saved passwords.
    return {"MYSQL_TEST_LOGIN_FILE": str(layout.tmp / "none"), "LC_ALL": "C"}


def user_databases(session: SqlSession) -> list[str]:
    return sorted({name for (name,) in session.texts("SHOW DATABASES")} - SERVERS_OWN)


def load_clone_plugin(session: SqlSession) -> None:
    if not any(name == CLONE for name, *_ in session.query("SHOW PLUGINS")):
        session.execute("INSTALL PLUGIN clone SONAME 'mysql_clone.so'")


def clone_to(session: SqlSession, folder: PurePosixPath) -> None:
    session.execute("CLONE LOCAL DATA DIRECTORY = %s", (str(folder),))


def _to(layout: Layout) -> list[str]:
    return ["--user=root", f"--socket={layout.socket}"]
