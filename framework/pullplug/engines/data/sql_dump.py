"""Loads a mysqldump file or a mydumper folder, without what in it leads to another server."""

import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from pullplug.decoding import as_utf8
from pullplug.engines.contents import DATABASE
from pullplug.engines.data.source import HEAD_BYTES, head, unpacked
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.classifier import verb
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.engines.sql.splitter import MYDUMPER_END, Splitter
from pullplug.errors import PullplugError
from pullplug.text import Progress

_START = rb"(?:/\*M?!\d*\s*)?"
# What is not run, and how the result says so. Locks only speed up a load.
_SKIPPED = {
    rb"(UN)?LOCK\s+TABLES?\b": "",
    rb"SET\s+(@@)?(GLOBAL\W+)gtid_|SET\s+@@SESSION\.SQL_LOG_BIN": "",
    # mydumper 0.10 writes these, which no server takes, before each routine of MySQL 8.
    rb"SET (character_set_\w+ =|collation_connection = (?!binary)[a-z\d]+)$": "",
    rb"(CHANGE|START|STOP|RESET)\s+(ALL\s+)?(MASTER|SLAVE|REPLICA|GROUP_REPLICATION)": (
        "The dump's statements that set up replication were not run."
    ),
    rb"SET\s+(@@)?(GLOBAL|PERSIST)": "The dump's SET GLOBAL statements were not run.",
    rb"INSTALL\s": "The dump's plugins were not installed.",
}
_PLACE = re.compile(rb"\b(?:DATA|INDEX) DIRECTORY\s*=?\s*'(?:[^'\\]|\\.)*'", re.I)
_NAME = rb"`(?:[^`]|``)+`|'[^']+'|\"[^\"]+\""
_DEFINER = re.compile(rb"\bDEFINER\s*=\s*(%b)(?:@(%b))?" % (_NAME, _NAME), re.I)
MAY_BE_CUT_SHORT = 'It does not end with "Dump completed", so it may be cut short.'
_HEADER = re.compile(rb"-- (?:MySQL|MariaDB) dump \d")
_DUMPED_DATABASE = re.compile(rb"-- Host: [^\r\n]*? Database: ([^\r\n]*)")
_NEW_DATABASE = re.compile(rb"CREATE DATABASE [^`]*`((?:[^`]|``)+)`")
_MYDUMPER_FILE = re.compile(r"(.+?)(?:\..+?)??(?:-schema(-[a-z]+)?|())\.sql(?:\.gz|\.zst)?")
# In the order of loading: a table's definition has no suffix, and its rows have no "-schema".
_MYDUMPER_PARTS = ("-create", "-sequence", None, "rows", "-post", "-view", "-triggers")
_ENGINE_REPLACED, _NO_DATABASE, _ACCOUNT_EXISTS = "1266", "1046", "1396"
_UNKNOWN_DATABASE = "1049"
# The database or the account is there already.
_HARMLESS = {"1007": rb"CREATE", _ACCOUNT_EXISTS: rb"CREATE\s+(USER|ROLE)"}
_HINTS = {
    "1273": "The dump is of another family or a newer version. Choose that one with --dbms.",
    "1064": "The dump is damaged, cut short, or of another family or version.",
    "3185": "The table is encrypted, and pullplug opens no real keys. Dump it without ENCRYPTION.",
    "1005": "If the table is encrypted, dump it without that: pullplug opens no real keys.",
}


