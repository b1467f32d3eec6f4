"""An acknowledged commit survives SIGKILL at each step of the commit path."""

import pytest

from pullplug import Bank, Before, CrashPoint, Lab, Ledger

pytestmark = pytest.mark.every_server

SQL_POINTS = [
    Before("write", "redo"),
    Before("sync", "redo"),
    Before("write", "binlog"),
    Before("sync", "binlog"),
]
MONGO_POINTS = [Before("write", "journal"), Before("sync", "journal")]


@pytest.mark.parametrize(
    "point",
    [
        *(pytest.param(point, marks=pytest.mark.dbms("sql")) for point in SQL_POINTS),
        *(pytest.param(point, marks=pytest.mark.dbms("mongo")) for point in MONGO_POINTS),
    ],
    ids=str,
)
def test_kill_mid_commit(lab: Lab, point: CrashPoint) -> None:
    server = lab.server()
    with lab.load(server, Ledger()) as ledger, lab.load(server, Bank(clients=2)) as bank:
        ledger.wait_for(acknowledged=500)
        bank.wait_for(acknowledged=20)
        server.kill(at=point)
        server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()


@pytest.mark.dbms("mongo")
@pytest.mark.parametrize("concern", [None, {"w": 1, "j": True}], ids=["usual", "w1-j"])
@pytest.mark.parametrize("point", MONGO_POINTS, ids=str)
def test_kill_standalone(lab: Lab, point: CrashPoint, concern: dict[str, int] | None) -> None:
    """A standalone server recovers from its journal, and a replica set from its oplog."""
    server = lab.server(standalone=True, write_concern=concern)
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=500)
        server.kill(at=point)
        server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()
