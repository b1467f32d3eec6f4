"""Replicas that lag, filter, take over and are set up as the user has them."""

import json

import pytest

from pullplug import Ledger, Replication
from pullplug.errors import ServerFailed
from pullplug.history.events import Injected, Invoke
from pullplug.history.file import HistoryReader
from support.peer_data import left_out, run
from support.runs import MARIADB, SCENARIOS

TABLE = ["CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)"]


def test_nothing_comes_between_the_last_step_and_a_fault(open_lab):
    lab = open_lab(MARIADB, allow=["lost_write", "binlog_mismatch", "divergence"])
    cluster = lab.cluster(Replication(), node_settings={"node1": {"sync_binlog": 0}})
    source, replica = cluster.nodes
    db, history, steps = source.sql(), lab.run.recorder.history, []
    for number, crash in enumerate([replica.kill, source.power_cut]):
        steps.append(history.now())
        db.execute(f"CREATE TABLE t{number} (id INT PRIMARY KEY)")
        crash()
        cluster.recover()
    events = list(HistoryReader(history.path).events())
    faults = [event.fault for event in events if isinstance(event, Injected)]
    writes = [event.t for event in events if isinstance(event, Invoke)]
    assert writes
    for step, fault in zip(steps, faults, strict=True):
        assert not [t for t in writes if step < t < fault.at]
    assert "data/binlog." in faults[1].evidence  # Its unsynced end was still there to be undone.
    assert {tuple(finding.settings) for finding in lab.findings} == {("sync_binlog=0",)}


def test_a_replica_that_is_behind_can_be_loaded_and_crashed(open_lab):
    lab = open_lab(MARIADB, allow=["binlog_mismatch"])
    cluster = lab.cluster(Replication(), {"skip_slave_start": None})
    replica = cluster.nodes[1]
    replica.sql().execute("STOP SLAVE SQL_THREAD")
    with lab.load(cluster, Ledger(pause_seconds=0.005)) as load:
        load.wait_for(acknowledged=20)
        assert replica.sql().query("SHOW TABLES LIKE 'ledger'") == []
        cluster.recover()
        with replica.lagging():
            load.wait_for(acknowledged=20)
            replica.kill()
        cluster.recover()
        assert lab.findings == []
        replica.sql().execute("SET GLOBAL sync_binlog = 0")
        load.wait_for(acknowledged=100)
        replica.power_cut()
        cluster.recover()
    assert {tuple(finding.settings) for finding in lab.findings} == {("sync_binlog=0",)}


@pytest.mark.parametrize("is_sent", [True, False])
def test_a_record_is_required_of_the_replica_that_takes_over(open_lab, is_sent):
    lab = open_lab(MARIADB, allow=["lost_write"])
    cluster = lab.cluster(Replication())
    source, replica = cluster.nodes
    run(source.sql(), TABLE)
    cluster.recover()
    if not is_sent:
        replica.sql().execute("STOP SLAVE IO_THREAD")
    source.sql().execute("INSERT INTO t VALUES (2)")
    lab.wait_until(lambda: not is_sent or len(replica.sql().query("SELECT * FROM t")) == 2, "it")
    cluster.record()
    source.kill()
    cluster.promote()
    cluster.recover()
    found = [(finding.kind, finding.settings) for finding in lab.findings]
    assert found == ([] if is_sent else [("lost_write", ["Asynchronous replication"])])
    assert "the former source node1" in left_out(lab)


def test_a_filter_excuses_only_what_it_names(open_lab):
    lab = open_lab(MARIADB)
    cluster = lab.cluster(Replication(), {"replicate_do_db": "shop", "binlog_format": "MIXED"})
    db = cluster.primary.sql()
    for name in ("crm", "shop"):
        run(db, [f"CREATE DATABASE {name}", f"USE {name}", *TABLE])
    with lab.load(cluster, Ledger()) as load:
        load.wait_for(acknowledged=20)
        cluster.recover()
    assert "crm.t" in left_out(lab) and lab.findings == []
    # A statement is filtered by the database that it runs in, and not by the one that it changes.
    run(db, ["USE crm", "INSERT INTO shop.t VALUES (2)"])
    with pytest.raises(ServerFailed, match=r"node2 lacks row \('2'\) in shop\.t"):
        cluster.recover()


