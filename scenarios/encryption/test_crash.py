"""Encrypted tables and logs lose nothing in a crash, even one in the middle of a key rotation."""

import pytest

from pullplug import Bank, Before, CrashPoint, Lab, Ledger

pytestmark = pytest.mark.dbms("sql")
MYSQL, MARIADB = pytest.mark.dbms("mysql", "percona", "pxc"), pytest.mark.dbms("mariadb")
CRASHES = pytest.mark.parametrize("crash", ["kill", "power_cut"])


@CRASHES
def test_crash(lab: Lab, crash: str) -> None:
    server = lab.server(encrypted=True)
    with lab.load(server, Ledger()) as ledger, lab.load(server, Bank(clients=2)) as bank:
        server.disk.sync()  # The keys were made long ago.
        bank.wait_for(acknowledged=20)
        ledger.wait_for(acknowledged=300)
        getattr(server, crash)()
        server.recover()
        ledger.wait_for(acknowledged=100)


@pytest.mark.parametrize(
    "point",
    [
        pytest.param(Before("create", "keyring"), marks=MYSQL),
        pytest.param(Before("write", "keyring", nth=2), marks=MYSQL),
        pytest.param(Before("unlink", "keyring"), marks=MYSQL),
        # MariaDB's key file never changes. Its tables are rebuilt with another key.
        pytest.param(Before("rename", "data"), marks=MARIADB),
        pytest.param(Before("unlink", "data"), marks=MARIADB),
    ],
    ids=str,
)
def test_kill_during_key_rotation(lab: Lab, point: CrashPoint) -> None:
    lab.require("tap")
    server = lab.server(encrypted=True)
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=300)
        server.kill(at=point, during=server.rotate_key)
        server.recover()
        server.rotate_key()
        ledger.wait_for(acknowledged=100)
        server.restart()


def test_power_cut_after_key_rotation(lab: Lab) -> None:
    lab.require("tap")
    server = lab.server(encrypted=True)
    with lab.load(server, Ledger()) as ledger:
        server.disk.sync()
        ledger.wait_for(acknowledged=300)
        server.rotate_key()
        server.power_cut()
        server.recover()
        ledger.wait_for(acknowledged=100)
