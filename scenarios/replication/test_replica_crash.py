"""A replica that is killed under load goes on from the right place."""

import pytest

from pullplug import Increments, Lab, Ledger, Replication

pytestmark = pytest.mark.dbms("mysql", "percona", "mariadb")

CRASH_SAFE = {"relay_log_recovery": "ON", "loose_relay_log_info_repository": "TABLE"}


@pytest.mark.parametrize(
    ("gtids", "settings"),
    [
        pytest.param(True, {}, id="gtids"),
        pytest.param(False, {}, id="positions"),
        pytest.param(
            False, CRASH_SAFE, id="safe-positions", marks=pytest.mark.dbms("mysql", "percona")
        ),
    ],
)
def test_replica_killed(lab: Lab, gtids: bool, settings: dict[str, str]) -> None:
    cluster = lab.cluster(Replication(gtids=gtids), settings)
    (replica,) = cluster.secondaries
    with lab.load(cluster, Ledger()) as ledger, lab.load(cluster, Increments(clients=1)):
        ledger.wait_for(acknowledged=100)
        replica.kill()
        ledger.wait_for(acknowledged=50)
        replica.recover()
        ledger.wait_for(acknowledged=50)
