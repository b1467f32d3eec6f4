"""On MyRocks too, an acknowledged commit survives a kill and a power cut."""

import pytest

from pullplug import Bank, Before, CrashPoint, Lab, Ledger, Server

pytestmark = pytest.mark.dbms("mariadb", "percona")

MYROCKS = {"plugin_load_add": "ha_rocksdb.so", "rocksdb_block_cache_size": "32M"}
LEDGER = Ledger(engine="RocksDB")
POINTS = [Before(call, role) for role in ("rocksdb_log", "binlog") for call in ("write", "sync")]


def myrocks(lab: Lab, **settings: object) -> Server:
    lab.require("myrocks")
    return lab.server({**MYROCKS, **settings})


@pytest.mark.parametrize("crash", ["kill", "power_cut"])
@pytest.mark.parametrize("point", POINTS, ids=str)
def test_crash_mid_commit(lab: Lab, point: CrashPoint, crash: str) -> None:
    server = myrocks(lab)
    with (
        lab.load(server, LEDGER) as ledger,
        lab.load(server, Bank(clients=2, engine="RocksDB")) as bank,
    ):
        bank.wait_for(acknowledged=20)
        ledger.wait_for(acknowledged=300)
        getattr(server, crash)(at=point)
        server.recover()
        ledger.wait_for(acknowledged=100)


@pytest.mark.control("lost_write", allows=["binlog_mismatch"])
def test_unsynced_log_is_lost(lab: Lab) -> None:
    server = myrocks(lab, rocksdb_flush_log_at_trx_commit=2, skip_log_bin=None)
    with lab.load(server, LEDGER) as ledger:
        for _ in range(10):  # A background sync may have just left nothing to lose.
            ledger.wait_for(acknowledged=300)
            server.power_cut()
            server.recover()
            if lab.findings:
                break
