"""Which objects an SQL statement may change. It errs towards naming too many."""

import re
from collections.abc import Sequence

from pullplug.engines.contents import ObjectKind, StoredObject
from pullplug.engines.sql.classifier import SqlKind, kind_of, kinds_in, verb
from pullplug.engines.sql.lexicon import QUOTED_OR_COMMENT
from pullplug.engines.writes import ANY, ANY_WAY, SERVER, UNCOUNTED, Name, WriteLog, Writes, covers

_WORD = r"`(?>[^`]|``)++`|\"[^\"]++\"|[\w$]++"
_NAME = re.compile(rf"(?:({_WORD})\s*\.\s*)?({_WORD})(\s*\()?")
_QUOTED_OR_COMMENT = re.compile(QUOTED_OR_COMMENT.decode(), re.S)
# For each verb that writes rows, the part of a statement that names all that it writes to.
_INTO = r".*?(?=\(|\s(VALUES|SELECT|SET)\s)|.*"
_TARGETS = {
    "INSERT": _INTO,
    "REPLACE": _INTO,
    "UPDATE": r"[^(]*?\sSET\s|.*",
    "DELETE": r"[^(]*?\sWHERE\s|.*",
    "CALL": r"[^(]*",
    **dict.fromkeys(("TRUNCATE", "LOAD", "WITH"), r".*"),
}
_HARMLESS = re.compile(
    r"(SELECT|SET(?!\s+(PASSWORD|DEFAULT|PERSIST|STATEMENT))|DO|SHOW|EXPLAIN|DESC|DESCRIBE|START"
    r"|BEGIN(?!\s+NOT)|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|LOCK|UNLOCK|FLUSH|KILL|CHECK|CHECKSUM"
    r"|ANALYZE\s+TABLE|DROP\s+TEMPORARY|TABLE|HANDLER|PURGE)\b|\(",
    re.I,
)
_WAYS = {"INSERT": ("added",), "UPDATE": ("changed",), "DELETE": ("removed",)}
_COUNTED_BY_THE_SERVER = (*_WAYS, "REPLACE")
_STAYS_OPEN = (*_COUNTED_BY_THE_SERVER, "SELECT", "SHOW", "ROLLBACK", "SAVEPOINT", "RELEASE")
_ONE_TABLE = re.compile(
    rf"(?:INSERT\s+(?:IGNORE\s+)?INTO|DELETE\s+FROM|UPDATE)\s+((?:(?:{_WORD})\.)?(?:{_WORD}))\s*"
    r"(?:\(|$|(?:VALUES?|SELECT|SET|WHERE|ORDER|LIMIT)\b)(?!.*\b(?:DUPLICATE|RETURNING)\b)",
    re.I | re.S,
)
_RENAMES = re.compile(r"\bRENAME\b(?!\s+(COLUMN|INDEX|KEY|USER))|\bEXCHANGE\s+PARTITION", re.I)
_INNER_WRITE = re.compile(
    r"\b(?=((?:INSERT|REPLACE|UPDATE|DELETE|TRUNCATE|LOAD|CALL|CREATE|ALTER|DROP|RENAME|EXECUTE)"
    r"\b(?!\s*\()[^;]*))",
    re.I,
)
_HEAD = re.compile(r".*?\b(PROCEDURE|FUNCTION|EVENT|PACKAGE|FOR\s+EACH\s+ROW)\b", re.I | re.S)
_KEEPS_TABLES = ("CREATE", "ALTER", "DROP", "GRANT", "REVOKE", "OPTIMIZE", "ANALYZE")
_TAKES_ROWS = re.compile(
    r"\b(DROP|REPLACE)\s+(TEMPORARY\s+)?(TABLES?|DATABASE|SCHEMA|SEQUENCE)\b"
    r"|\bRENAME\b(?!\s+(COLUMN|INDEX|KEY))|\b(IGNORE|TABLESPACE|BLACKHOLE|VERSIONING)\b"
    r"|\b(DROP|TRUNCATE|EXCHANGE|CONVERT|REPAIR|TO)\s+PARTITION\b",
    re.I,
)
_NEW_TABLE = re.compile(r"CREATE\s+(TEMPORARY\s+)?TABLE\b", re.I)
_WHOLE_DATABASE = re.compile(r"(DROP|REPLACE)\s+(DATABASE|SCHEMA)\b", re.I)
_OF_THE_SERVER = re.compile(
    r"GRANT|REVOKE|(UN)?INSTALL|SET|RESET|\w+\s+(OR\s+REPLACE\s+)?(USER|ROLE|SERVER|TABLESPACE)\b",
    re.I,
)
_DYNAMIC = re.compile(r"\b(EXECUTE|BINLOG)\b|\bevent_scheduler\b", re.I)
_CASCADES = re.compile(r"REFERENCES (.+?) \(.* ON (?:DELETE|UPDATE) (?:CASCADE|SET)")
_PARENTS = re.compile(r"REFERENCES (.+?) \(")
_FIRED_BY = re.compile(r"\bON\b(.+?)\bFOR\s+EACH\s+ROW", re.I | re.S)
_VIEW_DEPTH = 3