class DumpLoader:
    def __init__(self, db: SqlSession, note: Callable[[str], None], mariadb: bool) -> None:
        self._db, self._note, self._mariadb = db, note, mariadb
        self._skipped = {re.compile(_START + b"(?:%b)" % k, re.I): v for k, v in _SKIPPED.items()}
        self._unnamed = DATABASE
        self._progress = Progress("loading your dump")

    def load_file(self, path: Path) -> None:
        """A dump of one database goes into the database that its heading names."""
        with unpacked(path) as file:
            start = next(as_utf8(file), b"")[:HEAD_BYTES]
        if (named := _DUMPED_DATABASE.search(start)) and named[1].strip():
            self._unnamed = named[1].strip().decode(errors="replace")
        ending = self._load(path, b";")
        if _HEADER.search(start) and b"-- Dump completed" not in ending:
            self._note(MAY_BE_CUT_SHORT)

    def load_mydumper(self, folder: Path) -> None:
        if not (folder / "metadata").exists():
            raise PullplugError(f"{folder} has no file `metadata`, so mydumper did not finish.")
        if other := next(folder.glob("*.dat*"), None):
            raise PullplugError(f"{other} is not SQL. Run mydumper without --csv or --load-data.")
        found = filter(None, (_MYDUMPER_FILE.fullmatch(path.name) for path in folder.iterdir()))
        databases: dict[str, str] = {}
        for name in sorted(found, key=_loading_order):
            path = folder / name[0]
            if name[2] == "-create" and (made := _NEW_DATABASE.search(head(path))):
                databases[name[1]] = made[1].decode().replace("``", "`")
            elif name[2] != "-create":
                self._use(databases.get(name[1], name[1]))
            self._db.execute("SET NAMES utf8mb4, foreign_key_checks = 0")
            self._db.execute("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'")
            self._load(path, MYDUMPER_END)

    def _load(self, path: Path, delimiter: bytes) -> bytes:
        """Returns the comments that end the file."""
        with unpacked(path) as file:
            splitter = Splitter(as_utf8(file), path, delimiter)
            for line, text in splitter.statements():
                try:
                    self._run(text)
                except DatabaseError as error:
                    raise PullplugError(
                        f"{path}, line {line}: the server refused this {verb(text[:200])} "
                        f"statement: {error}. {_HINTS.get(error.code, '')}".rstrip()
                    ) from None
                self._progress.advance(len(text))
        self._db.execute("COMMIT")
        return splitter.last_comments

    def _run(self, text: bytes) -> None:
        word = verb(text[:200])
        if word in ("INSERT", "REPLACE"):
            return self._send(text)
        for pattern, said in self._skipped.items():
            if pattern.match(text):
                return self._note(said) if said else None
        if word in ("CREATE", "ALTER"):
            text, moved = _PLACE.subn(b"", text)
            if moved:
                self._note("Tables with a DATA DIRECTORY were put inside the datadir.")
            if made := add_definer(self._db, text, self._mariadb):
                self._note(f"The dump lacks its definer {made}, which was made with every right.")
        self._send(text)
        warnings = self._db.texts("SHOW WARNINGS") if word == "CREATE" else []
        for said in (message for _, code, message in warnings if code == _ENGINE_REPLACED):
            self._note(f"An engine of the dump is not loaded here. {said}.")

    def _send(self, text: bytes) -> None:
        try:
            deque(self._db.stream(text), maxlen=0)
        except DatabaseError as error:
            if error.code == _NO_DATABASE:
                self._use(self._unnamed)
                deque(self._db.stream(text), maxlen=0)
            elif error.code == _UNKNOWN_DATABASE and verb(text) == "USE":
                self._use(text[3:].strip().decode().strip("`").replace("``", "`"))
            elif not re.match(_START + _HARMLESS.get(error.code, b"(?!)"), text, re.I):
                raise

    def _use(self, database: str) -> None:
        self._db.execute(f"CREATE DATABASE IF NOT EXISTS {quote_name(database)}")
        self._db.execute(f"USE {quote_name(database)}")


def add_definer(db: SqlSession, definition: bytes, mariadb: bool) -> str:
    """Make the definer of a view, trigger or routine if it is missing, and then return its name.

    A dump has no accounts, and such an object cannot be used without that one.
    """
    if not (definer := _DEFINER.search(definition, 0, 1000)):
        return ""
    user, host = (part[1:-1].decode().replace("``", "`") for part in definer.groups(b"``"))
    is_role = mariadb and not host
    account = quote_name(user) if is_role else f"{quote_name(user)}@{quote_name(host or '%')}"
    db.execute("FLUSH NO_WRITE_TO_BINLOG PRIVILEGES")  # A dump may have filled their tables.
    try:
        db.execute(f"CREATE ROLE {account}" if is_role else f"CREATE USER {account} ACCOUNT LOCK")
    except DatabaseError as error:
        if error.code == _ACCOUNT_EXISTS:
            return ""
        raise
    db.execute(f"GRANT ALL ON *.* TO {account}")
    return account


def _loading_order(name: re.Match[str]) -> tuple[int, str]:
    part = "rows" if name[3] is not None else name[2]
    return _MYDUMPER_PARTS.index(part) if part in _MYDUMPER_PARTS else 0, name[0]


def lost_by_dumping(definition: str) -> str:
    """What mysqldump does not keep of a table's rows; empty if it keeps all."""
    if re.search(r"^  `.*` float\b", definition, re.M):
        return "a dump rounds each FLOAT to six digits"
    return "a dump leaves out their history" if "WITH SYSTEM VERSIONING" in definition else ""
