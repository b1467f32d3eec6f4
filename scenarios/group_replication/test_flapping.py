"""A short cut goes unnoticed. After a long one the member is expelled, and rejoins by itself."""

import pytest

from pullplug import GroupReplication, Increments, Lab, Ledger

pytestmark = [pytest.mark.dbms("mysql", "percona"), pytest.mark.every_server]


def test_flapping_primary(lab: Lab) -> None:
    cluster = lab.cluster(GroupReplication())
    old = cluster.primary
    with lab.load(cluster, Increments(clients=2)) as load, lab.load(old, Ledger(clients=1)) as own:
        load.wait_for(acknowledged=50)
        cluster.flap(old, down=cluster.failure_timeout / 5)
        load.wait_for(acknowledged=20)

        cluster.partition(old)
        new = cluster.primary
        own.wait_for(errors=2)
        load.wait_for(acknowledged=50)
        cluster.recover()
    rejoins = [line for line in old.log() if "auto-rejoin" in line.lower()]
    lab.record_fault("expulsion", new is not old and bool(rejoins), " ".join(rejoins[-1:]))
