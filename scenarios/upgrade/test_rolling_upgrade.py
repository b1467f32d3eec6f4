"""A cluster is upgraded one node at a time under load, and keeps every acknowledged write."""

import pytest

from pullplug import (
    Bank,
    Galera,
    GroupReplication,
    Lab,
    Ledger,
    ReplicaSet,
    Replication,
)

TOPOLOGIES = [
    pytest.param(Replication(), id="replication", marks=pytest.mark.dbms("sql")),
    pytest.param(Galera(), id="galera", marks=pytest.mark.dbms("mariadb", "pxc")),
    pytest.param(GroupReplication(), id="group", marks=pytest.mark.dbms("mysql", "percona")),
    pytest.param(ReplicaSet(), id="replica-set", marks=pytest.mark.dbms("mongo")),
]


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_rolling_upgrade(
    lab: Lab, topology: Replication | Galera | GroupReplication | ReplicaSet
) -> None:
    lab.require("upgrade")
    cluster = lab.cluster(topology, tap=False)
    with lab.load(cluster, Ledger(clients=2)) as ledger, lab.load(cluster, Bank(clients=2)):
        ledger.wait_for(acknowledged=50)
        cluster.upgrade()
        ledger.wait_for(acknowledged=50)


@pytest.mark.dbms("sql")
@pytest.mark.control("divergence")
def test_a_replica_that_differs_is_noticed(lab: Lab) -> None:
    lab.require("upgrade")
    cluster = lab.cluster(Replication(), tap=False)
    db = cluster.secondaries[0].sql()
    db.execute("SET sql_log_bin = 0")
    db.execute("CREATE TABLE left_by_a_rehearsal (id INT PRIMARY KEY)")
    with lab.load(cluster, Ledger(clients=2)) as ledger:
        ledger.wait_for(acknowledged=50)
        cluster.upgrade()
