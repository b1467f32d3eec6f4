"""What durable commits cost on a slow disk, and what is lost by not paying for them."""

from collections.abc import Callable

import pytest

from pullplug import Lab, Ledger, Load, Server

DISKS = {"hdd": "7,200 rpm", "ssd": "SSD", "nvme": "NVMe"}
# innodb_flush_log_at_trx_commit and sync_binlog, the durable pair first.
PAIRS = [(1, 1), (1, 0), (2, 1), (2, 0), (0, 1), (0, 0)]
AT_STAKE = 50


def test_slow_disk_loses_nothing(lab: Lab) -> None:
    """Slow syncs widen the gap in which a server could acknowledge too early."""
    lab.require("tap")
    server, rates = lab.server(), []
    with lab.load(server, Ledger()) as ledger:
        for disk, name in reversed(DISKS.items()):
            with server.disk.slow(disk) as slow:
                ledger.wait_for(acknowledged=50)
                rates.append((name, round(slow.latency * 1000, 2), slow.commits_per_second(0.5)))
                if disk == "hdd":
                    server.power_cut()
        server.recover()
        ledger.wait_for(acknowledged=50)
    lab.measure("Commits a second by disk", ["disk", "sync ms", "commits/s"], rates)
    lab.verify()


@pytest.mark.dbms("sql")
@pytest.mark.control("lost_write", allows=["binlog_mismatch"])
def test_speed_against_loss(lab: Lab) -> None:
    lab.require("tap")
    server, rows = lab.server({"log_bin": "binlog"}), []
    # With more clients, one of twelve crashes too often meets MariaDB's stale redo log.
    with lab.load(server, Ledger(clients=1, rows=400)) as ledger:
        for flush, sync_binlog in PAIRS:
            server.set_global({"innodb_flush_log_at_trx_commit": flush, "sync_binlog": sync_binlog})
            rates = [rate_on(disk, server) for disk in DISKS]
            to_power_cut = lost_to(server.power_cut, lab, server, ledger)
            to_kill = lost_to(server.kill, lab, server, ledger)
            rows.append((flush, sync_binlog, *rates, to_kill, to_power_cut))
            # A control excuses every loss, so the promises that these settings keep are asserted.
            assert flush == 0 or not to_kill, f"A kill lost commits at flush setting {flush}."
            assert (flush, sync_binlog) != (1, 1) or not lab.findings, "Durable settings failed."
    speeds = [f"{name} commits/s" for name in DISKS.values()]
    lab.measure(
        "Speed against loss",
        ["flush_log_at_trx_commit", "sync_binlog", *speeds, "lost to kill", "lost to power cut"],
        rows,
        note=f"One client. Each loss is of one crash on the SSD, about {AT_STAKE} commits after "
        "all was synced: 0 is no promise, and a busier second would lose more. The I/O tap slows "
        "the fastest rates most.",
    )
    lab.verify()


def rate_on(disk: str, server: Server) -> int:
    with server.disk.slow(disk) as slow:
        return slow.commits_per_second(0.4)


def lost_to(crash: Callable[[], None], lab: Lab, server: Server, ledger: Load) -> int:
    known = len(lab.findings)
    with server.disk.slow("ssd"):
        ledger.wait_for(acknowledged=AT_STAKE)
        crash()
    server.recover()
    return sum(new.count or 0 for new in lab.findings[known:] if new.kind == "lost_write")
