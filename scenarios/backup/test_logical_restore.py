"""How long a dump takes to load, and whether the result survives a power cut just afterwards."""

import pytest

from pullplug import Lab, Ledger

pytestmark = pytest.mark.dbms("sql")

FAST = {
    "innodb_doublewrite": "OFF",
    "innodb_flush_log_at_trx_commit": 0,
    "innodb_flush_log_at_timeout": 2700,
    "loose_innodb_log_writer_threads": "OFF",
    "sync_binlog": 0,
}


def restore_and_cut_power(lab: Lab, settings: dict[str, object]) -> None:
    lab.require("tap")
    server = lab.server()
    with lab.load(server, Ledger(payload_bytes=20_000)) as ledger:
        ledger.wait_for(acknowledged=600)
    dump = server.back_up(dump=True)
    # The tap answers syncs without running them, so the restore is timed without it.
    timed = server.restore(dump, settings, tap=False)
    lab.measure("Logical restore", ["dump MB", "seconds"], [(dump.megabytes, timed.seconds)])
    for _ in range(5 if settings else 1):  # A background sync may leave nothing to lose.
        server.restore(dump, check=False)
        server.power_cut()
        server.recover()
        if lab.findings:
            break


def test_safe_restore_can_be_trusted(lab: Lab) -> None:
    restore_and_cut_power(lab, {})


@pytest.mark.control("lost_write", "corruption", allows=["binlog_mismatch"])
def test_fast_restore_cannot_be_trusted(lab: Lab) -> None:
    """Restart cleanly after such a restore, before anything depends on it."""
    restore_and_cut_power(lab, FAST)


@pytest.mark.control("partial_transaction")
def test_dump_without_a_snapshot_is_no_consistent_cut(lab: Lab) -> None:
    """While the first table is dumped, writes go on. The second has them, and the first has not."""
    server = lab.server()
    unlocked = ["--skip-single-transaction", "--skip-lock-tables"]
    with lab.load(server, Ledger(payload_bytes=20_000)) as large, lab.load(server, Ledger()):
        for _ in range(5):  # Commits may stall for a whole dump, which is then consistent.
            large.wait_for(acknowledged=400)
            server.restore(server.back_up(dump=True, options=unlocked))
            if lab.findings:
                break
