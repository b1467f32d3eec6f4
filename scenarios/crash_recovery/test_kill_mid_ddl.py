"""DDL that is killed part-way is applied whole or not at all, and leaves no files behind."""

from collections.abc import Mapping, Sequence

import pytest

from pullplug import Before, CrashPoint, Lab, Ledger

Statement = str | Mapping[str, object]

NAMES = [f"t{n}" for n in range(6)]
TABLES = [
    statement
    for name in NAMES
    for statement in (
        f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT) ENGINE=InnoDB",
        f"INSERT INTO {name} VALUES (1, 10), (2, 20), (3, 30)",
    )
]
SQL = {
    "alter": "ALTER TABLE t0 ADD COLUMN w INT DEFAULT 7, ALGORITHM=COPY",
    "rename": "RENAME TABLE " + ", ".join(f"{name} TO new_{name}" for name in NAMES),
    "drop": "DROP TABLE " + ", ".join(NAMES),
}
COLLECTION = [{"insert": "c", "documents": [{"_id": n, "v": n} for n in range(1000)]}]
INDEXES = {"createIndexes": "c", "indexes": [{"key": {k: 1}, "name": k} for k in ("v", "w")]}


def kill_mid_ddl(
    lab: Lab, prepare: Sequence[Statement], statement: Statement, point: CrashPoint
) -> None:
    lab.require("tap")
    server = lab.server()
    change = lab.schema_change(server, prepare, statement)
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=200)
        server.kill(at=point, during=change)
        server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()


@pytest.mark.dbms("sql")
@pytest.mark.parametrize(
    ("ddl", "point"),
    [
        ("alter", Before("rename", "data")),
        ("alter", Before("unlink", "data")),
        ("rename", Before("rename", "data", nth=3)),
        ("drop", Before("unlink", "data", nth=3)),
    ],
    ids=str,
)
def test_kill_mid_ddl(lab: Lab, ddl: str, point: CrashPoint) -> None:
    kill_mid_ddl(lab, TABLES, SQL[ddl], point)


@pytest.mark.dbms("mongo")
def test_kill_mid_index_build(lab: Lab) -> None:
    kill_mid_ddl(lab, COLLECTION, INDEXES, Before("create", "data", nth=2))
