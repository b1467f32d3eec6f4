"""One two-phase XA transaction, and what the engine and the binlog made of it."""

import contextlib
from collections.abc import Iterator

from pullplug.engines.contents import DATABASE
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.binlog import xa_state
from pullplug.engines.sql.session import as_sql
from pullplug.history.events import XaRead
from pullplug.nodes.node import Node


class XaCommit:
    """Call it to run the transaction. The next check reads what became of it."""

    def __init__(self, node: Node, name: str) -> None:
        self._node, self._name = node, name
        self._told: str | None = None
        self._sent_commit = False
        with node.admin() as admin:
            db = as_sql(admin.session)
            db.use(DATABASE)
            db.execute(f"CREATE TABLE {self._table} (id INT PRIMARY KEY) ENGINE=InnoDB")
            admin.make_durable()

    @property
    def _table(self) -> str:
        return f"{DATABASE}.{self._name}"

    def __call__(self) -> None:
        xid = f"'{self._name}'"
        with contextlib.closing(as_sql(self._node.connect())) as db:
            self._told = "absent"
            try:
                for step in (
                    f"XA START {xid}",
                    f"INSERT INTO {self._table} VALUES (1)",
                    f"XA END {xid}",
                ):
                    db.execute(step)
                db.execute(f"XA PREPARE {xid}")
                self._told, self._sent_commit = "prepared", True
                db.execute(f"XA COMMIT {xid}")
                self._told = "committed"
            except DatabaseError as error:
                if not error.disconnected:
                    raise

    def read(self, admin: Admin) -> Iterator[XaRead]:
        told, self._told = self._told, None
        if told is None:
            return
        db = as_sql(admin.session)
        prepared = any(self._name in str(row[3]) for row in db.query("XA RECOVER"))
        committed = db.value(f"SELECT COUNT(*) FROM {self._table}")
        engine = "prepared" if prepared else "committed" if committed else "absent"
        yield XaRead(self._node.name, told, self._sent_commit, engine, xa_state(db, self._name))
        if prepared:  # As its transaction manager would. A clean stop waits for none.
            db.execute(f"XA {'COMMIT' if self._sent_commit else 'ROLLBACK'} '{self._name}'")
