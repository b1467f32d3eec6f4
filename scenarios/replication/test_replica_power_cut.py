"""A replica that applies in parallel, or is behind, loses its power and still catches up."""

import pytest

from pullplug import Cluster, Increments, Lab, Ledger, Replication

pytestmark = pytest.mark.dbms("mysql", "percona", "mariadb")

# Without relay_log_recovery, MySQL goes on from a relay log that it never synced.
PARALLEL = {
    "mariadb:slave_parallel_threads": 4,
    "loose_slave_parallel_workers": 4,
    "loose_slave_parallel_type": "LOGICAL_CLOCK",
    "loose_slave_preserve_commit_order": "ON",
    "relay_log_recovery": "ON",
}


def cut_under_load(lab: Lab, cluster: Cluster) -> None:
    lab.require("tap")
    busy = Ledger(pause_seconds=0.005)
    with lab.load(cluster, busy) as ledger, lab.load(cluster, Increments(clients=1)):
        ledger.wait_for(acknowledged=300)
        cluster.nodes[1].power_cut()
        ledger.wait_for(acknowledged=50)
        cluster.recover()


def test_parallel_apply(lab: Lab) -> None:
    cut_under_load(lab, lab.cluster(Replication(), PARALLEL))


def test_delayed_replica(lab: Lab) -> None:
    cut_under_load(lab, lab.cluster(Replication(delay=2), PARALLEL))


def test_lagging_replica(lab: Lab) -> None:
    """All that it has not applied is in its relay log alone."""
    lab.require("tap")
    cluster = lab.cluster(Replication(), PARALLEL)
    replica = cluster.nodes[1]
    with lab.load(cluster, Ledger(pause_seconds=0.005)) as ledger:
        with replica.lagging():
            ledger.wait_for(acknowledged=300)
            replica.power_cut()
        cluster.recover()


@pytest.mark.control("binlog_mismatch", allows=["divergence"])
def test_relaxed_flushing_on_the_replica_alone(lab: Lab) -> None:
    """Its engine keeps what its binlog loses."""
    lax = {"node2": {"sync_binlog": 0}}
    cut_under_load(lab, lab.cluster(Replication(), PARALLEL, node_settings=lax))
