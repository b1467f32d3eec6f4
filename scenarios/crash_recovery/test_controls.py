"""Servers set up to lose writes. Each passes only if the loss is caught.

A check that cannot fire proves nothing, so run these first on a build or a machine that is new.
"""

import pytest

from pullplug import Lab, Ledger, Server

# The redo log is then synced only when a page or a checkpoint needs it.
RARE_SYNCS = {"innodb_flush_log_at_timeout": 2700}
UNJOURNALED = {"w": 1, "j": False}
RARE_JOURNAL = {"storage.journal.commitIntervalMs": 500}


def cut_power_under_load(lab: Lab, server: Server) -> None:
    """A background sync just before a cut leaves nothing to lose, so cut until one does."""
    with lab.load(server, Ledger()) as ledger:
        for _ in range(5):
            ledger.wait_for(acknowledged=300)
            server.power_cut()
            server.recover()
            if lab.findings:
                break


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
