"""Acknowledged commits survive a crash while sysbench keeps the server busy."""

import pytest

from pullplug import Lab, Ledger


@pytest.mark.dbms("sql")
@pytest.mark.parametrize("crash", ["kill", "power_cut"])
def test_crash_beside_sysbench(lab: Lab, crash: str) -> None:
    server = lab.server()
    with lab.sysbench(server, "oltp_read_write"), lab.load(server, Ledger()) as ledger:
        for _ in range(2):
            ledger.wait_for(acknowledged=300)
            getattr(server, crash)()
            server.recover()
