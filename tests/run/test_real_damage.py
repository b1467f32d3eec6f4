"""Each check fires when a real server is damaged."""

import contextlib
import os
import shutil
import struct

import pytest

from pullplug import Bank, Ledger
from pullplug.errors import ServerFailed
from pullplug.results.model import Kind
from support.labs import kinds, loaded
from support.odd_datadirs import stop_with_wrong_indexes
from support.runs import DEFAULTS, MARIADB, MONGODB, MYSQL, STEADY

TAMPERING = {
    "lost_write": (
        "DELETE FROM bank LIMIT 1",
        lambda db: db.bank.delete_one({}),
    ),
    "changed_data": (
        "UPDATE bank SET payload = 'x' LIMIT 1",
        lambda db: db.bank.update_one({}, {"$set": {"payload": "x"}}),
    ),
    "phantom_write": (
        "INSERT INTO bank VALUES (7, 99999999, 1, 'x')",
        lambda db: db.bank.insert_one({"_id": 7, "op": 99999999, "tag": 1, "payload": "x"}),
    ),
    "partial_transaction": (
        "UPDATE bank_counters SET value = value + 1 LIMIT 1",
        lambda db: db.bank_counters.update_one({}, {"$inc": {"value": 1}}),
    ),
}


@pytest.mark.parametrize("spec", DEFAULTS)
def test_rows_changed_behind_the_clients_backs_are_found(open_lab, spec):
    lab = open_lab(spec, allow=Kind)
    server = loaded(lab, Bank())
    for kind, (sql, mongo) in TAMPERING.items():
        before = len(lab.findings)
        mongo(server.mongo().db) if spec == MONGODB else server.sql().execute(sql)
        lab.run.auditor.audit(lab.run.nodes[server.name])
        assert lab.findings[before].kind == kind


def test_an_older_copy_of_the_datadir_is_a_loss(open_lab, tmp_path):
    lab = open_lab(STEADY)
    server = lab.server()
    with lab.load(server, Ledger()) as load:
        load.wait_for(acknowledged=50)
        server.kill()
        shutil.copytree(server.datadir, tmp_path / "old")
        server.recover()
        load.wait_for(acknowledged=50)
    assert lab.findings == []
    server.kill()
    shutil.rmtree(server.datadir)
    shutil.copytree(tmp_path / "old", server.datadir)
    with pytest.raises(ServerFailed):
        server.recover()
    assert kinds(lab) == {"lost_write"}


@pytest.mark.parametrize("spec", [MYSQL, MARIADB])
def test_a_shortened_binlog_is_a_mismatch(open_lab, spec):
    lab = open_lab(spec)
    server = loaded(lab, Ledger())
    binlog = server.datadir / "binlog.000001"
    server.restart()
    server.kill()
    os.truncate(binlog, binlog.stat().st_size // 2)
    with pytest.raises(ServerFailed):
        server.recover()
    assert kinds(lab) == {"binlog_mismatch"}


def test_a_binlog_that_changes_and_keeps_its_size_is_read_again(open_lab):
    lab = open_lab(MARIADB)
    server = loaded(lab, Ledger(clients=1))
    server.restart()
    server.kill()
    binlog = server.datadir / "binlog.000001"
    binlog.write_bytes(binlog.read_bytes()[:-2000] + bytes(2000))
    with pytest.raises(ServerFailed):
        server.recover()
    assert kinds(lab) == {"binlog_mismatch"}


def test_flipped_bytes_in_a_table_are_corruption(open_lab):
    lab = open_lab(MARIADB)
    server = loaded(lab, Ledger())
    server.stop()
    with (server.datadir / "pullplug" / "ledger.ibd").open("r+b") as table:
        table.seek(4 * 16384 + 200)  # The root page of the secondary index.
        table.write(b"\xff" * 8)
    with pytest.raises(ServerFailed):
        server.restart()
    assert kinds(lab) == {"corruption"}


@pytest.mark.parametrize("spec", [MARIADB, "mysql:5.7"])
@pytest.mark.parametrize("opened_first", [False, True])
@pytest.mark.parametrize(("table", "other"), [("few", "more"), ("more", "few")])
def test_indexes_that_differ_from_the_definition_are_corruption(
    open_lab, tmp_path, table, other, opened_first, spec
):
    """CHECK TABLE calls them OK, and the server complains only as it opens the table."""
    at_start = tmp_path / "start.sql"
    at_start.touch()
    lab = open_lab(spec, allow=Kind)
    server = lab.server({"init_file": str(at_start)})
    stop_with_wrong_indexes(server, table, other)
    at_start.write_text(f"SELECT id FROM pullplug.{table};\n" * opened_first)
    server.restart()
    (finding,) = lab.findings
    assert finding.kind == Kind.CORRUPTION
    assert f"Table pullplug/{table} contains" in finding.message


def test_stale_records_at_the_end_of_the_redo_log_are_known_and_other_damage_is_not(suite):
    suite.write(
        """
    @pytest.mark.parametrize("stale", [True, False])
    def test_redo(lab, stale):
        server = lab.server()
        db = server.sql()
        redo = server.datadir / "ib_logfile0"
        origin = int.from_bytes(redo.read_bytes()[8:16], "big") - 12288

        def end_of_log():
            return int(db.query("SHOW STATUS LIKE 'Innodb_lsn_flushed'")[0][1]) - origin

        db.execute("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(600)) CHARSET latin1")
        first = end_of_log()
        with lab.load(server, Ledger(clients=1)) as load:
            load.wait_for(acknowledged=50)
        # Records that end up at another place in their sector are damage, but not this bug.
        # Small rows keep the copy within the megabyte in which stale records are looked for.
        for n in range(20000):
            db.execute("INSERT INTO t VALUES (%s, %s)", (n, "x" * (n % 13)))
            last = end_of_log()
            if n > 100 and ((last - first) % 512 == 0) == stale:
                break
        server.kill()
        with redo.open("r+b") as file:
            file.seek(first)
            file.write(file.read(last - first))
    """
    )
    stale, other = suite.pytest("--dbms", MARIADB).results
    assert stale["verdict"] == "known"
    assert other["verdict"] == "fail"
    assert "stale records" in stale["summary"]


def test_a_kill_between_the_binlog_writes_of_a_large_transaction_is_known(suite):
    suite.write(
        "CREATE TABLE t (id INT PRIMARY KEY, s CHAR(100));\n"
        "INSERT INTO t SELECT seq, REPEAT('x', 100) FROM seq_1_to_2000;",
        "large.sql",
    )
    options = ["--only=binlog.*-write-2", "--live-runs=0"]
    done = suite.pullplug("sweep", "large.sql", "--dbms", MARIADB, *options)
    assert done.status == 0, done.output
    assert "the event that a kill cut in half" in done.results[0]["summary"]


@pytest.mark.parametrize(("extra", "known"), [(0, True), (1, False)])
def test_half_a_binlog_event_is_known_only_where_a_kill_can_leave_it(open_lab, extra, known):
    lab = open_lab(MARIADB)
    server = lab.server()
    with lab.load(server, Ledger(clients=1)) as load:
        load.wait_for(acknowledged=50)
    server.kill()
    with (server.datadir / "binlog.000001").open("ab") as binlog:
        header = struct.pack("<IBIIIH", 0, 23, 1, 10_000, 0, 0)
        binlog.write(header + bytes(-(binlog.tell() + len(header)) % 4096 + extra))
    with contextlib.nullcontext() if known else pytest.raises(ServerFailed):
        server.recover()
    assert [(f.kind, bool(f.known)) for f in lab.findings] == [("binlog_mismatch", known)]
