"""Servers set up to lose writes. Each passes only if the loss is caught.

A check that cannot fire proves nothing, so run these first on a build or a machine that is new.
"""

from collections.abc import Callable

import pytest

from pullplug import Lab, Ledger, Server

# The redo log is then synced only when a page or a checkpoint needs it.
RARE_SYNCS = {"innodb_flush_log_at_timeout": 2700}
# MySQL 8's writer thread would hand each commit to the kernel at once.
UNWRITTEN_REDO = {
    "innodb_flush_log_at_trx_commit": 0,
    "loose_innodb_log_writer_threads": "OFF",
    "skip_log_bin": None,
}
UNJOURNALED = {"w": 1, "j": False}
RARE_JOURNAL = {"storage.journal.commitIntervalMs": 500}


def crash_under_load(lab: Lab, server: Server, crash: Callable[[], None]) -> None:
    """A background sync just before a crash leaves nothing to lose, so crash until one does."""
    with lab.load(server, Ledger()) as ledger:
        for _ in range(10):
            ledger.wait_for(acknowledged=300)
            crash()
            server.recover()
            if lab.findings:
                break


def cut_power_under_load(lab: Lab, server: Server) -> None:
    crash_under_load(lab, server, server.power_cut)


@pytest.mark.dbms("sql")
@pytest.mark.control("lost_write", allows=["binlog_mismatch"])
def test_unsynced_redo_is_lost(lab: Lab) -> None:
    lab.require("tap")
    cut_power_under_load(lab, lab.server({"innodb_flush_log_at_trx_commit": 2, **RARE_SYNCS}))


@pytest.mark.dbms("sql")
@pytest.mark.control("binlog_mismatch", allows=["lost_write"])
def test_unsynced_binlog_falls_behind(lab: Lab) -> None:
    lab.require("tap")
    settings = {"log_bin": "binlog", "sync_binlog": 0, "innodb_flush_log_at_trx_commit": 1}
    cut_power_under_load(lab, lab.server(settings))


@pytest.mark.dbms("mongo")
@pytest.mark.control("lost_write")
@pytest.mark.parametrize("standalone", [True, False], ids=["standalone", "replica-set"])
def test_unjournaled_writes_are_lost(lab: Lab, standalone: bool) -> None:
    lab.require("tap")
    server = lab.server(RARE_JOURNAL, write_concern=UNJOURNALED, standalone=standalone)
    cut_power_under_load(lab, server)


@pytest.mark.control("lost_write")
def test_unwritten_log_is_lost_in_a_kill(lab: Lab) -> None:
    """This one needs no I/O tap, so it works in a container too."""
    settings = {**UNWRITTEN_REDO, **RARE_SYNCS, **RARE_JOURNAL}
    server = lab.server(settings, write_concern=UNJOURNALED, standalone=True)
    crash_under_load(lab, server, server.kill)
