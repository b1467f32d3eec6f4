"""An acknowledged commit survives the loss of everything that was not synced.

SIGKILL leaves the page cache intact, so only this can show a missing fsync.
"""

from typing import Literal

import pytest

from pullplug import Bank, Lab, Ledger


@pytest.mark.parametrize("lose", ["all", "pages"])
def test_power_cut(lab: Lab, lose: Literal["all", "pages"]) -> None:
    lab.require("tap")
    server = lab.server()
    with lab.load(server, Ledger()) as ledger, lab.load(server, Bank(clients=2)) as bank:
        # Twice, since a server that syncs now and then may have just done so.
        for _ in range(2):
            bank.wait_for(acknowledged=20)
            ledger.wait_for(acknowledged=500)
            server.power_cut(lose=lose)
            server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()


@pytest.mark.dbms("sql")
def test_power_cut_without_a_binlog(lab: Lab) -> None:
    """Here only the redo log's own sync makes a commit durable."""
    lab.require("tap")
    server = lab.server({"skip_log_bin": None})
    with lab.load(server, Ledger()) as ledger:
        for _ in range(2):
            ledger.wait_for(acknowledged=500)
            server.power_cut()
            server.recover()
    lab.verify()


@pytest.mark.dbms("mongo")
@pytest.mark.parametrize("concern", [None, {"w": 1, "j": True}], ids=["usual", "w1-j"])
def test_power_cut_standalone(lab: Lab, concern: dict[str, int] | None) -> None:
    lab.require("tap")
    server = lab.server(standalone=True, write_concern=concern)
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=500)
        server.power_cut()
        server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()
