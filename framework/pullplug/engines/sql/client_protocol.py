"""How an application reaches an SQL server, and how its stored keys are read."""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from pullplug.engines.client_protocol import (
    TEXT_BYTES,
    Account,
    NoSuchTable,
    PublicAddress,
    Request,
)
from pullplug.engines.identity import Identity
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.sql.server_objects import system_engine
from pullplug.engines.sql.session import as_sql, quote_name
from pullplug.engines.sql.wire import SqlConversation
from pullplug.engines.sql.written import StatementWatcher
from pullplug.engines.writes import ANY, WriteLog
from pullplug.runtimes.sandbox import Endpoint
from pullplug.runtimes.stream import Stream

# All but those that let a client write to a read-only server, or administer it.
_ORDINARY_PRIVILEGES = (
    "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, REFERENCES, LOCK TABLES, EXECUTE, "
    "CREATE TEMPORARY TABLES, CREATE VIEW, SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, EVENT, "
    "TRIGGER, PROCESS, SHOW DATABASES, REPLICATION CLIENT, REPLICATION SLAVE"
)
_FURTHER_WRITE = re.compile(
    rb"(?i);\s*((?:INSERT|REPLACE|UPDATE|DELETE|CALL|CREATE|ALTER|DROP|RENAME|TRUNCATE)\s[^;]{1,999})"
)
_NO_SUCH_TABLE = ("1049", "1146", "1932")
_TABLE = re.compile(r"\b(?:FROM|JOIN)\s+(?:(?:`[^`]+`|\w+)\.)?(?:`([^`]+)`|(\w+))", re.I)


class SqlClientProtocol:
    def __init__(self, identity: Identity) -> None:
        self._identity = identity

    def create_account(
        self, session: Session, endpoint: Endpoint, account: Account, clustered: bool
    ) -> bool:
        db, name = as_sql(session), (account.user, "localhost" if endpoint.socket else "%")
        if not clustered:
            db.execute("SET sql_log_bin = 0")
        db.execute(f"CREATE DATABASE IF NOT EXISTS {quote_name(account.database)}")
        db.execute("DROP USER IF EXISTS %s@%s", name)
        db.execute("CREATE USER %s@%s IDENTIFIED BY %s", (*name, account.password))
        db.execute(f"GRANT {_ORDINARY_PRIVILEGES if clustered else 'ALL'} ON *.* TO %s@%s", name)
        if never_synced := bool(system_engine(self._identity)):
            db.execute("FLUSH NO_WRITE_TO_BINLOG TABLES mysql.user")
        return not never_synced

    def url(self, account: Account, hosts: Sequence[str], replica_set: str) -> str:
        database = quote(account.database, safe="")
        return f"mysql://{account.user}:{account.password}@{hosts[0]}/{database}"

    def converse(
        self, client: Stream, server: Stream, account: Account, public: PublicAddress
    ) -> SqlConversation:
        return SqlConversation(client, server, account)

    def note_writes(self, request: Request, log: WriteLog) -> None:
        StatementWatcher(log, ANY)(request.text)
        if request.disturbs_audit and len(request.text.encode()) >= TEXT_BYTES:
            # Its text is cut short, and a further statement may follow.
            for further in _FURTHER_WRITE.finditer(request.message):
                StatementWatcher(log, ANY)(further[1])

    def stored_keys(self, session: Session, database: str, query: str) -> Counter[str]:
        db = as_sql(session)
        try:
            db.execute(f"USE {quote_name(database)}")
            db.execute("START TRANSACTION READ ONLY")
            cells = (row[0] for row in db.stream(query.encode()))
            return Counter(cell.decode(errors="replace") for cell in cells if cell is not None)
        except DatabaseError as error:
            if error.code not in _NO_SUCH_TABLE:
                raise
            raise NoSuchTable(error) from error

    def tables_in(self, query: str) -> set[str]:
        return {quoted or plain for quoted, plain in _TABLE.findall(query)}
