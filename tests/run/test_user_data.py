"""The user's own data on real servers: all damage is found, and nothing else."""

import pytest
from object_damage import damages_for, is_caught, send, send_unseen

from pullplug import Before, Ledger
from pullplug.errors import PullplugError, ServerFailed
from pullplug.results.model import Amount, Kind
from support.runs import DEFAULTS, MARIADB, MONGODB, MYSQL


def result(lab):
    return lab.run.judge.judge()


@pytest.mark.parametrize("spec", DEFAULTS)
def test_every_kind_of_object_survives_and_its_damage_is_found(open_lab, spec):
    lab = open_lab(spec, allow=Kind)
    server, damages = lab.server(), damages_for(lab)
    for damage in damages:
        send(lab, server, damage.make)
    server.record()
    server.kill()
    server.recover()
    assert lab.findings == []

    server.record()
    for damage in reversed(damages):
        send_unseen(lab, server, damage.harm)
    server.kill()
    server.recover()
    assert [damage.subject for damage in damages if not is_caught(damage, lab.findings)] == []
    hashes = [line for f in lab.findings for line in f.details if "$A$" in line or "'*" in line]
    assert hashes == []


def test_only_a_record_before_a_fault_puts_data_at_stake(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    send(lab, server, ["CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1), (1)"])
    server.kill()
    server.recover()
    assert [item.what for item in result(lab).left_out] == ["the rows of 1 table (t)"]
    server.record()
    lab.verify()
    assert result(lab).verdict == "inconclusive"
    server.record()
    server.kill()
    lab.verify()
    assert result(lab).verdict == "pass"
    assert result(lab).compared == Amount(rows=2, objects=1)


def test_a_table_that_nobody_recorded_still_gets_the_servers_own_check(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    send(lab, server, ["CREATE TABLE t (id INT PRIMARY KEY, v INT, KEY (v))"])
    send(lab, server, ["INSERT INTO t VALUES (1, 1)"])
    server.stop()
    with (server.datadir / "pullplug" / "t.ibd").open("r+b") as table:
        table.seek(4 * 16384 + 200)  # The root page of the secondary index.
        table.write(b"\xff" * 8)
    with pytest.raises(ServerFailed, match="t fails the server's own check"):
        server.restart()


def test_myisam_left_open_is_no_finding_and_its_damage_names_the_engine(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    send(lab, server, ["CREATE TABLE m (v INT) ENGINE=MyISAM", "INSERT INTO m VALUES (1)"])
    send(lab, server, ["CREATE TABLE c (v INT NOT NULL) ENGINE=CSV", "INSERT INTO c VALUES (1)"])
    with lab.load(server, Ledger(clients=1, engine="MyISAM")) as load:
        load.wait_for(acknowledged=20)
    server.record()
    server.kill()
    server.recover()
    assert lab.findings == []
    server.disk.sync()
    send(lab, server, ["INSERT INTO m VALUES (2)"])
    server.record()
    server.power_cut()
    with pytest.raises(ServerFailed, match="stored by MyISAM"):
        server.recover()
    assert [finding.settings for finding in lab.findings] == [["ENGINE=MyISAM"]]


def test_a_loss_is_blamed_on_the_setting_at_the_fault_and_not_on_the_next_boots(open_lab):
    lab = open_lab(MARIADB, allow=Kind)
    server = lab.server({"innodb_flush_log_at_timeout": 2000, "skip_log_bin": None})
    send(lab, server, ["CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)"])
    server.disk.sync()
    send(lab, server, ["SET GLOBAL innodb_flush_log_at_trx_commit = 2", "UPDATE t SET v = 2"])
    server.record()
    server.power_cut()
    server.recover(settings={"innodb_flush_log_at_trx_commit": 0})
    (finding,) = lab.findings
    assert finding.kind == "lost_write"
    assert finding.settings == ["innodb_flush_log_at_trx_commit=2"]
    assert server.sql().value("SELECT @@innodb_flush_log_at_trx_commit") == 0


@pytest.mark.parametrize(("options", "kinds"), [([], []), (["--skip-triggers"], ["lost_write"])])
def test_a_restore_must_bring_back_the_users_objects(open_lab, options, kinds):
    lab = open_lab(MARIADB, allow=Kind)
    server = lab.server()
    made = ["CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)", "CREATE USER u"]
    send(lab, server, [*made, "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 1"])
    server.restore(server.back_up(dump=True, options=options))
    assert [finding.kind for finding in lab.findings] == kinds
    assert [item.what for item in result(lab).left_out] == ["account `u`@`%`"]


def test_a_kill_inside_a_stop_is_the_scenarios_own(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    with lab.load(server, Ledger(clients=1)) as load:
        load.wait_for(acknowledged=20)
    server.kill(at=Before("write", "data", 2), during=server.stop)
    lab.verify()
    assert result(lab).verdict == "pass"


def test_a_record_is_refused_while_it_could_not_hold(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    with lab.command(server, ["sleep", "1"]), pytest.raises(PullplugError, match="Stop it first"):
        server.record()


def test_writes_in_purged_binlogs_are_listed_and_later_ones_are_still_checked(open_lab):
    lab = open_lab(MYSQL, allow=Kind)
    server = lab.server()
    with lab.load(server, Ledger(clients=1)) as load:
        load.wait_for(acknowledged=20)
        send(lab, server, ["FLUSH BINARY LOGS", "PURGE BINARY LOGS TO 'binlog.000002'"])
        load.wait_for(acknowledged=40)
    lab.verify()
    assert lab.findings == []
    assert "in the binlog of node1" in result(lab).left_out[0].what
    server.kill()
    binlog = server.datadir / "binlog.000002"
    binlog.write_bytes(binlog.read_bytes()[: binlog.stat().st_size // 2])
    server.recover()
    assert "binlog_mismatch" in {finding.kind for finding in lab.findings}


def test_a_loss_on_a_standalone_mongodb_is_not_known_once_a_later_write_was_kept(open_lab):
    lab = open_lab(MONGODB)
    server = lab.server(standalone=True)
    with lab.load(server, Ledger(clients=1)) as load:
        load.wait_for(acknowledged=20)
    wipe = {
        "delete": "ledger",
        "deletes": [{"q": {}, "limit": 0}],
        "writeConcern": {"w": 1, "j": True},
    }
    send(lab, server, [wipe])
    server.kill()
    with pytest.raises(ServerFailed):
        server.recover()
    assert [(finding.kind, finding.known) for finding in lab.findings] == [("lost_write", "")]


def test_a_backup_may_hold_a_change_that_was_undone_while_it_ran(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    db = server.sql()
    db.execute("CREATE TABLE t (v INT) SELECT 0 AS v")

    def change_and_undo():
        db.execute("UPDATE t SET v = 1")
        db.execute("DO SLEEP(0.05)")
        db.execute("UPDATE t SET v = 0")

    server.restore(server.back_up(dump=True, during=change_and_undo))
    assert lab.findings == []
    assert [item.what for item in result(lab).left_out] == ["the rows of 1 table (t)"]
