"""A second crash, in the middle of recovery, loses nothing more."""

import pytest

from pullplug import Bank, Before, CrashPoint, Lab, Ledger

SQL, MYSQL, MONGO = (
    pytest.mark.dbms("sql"),
    pytest.mark.dbms("mysql", "percona", "pxc"),
    pytest.mark.dbms("mongo"),
)


@pytest.mark.parametrize(
    "point",
    [
        pytest.param(Before("write", "redo"), marks=SQL),
        pytest.param(Before("sync", "binlog_index"), marks=SQL),
        pytest.param(Before("rename", "binlog_index"), marks=MYSQL),
        pytest.param(Before("sync", "binlog", nth=2), marks=MYSQL),
        pytest.param(Before("write", "data", nth=3), marks=MONGO),
        pytest.param(Before("sync", "data"), marks=MONGO),
    ],
    ids=str,
)
def test_kill_during_recovery(lab: Lab, point: CrashPoint) -> None:
    server = lab.server()
    with lab.load(server, Ledger()) as ledger, lab.load(server, Bank(clients=2)) as bank:
        ledger.wait_for(acknowledged=500)
        bank.wait_for(acknowledged=20)
        server.kill()
        server.interrupt_recovery(at=point)
        server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()
