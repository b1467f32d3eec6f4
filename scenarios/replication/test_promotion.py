"""A source is cut off from its replica, and then dies. What does the promoted replica lack?"""

import pytest

from fixtures.replication import semi_sync_seconds
from pullplug import Before, Lab, Ledger, Replication

pytestmark = pytest.mark.dbms("mysql", "percona", "mariadb")

# Under its old name and its new one.
IMPATIENT = {"loose_rpl_semi_sync_master_timeout": 500, "loose_rpl_semi_sync_source_timeout": 500}
LONGEST_CUT_SECONDS = 30


def fail_over(lab: Lab, semi_sync: bool, settings: dict[str, int]) -> None:
    cluster = lab.cluster(Replication(semi_sync=semi_sync), settings)
    source = cluster.primary
    patience = semi_sync_seconds(source)
    with lab.load(cluster, Ledger()) as ledger:
        ledger.wait_for(acknowledged=100)
        cluster.partition(source)
        if patience <= LONGEST_CUT_SECONDS:
            ledger.wait_for(acknowledged=50)  # The source goes on alone.
        else:
            ledger.wait_for(errors=4)
            lab.note(
                f"The source would wait {patience:g} s for a replica, and the cut was shorter."
            )
        source.kill()
        cluster.promote()
        ledger.wait_for(acknowledged=50)
        cluster.recover()


def test_semi_synchronous_loses_nothing(lab: Lab) -> None:
    """With --dbms-config, this tests your own kind of replication."""
    fail_over(lab, semi_sync=True, settings={})


@pytest.mark.control("lost_write")
def test_asynchronous_loses_what_was_not_sent(lab: Lab) -> None:
    fail_over(lab, semi_sync=False, settings={})


@pytest.mark.control("minority_write", allows=["lost_write"])
def test_semi_synchronous_gives_up_after_its_timeout(lab: Lab) -> None:
    fail_over(lab, semi_sync=True, settings=IMPATIENT)


@pytest.mark.control("divergence", allows=["phantom_write"])
def test_the_old_source_returns_with_a_commit_of_its_own(lab: Lab) -> None:
    """It dies with a commit in its binlog that no replica has, and its recovery completes that."""
    lab.require("tap")
    cluster = lab.cluster(Replication(semi_sync=True))
    old = cluster.primary
    with lab.load(cluster, Ledger()) as ledger:
        ledger.wait_for(acknowledged=50)
        old.kill(at=Before("sync", "binlog"))
        cluster.promote()
        ledger.wait_for(acknowledged=30)
        old.recover()
