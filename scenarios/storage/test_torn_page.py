"""The server dies half-way through writing a page, and its doublewrite buffer repairs that."""

import pytest

from pullplug import Lab, Ledger, Load, Server

pytestmark = pytest.mark.dbms("sql")

# A table that soon stops growing, so that writes go to pages that are already on the disk.
FEW_ROWS = Ledger(rows=200)


def settle(server: Server, ledger: Load) -> None:
    """Without a clean restart, redo could rebuild any page from its birth."""
    ledger.wait_for(acknowledged=800)
    server.restart()
    ledger.wait_for(acknowledged=100)


def test_doublewrite_repairs_a_torn_page(lab: Lab) -> None:
    lab.require("tap")
    server = lab.server()
    with lab.load(server, FEW_ROWS) as ledger:
        settle(server, ledger)
        torn = server.disk.tear_page(ledger.table)
        server.recover()
        torn.confirm_repair()
        ledger.wait_for(acknowledged=100)
    lab.verify()


# A page that recovery does not need stops the server later, when a query reads it.
@pytest.mark.control("corruption", "no_recovery", allows=["unexpected_crash"])
def test_torn_page_without_doublewrite(lab: Lab) -> None:
    lab.require("tap")
    server = lab.server({"innodb_doublewrite": "OFF"})
    with lab.load(server, FEW_ROWS) as ledger:
        settle(server, ledger)
        server.disk.tear_page(ledger.table)
        # MySQL 8 does not exit on such a page: it hangs.
        server.recover(hang_seconds=5)
    lab.verify()
