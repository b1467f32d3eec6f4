"""Real clusters. The smoke cases of the scenarios cover each topology."""

import pytest

from pullplug import Galera, Ledger, Replication
from pullplug.errors import PullplugError, ServerFailed, Unavailable
from pullplug.runtimes.tap.rules import Rule
from support.runs import CHECKOUT, MARIADB, MONGODB, STEADY


@pytest.mark.full
def test_a_pause_a_clean_restart_and_mistakes(open_lab, subtests):
    lab = open_lab(STEADY)
    with pytest.raises(Unavailable, match="Galera provider"):
        lab.cluster(Galera())
    with pytest.raises(PullplugError, match="takes 2 to 9 nodes"):
        lab.cluster(Replication(replicas=0))
    cluster = lab.cluster(Replication(replicas=2))
    source, *replicas = cluster.nodes
    for mistake, message in [
        (cluster.partition, "at least one node on each side"),
        (lambda: cluster.partition("node1"), "Give nodes of this cluster"),
        (cluster.promote, "Kill or stop node1"),
        (lambda: cluster.shards, "Only a Sharded cluster"),
    ]:
        with subtests.test(message), pytest.raises(PullplugError, match=message):
            mistake()
    with lab.load(cluster, Ledger(clients=2)) as load:
        load.wait_for(acknowledged=20)
        with replicas[0].paused():
            load.wait_for(acknowledged=10)
        source.stop()
        source.restart()
        source.stop()
        heir = cluster.promote()
        load.wait_for(acknowledged=10)
        times = cluster.recover()
    assert [(r.kind, r.node) for r in times[:2]] == [
        ("write_outage", "cluster"),
        ("new_primary", heir.name),
    ]
    assert cluster.primary == heir
    assert len(cluster.secondaries) == 1
    assert lab.verify().lost == 0
    assert lab.findings == []


def test_galera_keeps_the_users_timeouts_and_none_of_their_addresses(suite):
    suite.write(
        "[mysqld]\nlog_bin\ninnodb_buffer_pool_size = 32M\n[galera]\nwsrep_retry_autocommit = 3\n"
        'wsrep_provider_options = "evs.suspect_timeout = PT7S; ist.recv_addr=127.0.0.9"\n',
        "my.cnf",
    )
    suite.write("""
        def test_conflict(lab):
            lab.cluster(Galera(provider_options={"evs.suspect_timeout": "PT1S"}))

        def test_drill(lab):
            cluster = lab.cluster(Galera(nodes=2))
            variables = cluster.primary.sql().variables()
            assert (cluster.failure_timeout, variables["wsrep_retry_autocommit"]) == (7, "3")
            assert "evs.inactive_timeout = PT15S" in variables["wsrep_provider_options"]
            assert "127.0.0.9" not in variables["wsrep_provider_options"]
            lab.load(cluster, Ledger()).wait_for(acknowledged=20)
            # PXC replicates a statement only if it goes into the binlog.
            first, second = (node.sql() for node in cluster.nodes)
            assert "CREATE USER 'pullplug_peer'" in str(first.query("SHOW BINLOG EVENTS"))
            assert second.query("SHOW GRANTS FOR pullplug_peer@localhost")
            cluster.flap(cluster.primary, down=1)
    """)
    done = suite.pytest("--dbms", MARIADB, "--dbms-config=my.cnf", "--max-recovery=0.9")
    conflict, drill = done.results
    assert conflict["verdict"] == "skip"
    assert "where you set PT7S" in conflict["summary"]
    assert drill["summary"].startswith("The cluster acknowledged no write for "), done.output
    assert {state["node"] for state in drill["states"]} == {"node1", "node2"}


@pytest.mark.full
def test_a_replica_set_in_containers_fails_over_by_the_users_rs_conf(suite, image):
    suite.write("""
        def test_drill(lab):
            cluster = lab.cluster(ReplicaSet())
            assert cluster.failure_timeout == 2.5
            old = cluster.primary
            with lab.load(cluster, Ledger(clients=2)) as load:
                load.wait_for(acknowledged=20)
                cluster.partition(old)
                assert cluster.primary is not old
                load.wait_for(acknowledged=10)
                cluster.recover()
    """)
    conf = CHECKOUT / "tests" / "configs" / "rs.conf.js"
    done = suite.pytest("--dbms", image(MONGODB), "--rs-conf", conf)
    assert done.result["verdict"] == "pass", done.output
    assert {"write_outage", "new_primary"} <= {r["kind"] for r in done.result["recoveries"]}
    assert "example.com" not in str(done.result)
    assert "only its settings were used" in str(done.result["notes"])


def test_a_replica_set_elects_by_the_users_priorities(suite, needs):
    needs("namespaces")
    suite.write("""
        def test_drill(lab):
            cluster = lab.cluster(ReplicaSet())
            first, second, _ = cluster.nodes
            with lab.load(cluster, Ledger(clients=2)) as load:
                load.wait_for(acknowledged=20)
                first.kill()
                load.wait_for(acknowledged=20)
                assert cluster.primary is second
                cluster.recover()
                assert cluster.primary is first
    """)
    members = "members: [{priority: 0}, {priority: 1}, {priority: 5}]"
    timeouts = "settings: {electionTimeoutMillis: 2000, heartbeatIntervalMillis: 400}"
    done = suite.pytest("--dbms", MONGODB, "--rs-conf", f"{{{members}, {timeouts}}}")
    assert done.result["verdict"] == "pass", done.output


def test_a_setting_that_every_node_refuses_is_an_error_and_no_finding(suite):
    suite.write("def test_it(lab):\n    lab.cluster(Replication(), {'no_such': 1})")
    result = suite.pytest("--dbms", STEADY).result
    assert result["verdict"] == "error"
    assert result["findings"] == []
    assert "unknown variable 'no_such=1'" in result["summary"]


def test_a_member_recovers_with_the_options_that_it_is_given(open_lab):
    lab = open_lab(MARIADB)
    (replica,) = lab.cluster(Replication()).secondaries
    node = lab.run.nodes[replica.name]
    assert replica.recover().seconds > 0  # It never left, so this is the wait for all to catch up.
    replica.kill()
    replica.recover(tap=False)
    assert not node.boot.tapped
    replica.restart()
    assert node.boot.tapped
    replica.kill()
    node.disk.tap.add(Rule("delay", ["write"], "binlog", seconds=3600))
    with pytest.raises(ServerFailed, match="made no progress for 2 s"):
        replica.recover(hang_seconds=2)
