"""After the datadir is lost, a backup and the binlogs give back every acknowledged commit."""

import pytest

from pullplug import Bank, Lab, Ledger

pytestmark = pytest.mark.dbms("sql")


def recover_to_the_last_commit(lab: Lab, settings: dict[str, object]) -> None:
    lab.require("hot_backup")
    lab.require("tap")
    server = lab.server({"log_bin": "binlog", **settings})
    with lab.load(server, Ledger()) as ledger, lab.load(server, Bank(clients=2)) as bank:
        ledger.wait_for(acknowledged=200)
        backup = server.back_up()
        bank.wait_for(acknowledged=20)
        server.sql().execute("FLUSH BINARY LOGS")
        ledger.wait_for(acknowledged=200)
        server.power_cut()
        restore = server.restore(backup, roll_forward=True)
        ledger.wait_for(acknowledged=100)
    lab.measure("Point-in-time recovery", ["tool", "seconds"], [(backup.tool, restore.seconds)])


def test_point_in_time(lab: Lab) -> None:
    recover_to_the_last_commit(lab, {})


@pytest.mark.control("lost_write")
def test_unsynced_binlog_stops_short(lab: Lab) -> None:
    recover_to_the_last_commit(lab, {"sync_binlog": 0})
