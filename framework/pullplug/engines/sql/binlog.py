"""Reads a binlog through the server, so that it works encrypted, compressed and in a container.

A workload's statement has a comment with its operation's number, which row-based logging
keeps in a Rows_query or Annotate_rows event.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pymysql.converters import escape_string

from pullplug.engines.binlog_cache import BinlogCache
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.binlog_damage import (
    FIRST_EVENT,
    ends_in_zeros,
    half_transaction_bytes,
    is_torn_at_a_block,
)
from pullplug.engines.sql.logged_count import LoggedCount
from pullplug.engines.sql.session import SqlSession
from pullplug.history.events import Binlog, BinlogFile, GtidSet

_MARK = re.compile(r"/\*op (\d+)\*/")
_GTID = re.compile(r"'([^']+):(\d+)'|GTID (\d+-\d+)-(\d+)")
_XA_STATES = {"XA PREPARE": "prepared", "XA COMMIT": "committed", "XA ROLLBACK": "absent"}
_PAGE_EVENTS = 20_000


def mark(op: int) -> str:
    return f"/*op {op}*/"


def read_binlog(
    session: SqlSession, cache: BinlogCache, datadir: Path | None, mariadb: bool
) -> Binlog | None:
    if not session.value("SELECT @@global.log_bin"):
        return None
    # Others may still commit. What the server claims to have logged is read before the files,
    # and what it has executed after them, so that neither comparison can go wrong by a race.
    logged = read_gtids(session, mariadb, purged=False)
    now = {name: int(size) for name, size, *_ in session.query("SHOW BINARY LOGS")}
    changed = {
        name: _read_file(session, name, now[name], datadir) for name in cache.changed(now, datadir)
    }
    return Binlog(list(now), changed, read_gtids(session, mariadb, purged=True), logged, mariadb)


class GrowingBinlog:
    """Follows the binlog of a running server, and reads each event once."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[int, LoggedCount]] = {}

    def count(self, session: SqlSession) -> int | None:
        """How many of the user's transactions it has; None without a binlog."""
        if not session.value("SELECT @@global.log_bin"):
            return None
        earlier, self._files = self._files, {}
        for name, size, *_ in session.query("SHOW BINARY LOGS"):
            position, whole = earlier.get(name, (FIRST_EVENT, LoggedCount()))
            if size < position:  # It was deleted, and has begun again.
                position, whole = FIRST_EVENT, LoggedCount()
            for kind, info in read_events(session, name, position) if size > position else ():
                whole.add(kind, info)
            self._files[name] = (size, whole)
        return sum(whole.count for _, whole in self._files.values())


def statements(session: SqlSession) -> Iterator[str]:
    """The text of every Query event."""
    for name, *_ in session.query("SHOW BINARY LOGS"):
        try:
            yield from (
                info for kind, info in read_events(session, name) if kind.startswith("Query")
            )
        except DatabaseError as error:
            # The audit reports a damaged file. Its events up to the damage still count.
            if error.disconnected:
                raise


def has_xa_rollback(session: SqlSession, xid: str) -> bool:
    """Whether the last that the binlog says of an XA transaction is that it was rolled back."""
    if not session.value("SELECT @@global.log_bin"):
        return False
    own = f" X'{xid.encode(errors='replace').hex()}',"
    steps = [text for text in statements(session) if text.startswith("XA ") and own in text]
    return bool(steps) and steps[-1].startswith("XA ROLLBACK")


def xa_state(session: SqlSession, xid: str) -> str | None:
    """How far the binlog has an XA transaction; None without a binlog."""
    if not session.value("SELECT @@global.log_bin"):
        return None
    said, state = f"X'{xid.encode().hex()}',".upper(), "absent"
    for name, *_ in session.query("SHOW BINARY LOGS"):
        for info in (info.upper() for _, info in read_events(session, name)):
            if said in info:
                state = next((s for verb, s in _XA_STATES.items() if verb in info), state)
    return state


