"""After a crash, the engine and the binlog agree on how far an XA transaction got."""

import pytest

from pullplug import Before, Lab


@pytest.mark.dbms("mysql", "percona", "mariadb")
@pytest.mark.parametrize("nth", [1, 2], ids=["in-prepare", "in-commit"])
def test_xa_agrees_with_the_binlog(lab: Lab, nth: int) -> None:
    lab.require("tap")
    server = lab.server()
    server.kill(at=Before("sync", "binlog", nth), during=lab.xa_commit(server))
    server.recover()
