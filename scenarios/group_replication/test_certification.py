"""In multi-primary mode, the first of two writers of one row wins and the other is told so."""

import pytest

from fixtures.conflicts import Duel
from pullplug import GroupReplication, Increments, Lab, Member

pytestmark = pytest.mark.dbms("mysql", "percona")

ROLLED_BACK = "3101"


def conflicts_detected(node: Member) -> int:
    query = "SELECT count_conflicts_detected FROM performance_schema.replication_group_member_stats"
    return int(node.sql().value(f"{query} WHERE member_id = @@server_uuid"))


def test_certification(lab: Lab) -> None:
    """One forced conflict, and then a race for a hot row on all three nodes."""
    cluster = lab.cluster(GroupReplication(multi_primary=True))
    duel = Duel(lab, cluster)
    error = duel.commit_while_the_winner_waits("LOCK TABLES gate WRITE", lambda: False)
    assert error == ROLLED_BACK
    forced = conflicts_detected(duel.second)
    lab.record_fault("certification_failure", forced == 1, f"COUNT_CONFLICTS_DETECTED is {forced}.")

    with lab.load(cluster, Increments(clients=3, pause_seconds=0.002)) as load:
        load.wait_for(acknowledged=200, errors=20)
    cluster.recover()
    detected = conflicts_detected(duel.second) - forced
    lab.record_fault("race", detected > 0, f"COUNT_CONFLICTS_DETECTED rose by {detected}.")
    lab.measure(
        "Conflicts",
        ["commits", "errors 3101", "other errors", "conflicts detected"],
        [
            (
                load.acknowledged,
                load.errors[ROLLED_BACK],
                load.errors.total() - load.errors[ROLLED_BACK],
                detected,
            )
        ],
    )
    assert detected <= load.errors.total()