def test_a_sequence_without_a_cache_is_compared_between_nodes(open_lab):
    lab = open_lab(MARIADB)
    cluster = lab.cluster(Replication())
    db = cluster.primary.sql()
    run(db, ["CREATE SEQUENCE s NOCACHE", "DO NEXTVAL(s)"])
    cluster.recover()
    run(db, ["SET sql_log_bin = 0", "DO NEXTVAL(s)"])
    with pytest.raises(ServerFailed, match="the next value 2 in sequence s"):
        cluster.recover()


@pytest.mark.parametrize(
    ("lines", "cause", "advice"),
    [
        ("", "Asynchronous replication", "Set rpl_semi_sync_master_enabled=ON"),
        (
            "rpl_semi_sync_master_enabled = 1\nrpl_semi_sync_master_timeout = 700\n",
            "rpl_semi_sync_master_timeout=700",
            "my.cnf:5 above your longest outage",
        ),
    ],
    ids=["asynchronous", "timeout"],
)
def test_the_users_kind_of_replication_is_what_is_tested(suite, lines, cause, advice):
    suite.write(f"[mysqld]\nlog_bin\nsync_binlog = 1\n{lines}", "my.cnf")
    scenario = f"{SCENARIOS}/replication/test_promotion.py::test_semi_synchronous_loses_nothing"
    done = suite.pytest(scenario, "--dbms", MARIADB, "--dbms-config=my.cnf")
    findings = done.result["findings"]
    assert done.status == 1 and "lost_write" in {finding["kind"] for finding in findings}
    assert all(finding["settings"] == [cause] for finding in findings), findings
    said = " ".join(json.loads((done.folder / "results.json").read_text())["answer"])
    for part in ("A failover loses acknowledged writes", "Writes stopped for up to", advice):
        assert part in said


def test_a_filter_excuses_only_the_replica_that_has_it(open_lab):
    lab = open_lab(MARIADB)
    own = {"replicate_ignore_table": "pullplug.t"}
    cluster = lab.cluster(Replication(replicas=2), node_settings={"node1": own, "node3": own})
    trigger = "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @n = 1"
    run(cluster.primary.sql(), [*TABLE, trigger])
    cluster.recover()
    run(cluster.nodes[1].sql(), ["SET sql_log_bin = 0", "DELETE FROM t"])
    with pytest.raises(ServerFailed, match=r"node2 lacks row \('1'\) in t"):
        cluster.recover()


def test_what_a_failover_loses_of_a_record_and_of_later_tables(open_lab):
    lab = open_lab(MARIADB, allow=["lost_write", "changed_data"])
    cluster = lab.cluster(Replication(), {"event_scheduler": "ON"})
    source, replica = cluster.nodes
    db = source.sql()
    far_off = "CREATE EVENT e ON SCHEDULE AT NOW() + INTERVAL 300 DAY DO DELETE FROM t"
    run(db, [*TABLE, far_off, "CREATE SEQUENCE s NOCACHE"])
    cluster.recover()
    replica.sql().execute("STOP SLAVE IO_THREAD")
    db.execute("DO NEXTVAL(s)")
    cluster.record()
    run(replica.sql(), ["SET sql_log_bin = 0", "DELETE FROM t"])
    db.execute("CREATE DATABASE admin")
    for name in ("later", "admin.later", "dropped"):
        run(db, [f"CREATE TABLE {name} (id INT PRIMARY KEY)", f"INSERT INTO {name} VALUES (1)"])
    db.execute("DROP TABLE dropped")
    source.kill()
    cluster.promote()
    cluster.recover()
    harmed = {harm.subject for finding in lab.findings for harm in finding.harms}
    assert harmed == {"t", "later", "admin.later", "sequence s"}


def test_the_canary_does_not_count_among_a_statements_transactions(suite):
    plan = (SCENARIOS / "known_bugs/truncate_not_logged.crash.toml").read_text()
    suite.write(f'{plan}\n[cluster]\nkind = "replication"\n', "case.crash.toml")
    (result,) = suite.pytest("--dbms", MARIADB).results
    found = [(finding["kind"], finding.get("bug")) for finding in result["findings"]]
    assert found == [(kind, "truncate_not_logged") for kind in ("binlog_mismatch", "divergence")]
