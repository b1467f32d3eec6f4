"""Runs with the user's own config, on real servers."""

import contextlib
import ctypes
import json
import os
import re
import select
import socket

import pytest

from support.runs import DEFAULTS, MARIADB, MONGODB, MYSQL, SCENARIOS, write_configs

CRASH = SCENARIOS / "crash_recovery"
IN_ALL_EVENTS = 0xFFF


def answer_of(done):
    return json.loads((done.folder / "results.json").read_text())["answer"]


@contextlib.contextmanager
def watching(folder):
    """Gives a descriptor that becomes readable when the folder or a file in it is even opened."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_CLOEXEC), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(folder), IN_ALL_EVENTS) > 0
        yield events


def test_production_is_left_alone_and_the_answer_names_the_line(suite, tmp_path, tmp_path_factory):
    real = tmp_path_factory.mktemp("real")  # Not in the suite's folder, which is searched for runs.
    with socket.create_server(("127.0.0.1", 0)) as peer:
        texts = write_configs(tmp_path, real, peer.getsockname()[1])
        names = {"ibdata1", "ib_logfile0", "mysql-bin.000001", "WiredTiger", "mongod.lock"}
        names.update(re.findall(rf"{real}/([\w.-]+)", texts))
        for name in names:
            (real / name).write_text("sentinel")
        with watching(real) as events:
            done = suite.pytest(
                f"{CRASH}/test_power_cut.py::test_power_cut",
                *("-k", "all", "--dbms-config=my.cnf", "--dbms-config=mongod.conf"),
                *(f"--dbms={spec}" for spec in DEFAULTS),
                "--write-concern={w: 1, j: false}",
            )
            assert select.select([events, peer], [], [], 0)[0] == []
            (real / "keyring").open().close()
            assert select.select([events], [], [], 0)[0] == [events]
    assert {path.name: path.read_text() for path in real.iterdir()} == dict.fromkeys(
        names, "sentinel"
    )

    assert [r["verdict"] for r in done.results] == ["fail"] * 3, done.output
    assert all(result["ops"]["lost"] for result in done.results)
    assert done.results[0]["settings"]["innodb_buffer_pool_size"] == str(256 << 20)
    said = "\n".join(answer_of(done))
    assert said in done.output
    assert said.count("A power cut loses acknowledged writes") == 3
    assert said.count("my.cnf.d/tuning.cnf:2 to innodb_flush_log_at_trx_commit=1") == 2
    assert "the application must write with j: true" in said
    assert "innodb_log_group_home_dir" in (done.folder / "index.html").read_text()

    kept = [path for path in suite.reports.rglob("*") if path.is_file()]
    assert {"my.cnf", "mongod.conf", "junit.xml"} <= {path.name for path in kept}
    assert [path for path in kept if b"s3cret" in path.read_bytes()] == []
    assert "s3cret" not in done.output


def test_unset_options_keep_the_vendors_defaults(suite):
    """MariaDB has no binlog unless it is asked to, so there is no such point to wait for."""
    suite.write("[mysqld]\ninnodb_flush_log_at_trx_commit=2\nsql_mode=ORACLE\n", "my.cnf")
    done = suite.pytest(
        CRASH / "test_kill_mid_commit.py",
        f"{CRASH}/test_power_cut.py::test_power_cut",
        *("-k", "binlog-sync or all", "--dbms", MARIADB, "--dbms-config=my.cnf"),
        "--dbms-set=innodb_flush_log_at_trx_commit=1",
    )
    skipped, cut = done.results
    assert done.status == 0, done.output
    assert skipped["verdict"] == "skip", done.output
    assert cut["verdict"] == "pass", done.output
    assert "With log_bin=OFF" in skipped["summary"]
    assert cut["settings"]["log_bin"] == "OFF"
    assert answer_of(done)[1].startswith("A power cut lost nothing that was acknowledged")
    assert answer_of(done)[2].startswith("DDL is exposed, since the binlog is off")


def test_session_defaults_do_not_fool_the_checks(suite):
    suite.write(
        """
        [mysqld]
        autocommit = 0
        completion_type = CHAIN
        transaction-isolation = READ-UNCOMMITTED
        sql_mode = ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL
        loose-skip-character-set-client-handshake
        character-set-server = latin1
        max_join_size = 1000
        binlog_row_image = MINIMAL
        binlog_transaction_compression = ON
        max_binlog_size = 64K
        performance_schema = OFF
        """,
        "my.cnf",
    )
    case = f"{CRASH}/test_power_cut.py::test_power_cut"
    done = suite.pytest(case, "-k", "all", "--dbms", MYSQL, "--dbms-config=my.cnf")
    assert done.result["verdict"] == "pass", done.output


def test_without_a_power_cut_the_run_is_inconclusive(suite, image):
    suite.write("[mysqld]\ninnodb_flush_log_at_trx_commit=2\n", "my.cnf")
    steps = 'steps = [{ do = "wait" }, { do = "kill" }, { do = "recover" }]'
    suite.write(f'{steps}\n[[workloads]]\nkind = "ledger"\n', "kill.crash.toml")
    done = suite.pytest("kill.crash.toml", "--dbms", image(MARIADB), "--dbms-config=my.cnf")
    assert done.status == 1
    assert [r["verdict"] for r in done.results] == ["pass", "inconclusive"]
    first, kill, change = answer_of(done)[:3]
    assert first.startswith("The power cut could not be tested, so the run is inconclusive")
    assert kill.startswith("A kill lost nothing")
    assert "my.cnf:2 to " in change


@pytest.mark.parametrize(
    ("spec", "text", "option", "error"),
    [
        (MARIADB, "[mysqld]\nsync_binlog=1\nsync-binlgo=1", "", "db.cnf:3: mariadb .* would not"),
        (MONGODB, "storage:\n  syncPeriodSec: 1", "", "db.cnf:2: mongodb .*Unrecognized option"),
        (MYSQL, "storage:\n  syncPeriodSecs: 1", "", "db.cnf is for MongoDB, and this run has no"),
        (MYSQL, "[mysqld]\ninnodb_buffer_pool_size=900T", "--full-size", "GB of memory"),
        (MYSQL, "[mysqld]\ninnodb_redo_log_capacity=900T", "--full-size", "GB of disk"),
    ],
)
def test_a_config_that_cannot_run_stops_the_run(suite, spec, text, option, error):
    suite.write(text, "db.cnf")
    suite.write("def test_nothing(lab): pass")
    done = suite.pytest("--dbms", spec, "--dbms-config=db.cnf", *option.split())
    assert done.status == 4, done.output
    assert re.search(error, done.output), done.output
