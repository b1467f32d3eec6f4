"""MyISAM has no transactions, so a kill leaves half of one. This control must catch that."""

import pytest

from pullplug import Bank, Lab


@pytest.mark.dbms("mysql", "percona", "mariadb")
@pytest.mark.control(
    "partial_transaction", allows=["corruption", "phantom_write", "binlog_mismatch"]
)
def test_half_a_transfer_survives(lab: Lab) -> None:
    server = lab.server({"myisam_recover_options": "FORCE", "skip_log_bin": None})
    transfers = Bank(clients=4, engine="MyISAM", rollback_share=0, left_open=0)
    with lab.load(server, transfers) as bank:
        for _ in range(10):  # A kill may find every client between two transfers.
            bank.wait_for(acknowledged=50)
            server.kill()
            server.recover()
            if any(finding.kind == "partial_transaction" for finding in lab.findings):
                break
