"""A joiner or its donor dies in the middle of a state transfer, and the cluster is whole again."""

import pytest

from fixtures.galera import has_given_up, miss_writes, transfers
from pullplug import Before, Cluster, Galera, Inconclusive, Lab, Ledger

pytestmark = pytest.mark.dbms("mariadb", "pxc")

METHODS = [
    pytest.param("", id="backup"),
    pytest.param("rsync", marks=pytest.mark.dbms("mariadb")),
]
FROM_NODE2 = {"node3": {"wsrep_sst_donor": "node2,"}}


def test_joiner_dies_in_ist(lab: Lab, galera: Cluster) -> None:
    joiner = galera.nodes[2]
    with lab.load(galera, Ledger(pause_seconds=0.005)) as ledger:
        ledger.wait_for(acknowledged=50)
        joiner.stop()
        ledger.wait_for(acknowledged=400)
        with joiner.joining():
            joiner.kill(at=Before("sync", "redo", nth=100))
        if transfers(joiner) != {"IST"}:
            raise Inconclusive("The node was to be killed inside an IST, and was not.")
        galera.recover()
        ledger.wait_for(acknowledged=50)


@pytest.mark.parametrize("method", METHODS)
def test_joiner_dies_in_sst(lab: Lab, method: str) -> None:
    lab.require("tap")
    cluster = lab.cluster(Galera(sst_method=method))
    joiner = cluster.nodes[2]
    with lab.load(cluster, Ledger()) as ledger:
        ledger.wait_for(acknowledged=50)
        joiner.stop()
        with joiner.joining(empty=True):
            joiner.kill(at=Before("create", "any", nth=60))
        ledger.wait_for(acknowledged=20)
        cluster.recover()


@pytest.mark.parametrize(
    ("transfer", "method"),
    [("IST", ""), ("SST", ""), pytest.param("SST", "rsync", marks=pytest.mark.dbms("mariadb"))],
)
def test_donor_dies(lab: Lab, transfer: str, method: str) -> None:
    """With five nodes, a quorum is left when the joiner gives up too."""
    galera = Galera(nodes=5, provider_options={"gcache.size": "64M"}, sst_method=method)
    cluster = lab.cluster(galera, node_settings=FROM_NODE2)
    first, donor, joiner, *_ = cluster.nodes
    with lab.load(first, Ledger(clients=2)) as ledger:
        ledger.wait_for(acknowledged=50)
        joiner.stop()
        miss_writes(first, megabytes=4)
        with cluster.slow_link(joiner, to=donor, megabits=20), joiner.joining(transfer == "SST"):
            lab.wait_until(lambda: transfer in transfers(joiner), f"the {transfer} to begin")
            donor.kill()
            lab.wait_until(lambda: has_given_up(joiner), "the joiner to give up")
        cluster.recover()
        ledger.wait_for(acknowledged=20)


def test_a_recovered_gcache_serves_an_ist(lab: Lab, galera: Cluster) -> None:
    """The node that left first gets what it missed from peers that were killed since."""
    behind = galera.nodes[2]
    with lab.load(galera, Ledger()) as ledger:
        ledger.wait_for(acknowledged=50)
        behind.stop()
        ledger.wait_for(acknowledged=100)
        galera.kill()
        galera.recover()
        ledger.wait_for(acknowledged=20)
    if transfers(behind) != {"IST"}:
        raise Inconclusive("The node needed an SST, so the recovered gcache was not tested.")


def test_the_recovered_position_is_that_of_the_data(lab: Lab) -> None:
    """The node loses its last second of commits, and must ask for exactly those again."""
    lab.require("tap")
    relaxed = {"node3": {"innodb_flush_log_at_trx_commit": 2, "sync_binlog": 0}}
    cluster = lab.cluster(Galera(), node_settings=relaxed)
    node = cluster.nodes[2]
    with lab.load(cluster.nodes[0], Ledger(pause_seconds=0.005)) as ledger:
        ledger.wait_for(acknowledged=300)
        node.power_cut()
        cluster.recover()
    if transfers(node) != {"IST"}:
        raise Inconclusive("The node needed an SST, so its position was not tested.")


@pytest.mark.control("divergence")
def test_an_ist_trusts_the_position(lab: Lab, galera: Cluster) -> None:
    """The node's data lacks a row that its position stands for."""
    node = galera.nodes[2]
    db = node.sql()
    db.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    db.execute("INSERT INTO t VALUES (1)")
    db.execute("SET wsrep_on = 0")
    db.execute("DELETE FROM t")
    with lab.load(galera, Ledger()) as ledger:
        ledger.wait_for(acknowledged=50)
        node.kill()
        galera.recover()
