"""When the primary crashes, another takes over with every acknowledged commit."""

import pytest

from pullplug import Bank, GroupReplication, Lab, Ledger

pytestmark = pytest.mark.dbms("mysql", "percona")


def test_primary_crash(lab: Lab) -> None:
    """The primary is killed, and then the whole group loses its power."""
    cluster = lab.cluster(GroupReplication())
    with lab.load(cluster, Ledger(clients=2)) as ledger, lab.load(cluster, Bank(clients=2)):
        ledger.wait_for(acknowledged=100)
        cluster.primary.kill()
        ledger.wait_for(acknowledged=50)
        cluster.recover()
        if lab.has("tap"):
            ledger.wait_for(acknowledged=50)
            cluster.power_cut()
            cluster.recover()
        ledger.wait_for(acknowledged=50)
