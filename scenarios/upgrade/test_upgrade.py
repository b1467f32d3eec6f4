"""An upgrade keeps every acknowledged write, or refuses clearly and the old version does."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from pullplug import Bank, Before, CrashPoint, Lab, Ledger, Server

MYSQL = pytest.mark.dbms("mysql", "percona", "pxc")
MARIADB, MONGO = pytest.mark.dbms("mariadb"), pytest.mark.dbms("mongo")


def upgrade_under_load(
    lab: Lab, server: Server, end: Callable[[], None], kill_at: CrashPoint | None = None
) -> None:
    with lab.load(server, Ledger()) as ledger, lab.load(server, Bank(clients=2)) as bank:
        bank.wait_for(acknowledged=20)
        ledger.wait_for(acknowledged=300)
        end()
        upgrade = server.upgrade(kill_at, tap=False)
        ledger.wait_for(acknowledged=100)
    lab.measure("Upgrade", ["outcome", "seconds"], [(upgrade.outcome, upgrade.seconds)])


@pytest.fixture
def server(lab: Lab) -> Server:
    lab.require("upgrade")
    return lab.server()


def test_after_a_clean_stop(lab: Lab, server: Server) -> None:
    upgrade_under_load(lab, server, server.stop)


def test_after_a_crash(lab: Lab, server: Server) -> None:
    upgrade_under_load(lab, server, server.kill)


@pytest.mark.parametrize(
    "point",
    [
        pytest.param(Before("sync", "redo", nth=20), marks=MYSQL),
        # While mariadb-upgrade rebuilds the system tables.
        pytest.param(Before("rename", "any", nth=6), marks=MARIADB),
        # As the new feature compatibility version is set.
        pytest.param(Before("sync", "journal", nth=10), marks=MONGO),
    ],
    ids=str,
)
def test_killed_in_the_middle(lab: Lab, server: Server, point: CrashPoint) -> None:
    upgrade_under_load(lab, server, server.stop, kill_at=point)


@pytest.mark.control("lost_write", allows=["binlog_mismatch"])
def test_an_older_datadir_is_noticed(lab: Lab, server: Server, tmp_path: Path) -> None:
    """The wrong copy is upgraded, as can happen after a rehearsal."""
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=100)
        server.stop()
        shutil.copytree(server.datadir, tmp_path / "rehearsal")
        server.restart()
        ledger.wait_for(acknowledged=100)
        server.stop()
        shutil.rmtree(server.datadir)
        shutil.copytree(tmp_path / "rehearsal", server.datadir)
        server.upgrade(tap=False)
