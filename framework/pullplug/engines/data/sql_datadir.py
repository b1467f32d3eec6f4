"""What to copy of an SQL server's datadir or backup, and the settings that its files fix."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from pullplug.builds.spec import Version
from pullplug.engines.data.original import Files, list_files
from pullplug.engines.data.source import DataSource
from pullplug.engines.identity import Identity
from pullplug.engines.setup import Option
from pullplug.engines.sql.durability import SAFE_VALUES
from pullplug.errors import PullplugError
from pullplug.runtimes.sandbox import ELSEWHERE
from pullplug.text import listed

PERSISTED = "mysqld-auto.cnf"
_LOG = r"(?!aria_log\.).*\.\d{6,}(\.idx)?"
# What ties a datadir to its host, its peers or its keys, and what no server reads.
_NOT_COPIED = re.compile(
    r"lost\+found|\.(?!rocksdb$).*|(auto|my|mysqld-auto|backup-my|component_.*)\.cnf|mysqld\.my"
    r"|.*\.(err|pid|sock|sock\.lock|pem|flag)|(?!ddl_).*\.log(\.\d+)?(\.gz)?(?<!^tc\.log)"
    r"|core(\.\d+)?|ibtmp\d+|ib_buffer_pool|(multi-)?master(-.*)?\.info|.*relay.*\.(info|index)"
    rf"|.*\.(index|state)|{_LOG}|grastate\.dat|gvwstate\.dat|galera\.cache"
    r"|gcache\.page\.\d+|(xtrabackup|mariadb_backup)_.*"
)
_BINLOG = re.compile(r"(.+)\.\d{6,}")
# Recovery reads the newest binlog, and MariaDB's may go back to its last checkpoint.
_BINLOGS_NEEDED = 3
_NAMES_FILES = re.compile(r"mysql\.ibd|ib_logfile\d+|#innodb_redo/#ib_redo\d+")
_PARTITIONS_FOLDER = re.compile(rb"(?:DATA|INDEX) DIRECTORY = '(/[^']*)'")
_PERSISTED_DURABILITY = {*SAFE_VALUES, "innodb_flush_log_at_timeout"}
_LINKED = re.compile(r".+\.M[YA][DI]")
_LONGEST_PATH = 512
_DEFAULT_PAGE = 16384
_DEFAULT_SYSTEM_MB = 12


@dataclass
class SqlDatadir:
    files: Files
    options: list[Option] = field(default_factory=list)
    """What every server on these files must be started with."""
    binlogs: list[str] = field(default_factory=list)
    """Those that a recovery needs in order to decide on prepared transactions."""
    elsewhere: list[str] = field(default_factory=list)
    """The other folders that have its tables. The copy keeps what they hold under ELSEWHERE."""
    notes: list[str] = field(default_factory=list)
    older: bool = False
    """An older release series made it, and its system tables need a program to upgrade them."""

    def binlog_options(self) -> list[Option]:
        stem = PurePosixPath(self.binlogs[0]).stem if self.binlogs else ""
        return [("log_bin", stem)] if stem else []

    def write_binlog_index(self, copy: Path) -> None:
        """The original's index may name its files by absolute paths, which lead back to it."""
        for _, stem in self.binlog_options():
            (copy / f"{stem}.index").write_text("".join(f"./{name}\n" for name in self.binlogs))


def survey(source: DataSource, server: Identity) -> SqlDatadir:
    """Raises PullplugError if this server cannot take the files over."""
    folder = source.path
    _refuse_unprepared(folder)

    def wanted(name: str) -> bool:
        # A database may have any name, so only files and hidden folders go by the pattern.
        is_database = (folder / name).is_dir() and not name.startswith((".", "lost+found"))
        return "/" in name or is_database or not _NOT_COPIED.fullmatch(name)

    found = SqlDatadir(list_files(folder, wanted))
    if "ibdata1" not in found.files:
        raise PullplugError(
            f"{folder} has no ibdata1. If innodb_data_home_dir or innodb_log_group_home_dir puts "
            "InnoDB's files elsewhere, give a folder with links to them all, or a backup."
        )
    _check_maker(source, found, server)
    _take_remote_tables(folder, found, server)
    _take_binlogs(folder, found)
    _read_fixed_settings(found, server)
    if (persisted := folder / PERSISTED).is_file():
        _take_persisted(persisted.read_text(errors="replace"), found)
    if any(folder.glob("master*.info")):
        found.notes.append("Its link to a replication source was removed.")
    if (folder / "grastate.dat").exists():
        found.notes.append("Its membership of a Galera cluster was removed.")
    return found


