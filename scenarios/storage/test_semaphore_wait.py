"""The disk stalls until the server warns of long semaphore waits, and then until it aborts."""

import pytest

from fixtures.jam import Jam
from pullplug import Lab, Ledger

pytestmark = pytest.mark.every_server

REAL_SECONDS = 1500


@pytest.mark.dbms("sql")
def test_stall_heals(lab: Lab, jam: Jam) -> None:
    """A stall that ends before the watchdog strikes needs no restart."""
    server = jam.server()
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=100)
        with jam.stall(server) as stall:
            stall.wait_for_warning()
        ledger.wait_for(acknowledged=100)
    lab.verify()


@pytest.mark.dbms("sql")
@pytest.mark.parametrize(
    "real_time", [False, pytest.param(True, marks=pytest.mark.realtime)], ids=["quick", "real-time"]
)
def test_watchdog_aborts(lab: Lab, jam: Jam, real_time: bool) -> None:
    server, seconds = jam.server(real_time), REAL_SECONDS if real_time else 60
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=100)
        with jam.stall(server) as stall:
            stall.wait_for_warning(seconds)
            stall.wait_for_abort(seconds)
        server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()


@pytest.mark.dbms("mongo")
def test_journaled_writes_wait(lab: Lab) -> None:
    lab.require("tap")
    server = lab.server(write_concern={"w": "majority", "j": True})
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=100)
        with server.disk.stall() as stall:
            assert not stall.acknowledges_commit(), "A write was acknowledged during the stall."
        ledger.wait_for(acknowledged=100)
        # The second stall never ends, so whatever was acknowledged during it is lost.
        with server.disk.stall() as stall:
            assert not stall.acknowledges_commit(), "A write was acknowledged during the stall."
            server.power_cut()
        server.recover()
        ledger.wait_for(acknowledged=100)
    lab.verify()
