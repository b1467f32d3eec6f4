"""Restores, keys and outside load: what their checks accept, and what they refuse to do."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullplug import Ledger
from pullplug.errors import PullplugError
from pullplug.history import events
from runs import MARIADB, MYSQL
from simulation import Database


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, 8), st.sets(st.integers(0, 7)) | st.integers(0, 8).map(lambda n: {*range(n)}))
def test_a_backup_must_be_an_unbroken_run_that_reaches_its_start(before, held):
    db = Database()
    rows = [db.write() for _ in range(8)]
    db.rows, db.binlog = {row.key: row for row in rows if row.op in held}, []
    db.history.append(events.Restored("n", since=before + 0.5))
    db.crash("restore")
    db.audit()
    gone = set(range(8)) - held
    expected = {"lost_write" for op in gone if op < before}
    expected |= {"partial_transaction" for op in gone if before <= op < max(held, default=0)}
    assert {finding.kind for finding in db.judge().findings} == expected


def test_what_cannot_be_done_is_said_and_harms_nothing(open_lab):
    lab = open_lab(MARIADB)
    server, other = lab.server(), lab.server()
    with lab.load(server, Ledger(clients=1)) as load:
        load.wait_for(acknowledged=20)
    dump = server.back_up(dump=True)
    for mistake, message in [
        (lambda: other.restore(dump), "That backup is of node1"),
        (lambda: server.restore(dump, roll_forward=True), "Only a hot backup"),
        (lambda: server.back_up(dump=True, options=["--nonsense"]), "unknown option"),
        (server.rotate_key, "encrypted=True"),
        (server.upgrade, "nothing to upgrade"),
        (lambda: lab.command(server, "sleep 1"), "a list of words"),
        (lambda: lab.command(server, ["no-such-program"]), "no program"),
        (lambda: lab.load(server, Ledger(engine="NoSuch")), "NoSuch"),
    ]:
        with pytest.raises(PullplugError, match=message):
            mistake()
    assert (lab.verify().lost, lab.findings) == (0, [])


@pytest.mark.parametrize("spec", [MYSQL, MARIADB])
def test_no_file_of_an_encrypted_server_shows_a_row(open_lab, spec):
    def files_with_a_row(encrypted):
        server = lab.server(encrypted=encrypted)
        with lab.load(server, Ledger(clients=1)) as load:
            load.wait_for(acknowledged=20)
        payload = server.sql().value(f"SELECT payload FROM {load.table}").encode()
        server.sql().execute(f"FLUSH TABLES {load.table} FOR EXPORT")
        server.kill()
        return [p for p in server.datadir.rglob("*") if p.is_file() and payload in p.read_bytes()]

    lab = open_lab(spec)
    assert len(files_with_a_row(False)) >= 3  # The table, the redo log and the binlog.
    assert files_with_a_row(True) == []


INSERT = """
import sys, pymysql
db = pymysql.connect(unix_socket=sys.argv[1], user="root", database=sys.argv[2], autocommit=True)
db.cursor().execute("INSERT INTO t VALUES ()")
print("inserted")
"""


def test_a_command_goes_on_after_a_crash_and_its_own_failure_is_an_error(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    server.sql().execute("CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT)")
    words = [sys.executable, "-c", INSERT, "{socket}", "{database}"]
    command = lab.command(server, words, ready="inserted")
    server.kill()
    server.recover()
    assert server.sql().value("SELECT COUNT(*) FROM t") >= 2
    server.sql().execute("DROP TABLE t")
    with pytest.raises(PullplugError, match=r"ended with status 1: .*doesn't exist"):
        lab.wait_until(command.check, "the command to fail")