def _read_file(session: SqlSession, name: str, size: int, datadir: Path | None) -> BinlogFile:
    ops: list[int] = []
    gtids: list[tuple[str, int]] = []
    open_ops: list[int] = []
    unfinished, problem, whole = False, "", LoggedCount()
    try:
        for kind, info in read_events(session, name):
            whole.add(kind, info)
            if kind in ("Gtid", "Anonymous_Gtid"):
                open_ops, unfinished = [], info.startswith("BEGIN GTID")
                gtids += filter(None, [parse_gtid(info)])
            elif kind == "Xid" or info == "COMMIT":
                ops += open_ops
                open_ops, unfinished = [], False
            elif info == "ROLLBACK":
                unfinished = False
            elif found := _MARK.search(info):
                open_ops.append(int(found[1]))
    except DatabaseError as error:
        if error.disconnected:
            raise
        problem = str(error)
    # MariaDB's recovery leaves half a transaction in place, and rightly gives its GTID out again.
    zeros = bool(problem and datadir and ends_in_zeros(datadir / name))
    half = half_transaction_bytes(datadir / name) if problem and unfinished and datadir else 0
    torn = bool(problem and datadir and is_torn_at_a_block(datadir / name))
    gtids = gtids[:-1] if unfinished else gtids
    return BinlogFile(ops, gtids, problem, size, zeros, whole.count, half, torn)


def read_events(
    session: SqlSession, name: str, position: int = FIRST_EVENT
) -> Iterator[tuple[str, str]]:
    """The kind and the text of each event in a file, from this position on."""
    while True:
        try:
            page = _page(session, name, position, _PAGE_EVENTS)
        except DatabaseError as error:
            if not error.disconnected:
                yield from ((e[2], _text(e[5])) for e in _before_damage(session, name, position))
            raise
        last = len(page) < _PAGE_EVENTS or page[-1][1] == position
        if not last:
            # The events of a compressed transaction share a position, so the next page starts
            # with all those at the last one.
            position = page[-1][1]
            page = [event for event in page if event[1] != position]
        yield from ((event[2], _text(event[5])) for event in page)
        if last:
            return


def _page(session: SqlSession, name: str, position: int, limit: int) -> list[tuple[Any, ...]]:
    # Undecoded, since a statement's text can hold any bytes.
    query = f"SHOW BINLOG EVENTS IN '{escape_string(name)}' FROM {position} LIMIT {limit}"
    rows = session.stream(query.encode())
    return [(row[0], int(row[1] or 0), _text(row[2]), *row[3:]) for row in rows]


def _before_damage(session: SqlSession, name: str, position: int) -> list[tuple[Any, ...]]:
    """One bad event fails its whole page, so find the longest page that stops short of it."""
    good: list[tuple[Any, ...]] = []
    low, high = 0, _PAGE_EVENTS
    while high - low > 1:
        middle = (low + high) // 2
        try:
            good, low = _page(session, name, position, middle), middle
        except DatabaseError as error:
            if error.disconnected:
                raise
            high = middle
    return good


def _text(info: Any) -> str:
    return info.decode(errors="replace") if isinstance(info, bytes) else info or ""


def read_gtids(session: SqlSession, mariadb: bool, purged: bool) -> GtidSet:
    """Those that the server has executed; without `purged`, those that its binlog should hold."""
    if mariadb:
        # Its state is the last GTID of each domain and server.
        state = re.findall(r"(\d+-\d+)-(\d+)", session.value("SELECT @@gtid_binlog_state"))
        return {source: [(1 if purged else int(last), int(last))] for source, last in state}
    executed = "@@global.gtid_executed"
    wanted = executed if purged else f"GTID_SUBTRACT({executed}, @@global.gtid_purged)"
    return parse_gtid_set(_text(session.value(f"SELECT {wanted}")))


def parse_gtid(info: str) -> tuple[str, int] | None:
    """The source and the number in a Gtid event."""
    found = _GTID.search(info)
    return (found[1] or found[3], int(found[2] or found[4])) if found else None


def parse_gtid_set(text: str) -> GtidSet:
    found: GtidSet = {}
    for member in filter(None, re.sub(r"\s", "", text).split(",")):
        uuid, *parts = member.split(":")
        source = uuid
        for part in parts:
            if part[0].isdigit():
                first, _, last = part.partition("-")
                found.setdefault(source, []).append((int(first), int(last or first)))
            else:
                source = f"{uuid}:{part}"  # A tag, since 8.3.
    return found