def _take_persisted(text: str, found: SqlDatadir) -> None:
    """Those that bear on durability win over all other settings, as they do on the original."""
    settings = dict(re.findall(r'"(\w+)"\s*:\s*\{\s*"Value"\s*:\s*"([^"]*)"', text))
    used = [(name, value) for name, value in settings.items() if name in _PERSISTED_DURABILITY]
    found.options += used
    if used:
        shown = ", ".join(f"{name}={value}" for name, value in used)
        found.notes.append(f"It has persisted {shown}, which no other setting overrides.")
    if others := sorted(settings.keys() - _PERSISTED_DURABILITY):
        found.notes.append(
            f"Its other persisted settings were not used ({', '.join(others)}). Give those that "
            "matter with --dbms-set."
        )


def remove_logs(data: Path) -> None:
    """Remove the binlogs and relay logs of a copy. Each node begins its own."""
    for path in data.iterdir():
        if path.is_file() and re.fullmatch(rf"{_LOG}|.*\.(index|state|info)", path.name):
            path.unlink()


def _refuse_unprepared(folder: Path) -> None:
    for path in folder.glob("*backup_checkpoints"):
        state = re.search(r"backup_type\s*=\s*(\S+)", path.read_text(errors="replace"))
        if state and state[1] not in ("full-prepared", "log-applied"):
            raise PullplugError(
                f"{folder} is a backup that has not been prepared ({state[1]}). Run mariabackup "
                "or xtrabackup with --prepare on it first."
            )


def _check_maker(source: DataSource, found: SqlDatadir, server: Identity) -> None:
    files = found.files
    mariadb = any(name.startswith("mysql/") and name.endswith(".MAI") for name in files)
    version = () if "mysql.ibd" in files else _newest_system_table(files)
    if not version and "mysql.ibd" not in files:
        raise PullplugError(f"{source.path} has no system tables, so it is not a whole datadir.")
    family, series = "mariadb" if mariadb else "mysql", ".".join(map(str, version))
    maker = f"{'MariaDB' if mariadb else 'MySQL'} {series or '8 or later'}"
    newer = (version or (8,)) > server.version[:2]
    # MySQL upgrades from one series to the next alone, and only 8.0 reads the files of 5.7.
    too_old = not mariadb and bool(version) and server.version >= (8, 1)
    if mariadb != (server.family == "mariadb") or newer or too_old:
        raise PullplugError(
            f"{maker} made {source}, and {server} cannot take that over. Choose its version with "
            f"--dbms, keep it to one family with --dbms-data {family}:PATH, or give a dump."
        )
    if version and version < server.version[:2]:
        found.older = True
        found.notes.append(f"{maker} made it, and the copy was upgraded to {server}.")