class StatementWatcher:
    """Follows one connection, and notes in a log what it may change."""

    def __init__(self, log: WriteLog, database: str) -> None:
        self._log, self._database = log, database
        self._latest = ("", 0)
        self._uncommitted: list[tuple[str, int, int]] = []
        """Each statement, its count of rows, and how many of the log's readings know of it."""
        self._certain = Writes()
        """What the open transaction has surely done, if it is committed."""
        self._is_answered, self._has_temporary = True, False

    def __call__(self, statement: str | bytes) -> None:
        text = statement if isinstance(statement, str) else statement.decode(errors="replace")
        self._latest = text, len(self._log)
        self._has_temporary |= "TEMPORARY" in text[:200].upper()
        if not self._is_answered:  # An error may have rolled the transaction back.
            self._certain = Writes()
        self._is_answered = False
        if self._log or "USE" in text[:200].upper():
            self._note(text, UNCOUNTED, self._log)
        if self._uncommitted and verb(text) not in _STAYS_OPEN:
            self._may_commit()

    def answered(self, rows: int, in_transaction: bool) -> None:
        """The server has said how many rows the latest statement touched."""
        (text, readings), self._is_answered = self._latest, True
        if not (readings or in_transaction or self._uncommitted):
            return
        is_counted = verb(text) in _COUNTED_BY_THE_SERVER
        if is_counted and len(list(kinds_in(text))) == 1:
            # Until its commit, a write excuses nothing in a table that has transactions.
            if readings:
                counted, pending = (0, rows) if in_transaction else (rows, 0)
                self._note(text, counted - UNCOUNTED, self._log[:readings], pending)
            self._uncommitted += [(text, rows, 0)] if in_transaction else []
            self._note_certain(text, rows)
        elif in_transaction and verb(text) not in ("SELECT", "BEGIN"):
            self._uncommitted.append((text, UNCOUNTED, readings))
        if verb(text) in ("ROLLBACK", "XA") or (in_transaction and verb(text) not in _STAYS_OPEN):
            self._certain = Writes()
        if not in_transaction:
            if verb(text) != "ROLLBACK":
                self._may_commit()
            for since in self._log[:readings]:
                since.include(self._certain)
            self._uncommitted, self._certain = [], Writes()

    def _note_certain(self, text: str, rows: int) -> None:
        """Only a write to one table says whose rows it counts. A temporary one may hide another."""
        if not self._has_temporary and (found := _ONE_TABLE.match(_without_texts(text).strip())):
            (way,), (table,) = _WAYS[verb(text)], names(found[1], self._database)
            self._certain.acknowledged[way, table] += rows

    def _may_commit(self) -> None:
        for text, rows, readings in self._uncommitted:
            if untold := self._log[readings:]:
                self._note(text, rows, untold)
        self._uncommitted = [(text, rows, len(self._log)) for text, rows, _ in self._uncommitted]

    def _note(self, request: str, rows: int, readings: WriteLog, pending: int = 0) -> None:
        for text in _without_texts(request).split(";"):
            writes = self._writes_of(text.strip(), rows, pending)
            for since in readings:
                since.include(writes)

    def _writes_of(self, text: str, rows: int, pending: int) -> Writes:
        """`pending` is how many rows it has written that are not committed."""
        writes, word = Writes(), verb(text)
        if word == "ANALYZE" and kind_of(text) == SqlKind.WRITE:
            word = "WITH"  # It runs the write that follows it, as WITH does.
        if word == "USE":
            self._database = ANY if self._database == ANY else _bare(text[3:].strip())
        elif _DYNAMIC.search(text[:60]) and word in ("EXECUTE", "BINLOG", "SET"):
            writes.is_unknown = True
        elif word == "XA":
            writes.ends_xa = bool(re.match(r"XA\s+(COMMIT|ROLLBACK)", text, re.I))
        elif word in _TARGETS and (part := re.match(_TARGETS[word], text, re.I | re.S)):
            targets = names(part[0], self._database)
            ways = ANY_WAY if re.search(r"\bDUPLICATE\s+KEY\b", text, re.I) else _WAYS.get(word)
            counted = rows if word in _COUNTED_BY_THE_SERVER else UNCOUNTED
            writes.count(targets, ways or ANY_WAY, counted)
            writes.in_transaction.update(dict.fromkeys(targets, pending))
            writes.rows |= names(text, self._database, called=True)
            writes.is_unknown = any(database == "mysql" for database, _ in targets)
        elif _HARMLESS.match(text) or _NEW_TABLE.match(text):
            writes.rows |= names(text, self._database, called=True)
            writes.created |= names(text, self._database) if word == "CREATE" else set()
        else:
            found = names(text, self._database)
            writes.definitions |= found | {(name, name) for _, name in found}
            if word not in _KEEPS_TABLES or _TAKES_ROWS.search(text):
                writes.drop(*found)
            elif word == "ALTER":
                writes.changed.update(dict.fromkeys(found, UNCOUNTED))
            writes.renamed |= found if _RENAMES.search(text) else set()
            if _WHOLE_DATABASE.search(text):
                writes.drop(*((name, ANY) for _, name in found))
            if _OF_THE_SERVER.match(text):
                writes.definitions.add(SERVER)
        return writes


