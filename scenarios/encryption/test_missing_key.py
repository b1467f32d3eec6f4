"""Without its key file a server refuses, and once the file is back nothing is lost."""

import pytest

from pullplug import Lab, Ledger, Server

pytestmark = pytest.mark.dbms("sql")

NOTHING_ENCRYPTED = {
    "mariadb:innodb_encrypt_tables": "OFF",
    "mariadb:innodb_encrypt_log": "OFF",
    "mariadb:encrypt_binlog": "OFF",
    "loose_innodb_redo_log_encrypt": "OFF",
    "loose_innodb_undo_log_encrypt": "OFF",
    "loose_binlog_encryption": "OFF",
}


def lose_the_key(lab: Lab, server: Server, workload: Ledger, end: str) -> None:
    with lab.load(server, workload) as ledger:
        ledger.wait_for(acknowledged=300)
        getattr(server, end)()
        server.start_without_key()
        server.recover()
        ledger.wait_for(acknowledged=100)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_missing_key(lab: Lab, end: str) -> None:
    lose_the_key(lab, lab.server(encrypted=True), Ledger(), end)


@pytest.mark.control("unprotected_data")
def test_a_key_that_protects_nothing(lab: Lab) -> None:
    plain = "ENCRYPTED=NO" if lab.dbms.family == "mariadb" else "ENCRYPTION='N'"
    server = lab.server(NOTHING_ENCRYPTED, encrypted=True)
    lose_the_key(lab, server, Ledger(table_options=plain), "stop")