def _newest_system_table(files: Files) -> Version:
    """Each .frm file has the version that wrote it, such as 101119, at a fixed place."""
    frms = (path for name, path in files.items() if re.fullmatch(r"mysql/\w+\.frm", name))
    tables = (data for data in map(Path.read_bytes, frms) if data.startswith(b"\xfe\x01"))
    newest = max((int.from_bytes(data[51:55], "little") for data in tables), default=0)
    return (newest // 10000, newest // 100 % 100) if newest else ()


def _take_remote_tables(folder: Path, found: SqlDatadir, server: Identity) -> None:
    """Definitions, links and redo records all name the originals, so the copies get their paths."""
    files, places = found.files, set[Path]()

    def take(source: Path, path: Path, in_database: bool) -> None:
        if not path.parent.is_dir():
            raise PullplugError(
                f"{folder} has a table in {path.parent}, which is not on this machine. Make an "
                "empty folder there, or give a dump."
            )
        files[f"{ELSEWHERE}{path.parent.resolve()}/{path.name}"] = source
        places.add(path.parents[in_database])

    for name, link in [each for each in files.items() if each[0].endswith(".isl")]:
        remote = folder / link.read_text(errors="surrogateescape").strip()
        # A backup has the table beside the link, and the link leads to the running server's.
        source = files.pop(f"{name.removesuffix('.isl')}.ibd", remote)
        if not source.is_file():
            raise PullplugError(f"{link} leads to {remote}, which is not there.")
        take(source, remote, in_database="/" in name)
    if linked := [
        path for name, path in files.items() if _LINKED.fullmatch(name) and path.is_symlink()
    ]:
        places.update(path.resolve().parent for path in linked)
        found.notes.append(
            "Its MyISAM and Aria files that are links were copied into the datadir, so their "
            "tables' definitions have no DATA DIRECTORY or INDEX DIRECTORY."
        )
    # Rebuilding a partitioned table of any engine makes its files where its definition says.
    for name in (name for name in list(files) if name.endswith(".par")):
        definition = files.get(f"{name.removesuffix('.par')}.frm", files[name]).read_bytes()
        named = (Path(os.fsdecode(each)) for each in _PARTITIONS_FOLDER.findall(definition))
        places.update(filter(Path.is_dir, named))
    # MySQL 8 has their paths in its dictionary, or after a crash in its redo log.
    naming = [path for name, path in files.items() if _NAMES_FILES.fullmatch(name)]
    stamped = [(path, path.stat().st_ctime_ns) for path in naming if "mysql.ibd" in files]
    for text in sorted({text for each in stamped for text in _paths_in(*each)}):
        path = _existing_tail(text.decode(errors="surrogateescape"))
        if path and not path.resolve().is_relative_to(folder.resolve()):
            in_database = path.parent.name in files and path.suffix == ".ibd"
            take(files.pop(f"{path.parent.name}/{path.name}", path), path, in_database)
    if not places:
        return
    found.elsewhere = sorted({str(place.resolve()) for place in places})
    if "mysql.ibd" in files:
        found.options.append(("innodb_directories", ";".join(sorted(map(str, places)))))
    else:
        hiding = "ignore_db_dirs" if server.family == "mariadb" else "ignore_db_dir"
        found.options.append((hiding, ELSEWHERE))
    found.notes.append(f"Its tables in {listed(found.elsewhere)} were copied too.")


@cache
def _paths_in(path: Path, unchanged_since: int) -> set[bytes]:
    """The stretches of text in a binary file that end as a tablespace's name does."""
    found, text = set(), b""
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            text = text[-_LONGEST_PATH:] + chunk
            for end in (each.end() for each in re.finditer(rb"\.ib[du]", text)):
                before = text[max(end - _LONGEST_PATH, 0) : end]
                found.add(re.split(rb"[\x00-\x1f]", before)[-1])
    return found


def _existing_tail(text: str) -> Path | None:
    """The path that ends this text. A byte of a record's header may look like a slash."""
    tails = (text[at:] for at, character in enumerate(text) if character == "/")
    return next((Path(tail) for tail in tails if os.path.isfile(tail)), None)


def _take_binlogs(folder: Path, found: SqlDatadir) -> None:
    indexes = [path for path in folder.glob("*.index") if "relay" not in path.name]
    for index in sorted(indexes, key=lambda path: path.stat().st_mtime, reverse=True):
        newest = index.read_text(errors="surrogateescape").splitlines()[-_BINLOGS_NEEDED:]
        for line in filter(_BINLOG.fullmatch, newest):
            name = PurePosixPath(line).name
            if path := next(filter(Path.is_file, (folder / name, folder / line)), None):
                found.files[name] = path
                found.binlogs.append(name)
        if found.binlogs:
            return


def _read_fixed_settings(found: SqlDatadir, server: Identity) -> None:
    files = found.files
    with files["ibdata1"].open("rb") as system:
        flags = int.from_bytes(system.read(58)[54:])
    # MariaDB's full_crc32 format sets bit 4, and keeps the page size in another place.
    shift = flags & 15 if flags & 16 else flags >> 6 & 15
    found.options.append(("innodb_page_size", str(512 << shift if shift else _DEFAULT_PAGE)))
    # Only a server that keeps the case of names writes capitals, apart from codes such as @0G.
    if any(re.search("[A-Z]", re.sub("@..", "", name)) for name in files if name.endswith(".frm")):
        found.options.append(("lower_case_table_names", "0"))
    count = sum(bool(re.fullmatch(r"ibdata\d+", name)) for name in files)
    sizes = [files[f"ibdata{n}"].stat().st_size >> 20 for n in range(1, count + 1)]
    sizes[-1] = min(sizes[-1], _DEFAULT_SYSTEM_MB)
    parts = ";".join(f"ibdata{n}:{size}M" for n, size in enumerate(sizes, 1))
    found.options.append(("innodb_data_file_path", f"{parts}:autoextend"))
    if "mysql.ibd" not in files and (server.family == "mariadb" or server.version < (8,)):
        undo = sum(bool(re.fullmatch(r"undo\d{3}", name)) for name in files)
        found.options.append(("innodb_undo_tablespaces", str(undo)))
