"""One write or sync fails, and then the power goes. What was acknowledged must survive.

Linux does not retry what a failed sync was to write, so a server that goes on after one loses it.
"""

import pytest

from pullplug import Before, CrashPoint, Lab, Ledger

SQL, MONGO = pytest.mark.dbms("sql"), pytest.mark.dbms("mongo")
CALLS = [
    pytest.param(Before("sync", "redo"), "EIO", marks=SQL),
    pytest.param(Before("write", "redo"), "ENOSPC", marks=SQL),
    pytest.param(Before("sync", "binlog"), "EIO", marks=SQL),
    pytest.param(Before("write", "binlog"), "ENOSPC", marks=SQL),
    pytest.param(Before("sync", "journal"), "EIO", marks=MONGO),
    pytest.param(Before("write", "journal"), "ENOSPC", marks=MONGO),
]


@pytest.mark.parametrize(("call", "error"), CALLS, ids=str)
def test_io_error(lab: Lab, call: CrashPoint, error: str) -> None:
    lab.require("tap")
    server = lab.server()
    # Each commit fills whole blocks, which the next commit does not write again.
    with lab.load(server, Ledger(payload_bytes=20_000, rows=100)) as ledger:
        ledger.wait_for(acknowledged=50)
        server.disk.fail(call, error)
        server.power_cut()
        server.recover()
        ledger.wait_for(acknowledged=50)
    lab.verify()
