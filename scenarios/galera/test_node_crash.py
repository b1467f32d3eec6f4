"""Acknowledged commits survive the crash of one node, and of all at once."""

import pytest

from pullplug import Bank, Cluster, Galera, Lab, Ledger

pytestmark = pytest.mark.dbms("mariadb", "pxc")


@pytest.mark.parametrize("victims", [1, 3], ids=["one-node", "all-nodes"])
@pytest.mark.parametrize("crash", ["kill", "power_cut"])
def test_node_crash(lab: Lab, galera: Cluster, crash: str, victims: int) -> None:
    with lab.load(galera, Ledger(clients=3)) as ledger, lab.load(galera, Bank(clients=2)):
        ledger.wait_for(acknowledged=100)
        getattr(galera, crash)(*galera.nodes[:victims])
        if victims == 1:
            ledger.wait_for(acknowledged=50)
        galera.recover()
        ledger.wait_for(acknowledged=50)


@pytest.mark.control("lost_write")
def test_unflushed_commits_are_lost_when_all_nodes_crash(lab: Lab) -> None:
    """Flush setting 0 is often advised for Galera, since the other nodes have the commit."""
    cluster = lab.cluster(Galera(), {"innodb_flush_log_at_trx_commit": 0})
    with lab.load(cluster, Ledger(pause_seconds=0.005)) as ledger:
        # Each node writes its log once a second, and one of them may have just done so.
        for _ in range(5):
            ledger.wait_for(acknowledged=200)
            cluster.kill()
            cluster.recover()
            if lab.findings:
                break