def names(text: str, database: str, called: bool = False) -> set[Name]:
    """Every word that could name an object; with `called`, those with a bracket after them."""
    return {
        (_bare(within or database), _bare(name))
        for within, name, bracket in _NAME.findall(text)
        if bracket or not called
    }


def with_consequences(writes: Writes, objects: Sequence[StoredObject]) -> Writes:
    """Add what the writes reach through views, routines, triggers and foreign keys."""
    (reach := Writes()).include(writes)
    if writes.ends_xa and any(item.kind == ObjectKind.PREPARED_XA for item in objects):
        reach.definitions.add(SERVER)
        reach.count([(ANY, ANY)], ANY_WAY)
    items = [item for item in objects if item.database and item.kind != ObjectKind.DATABASE]
    size = -1
    while size != (size := len(reach.rows)):
        for item in items:
            _follow_rows(item, reach)
    # A change to a table alters or breaks its triggers, its views and the keys that refer to it.
    for item in sorted(items, key=lambda item: item.kind == ObjectKind.VIEW) * _VIEW_DEPTH:
        is_table = item.kind == ObjectKind.TABLE
        text = " ".join(_PARENTS.findall(item.definition)) if is_table else item.definition
        altered = writes.definitions if is_table else reach.definitions
        if any(covers(altered, *name) for name in names(text, item.database)):
            reach.dependents.add(_own(item)) if is_table else reach.definitions.add(_own(item))
    return reach


def _follow_rows(item: StoredObject, reach: Writes) -> None:
    text, database = item.definition, item.database
    if item.kind == ObjectKind.TABLE:
        parents = names(" ".join(_CASCADES.findall(text)), database)
        if any(covers(reach.rows, *name) for name in parents):
            reach.count([_own(item)], ("changed", "removed"))
        return
    fired_by = _FIRED_BY.findall(text)[:1] if item.kind == ObjectKind.TRIGGER else []
    if any(covers(reach.rows, *name) for name in (_own(item), *names("".join(fired_by), database))):
        if item.kind == ObjectKind.VIEW:
            reach.count(names(_without_texts(text), database), ANY_WAY)
            return
        body = _HEAD.sub("", _without_texts(text), count=1)
        reach.rows |= names(body, database, called=True)
        for statement in _INNER_WRITE.findall(body):
            StatementWatcher([reach], database)(statement)


def _without_texts(sql: str) -> str:
    """What is in double quotes may be a name, and stays."""
    return _QUOTED_OR_COMMENT.sub(lambda found: found[0] if found[0][0] in '`"' else " ", sql)


def _own(item: StoredObject) -> Name:
    return item.database.lower(), item.name.lower()


def _bare(word: str) -> str:
    return word.strip('`"').replace("``", "`").lower()
