"""A replica that follows file positions goes on from the right one after a kill."""

import pytest

from pullplug import Before, Lab, Ledger, Replication

TRIES = 5


@pytest.mark.dbms("mysql", "percona", "mariadb")
def test_replica_position(lab: Lab, pytestconfig: pytest.Config) -> None:
    most = 1 if pytestconfig.getoption("smoke") else TRIES
    cluster = lab.cluster(Replication(gtids=False))
    (replica,) = cluster.secondaries
    tries = 0
    with lab.load(cluster, Ledger(pause_seconds=0.005)) as ledger:
        while tries < most and not lab.findings:
            tries += 1
            ledger.wait_for(acknowledged=100)
            replica.kill(at=Before("write", "any", nth=lab.random.randint(1, 20)))
            replica.recover()
    lab.measure("Hits out of tries", ["hits", "tries"], [(int(bool(lab.findings)), tries)])
