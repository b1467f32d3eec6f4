"""A source is cut off from its replica, and then dies. What does the promoted replica lack?"""

import pytest

from pullplug import Lab, Ledger, Replication

pytestmark = pytest.mark.dbms("mysql", "percona", "mariadb")

# Under its old name and its new one.
IMPATIENT = {"loose_rpl_semi_sync_master_timeout": 500, "loose_rpl_semi_sync_source_timeout": 500}


def fail_over(lab: Lab, semi_sync: bool, settings: dict[str, int], goes_on: bool) -> None:
    cluster = lab.cluster(Replication(semi_sync=semi_sync), settings)
    source = cluster.primary
    with lab.load(cluster, Ledger()) as ledger:
        ledger.wait_for(acknowledged=100)
        cluster.partition(source)
        if goes_on:
            ledger.wait_for(acknowledged=50)
        else:
            before = ledger.acknowledged
            lab.wait_until(
                lambda: ledger.errors.total() >= 4 or ledger.acknowledged > before + 50,
                "the clients to give up, or the source to go on alone",
            )
        source.kill()
        cluster.promote()
        ledger.wait_for(acknowledged=50)
        cluster.recover()


def test_semi_synchronous_loses_nothing(lab: Lab) -> None:
    fail_over(lab, semi_sync=True, settings={}, goes_on=False)


@pytest.mark.control("lost_write")
def test_asynchronous_loses_what_was_not_sent(lab: Lab) -> None:
    fail_over(lab, semi_sync=False, settings={}, goes_on=True)


@pytest.mark.control("minority_write", allows=["lost_write"])
def test_semi_synchronous_gives_up_after_its_timeout(lab: Lab) -> None:
    fail_over(lab, semi_sync=True, settings=IMPATIENT, goes_on=True)
