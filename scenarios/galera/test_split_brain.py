"""A cluster that is cut in two never has two primary components."""

import pytest

from pullplug import Galera, Lab, Ledger

pytestmark = pytest.mark.dbms("mariadb", "pxc")


def test_neither_half_goes_on(lab: Lab) -> None:
    cluster = lab.cluster(Galera(nodes=2))
    first, second = cluster.nodes
    with lab.load(first, Ledger(clients=1)) as one, lab.load(second, Ledger(clients=1)) as other:
        one.wait_for(acknowledged=20)
        cluster.partition(first)
        lab.wait_until(lambda: not (first.writable or second.writable), "both to lose their quorum")
        one.wait_for(errors=2)
        other.wait_for(errors=2)
        cluster.recover()
        one.wait_for(acknowledged=20)


@pytest.mark.control("minority_write", allows=["lost_write", "divergence"])
def test_a_second_primary_component_is_noticed(lab: Lab) -> None:
    """An operator bootstraps the node that is cut off, in the belief that its peers are dead."""
    cluster = lab.cluster(Galera())
    alone = cluster.nodes[2]
    with lab.load(alone, Ledger(clients=1)) as ledger:
        ledger.wait_for(acknowledged=20)
        cluster.partition(alone)
        lab.wait_until(lambda: "non-Primary" in alone.state, "the node to lose its quorum")
        alone.sql().execute("SET GLOBAL wsrep_provider_options = 'pc.bootstrap=YES'")
        ledger.wait_for(acknowledged=20)
        alone.kill()
        cluster.heal()
        with alone.joining(empty=True):  # With its own state, it would make its peers abort.
            lab.wait_until(lambda: "Synced" in alone.state, "the node to get a new copy")
        cluster.recover()
