"""The server dies half-way through writing a page, and its doublewrite buffer repairs that."""

import pytest

from pullplug import Client, Lab, Ledger, Load, Server

pytestmark = pytest.mark.dbms("sql")


class FixedRows(Ledger):
    """Fills its table and then only updates. Redo can rebuild a page that a split has just made."""

    def step(self, client: Client) -> None:
        if len(client.keys) * self.clients < self.rows:
            client.insert()
        else:
            client.update(client.random.choice(client.keys))


def settle(server: Server, ledger: Load) -> None:
    """Without a clean restart, redo could rebuild any page from its birth."""
    ledger.wait_for(acknowledged=300)
    server.restart()
    ledger.wait_for(acknowledged=100)


def test_doublewrite_repairs_a_torn_page(lab: Lab) -> None:
    lab.require("tap")
    server = lab.server()
    with lab.load(server, FixedRows(rows=100)) as ledger:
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
    with lab.load(server, FixedRows(rows=100)) as ledger:
        settle(server, ledger)
        server.disk.tear_page(ledger.table)
        # MySQL 8 does not exit on such a page: it hangs.
        server.recover(hang_seconds=5)
    lab.verify()
