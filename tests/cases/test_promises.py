"""SQL files and plans as people write them: what the server never promised is no finding."""

import json

import pytest

from pullplug.cases.sql.script import read_script
from pullplug.errors import PullplugError
from support.runs import MARIADB, MONGODB, MYSQL, STEADY

TABLE = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT);\n"
FILLED = TABLE + "INSERT INTO t (v) VALUES (1), (2), (3);\n"
AFTER = "-- pullplug: after\n"
TRANSFER = (
    "-- pullplug: clients 1\n-- pullplug: transaction\nUPDATE t SET v = v + 1 WHERE id = 1;\n"
)
BLOCKED = (
    "-- pullplug: session a\nBEGIN;\nUPDATE t SET v = 9;\n"
    "-- pullplug: session b\nALTER TABLE t ADD w INT;\n"
)


def at_recovery(suite, name, statement):
    """A directive that has the server run a statement when it starts with the table t there."""
    exists = "SELECT 1 FROM information_schema.tables WHERE table_name = 't'"
    script = suite.folder / f"{name}.init"
    script.write_text(f"BEGIN NOT ATOMIC IF EXISTS ({exists}) THEN {statement}; END IF; END;\n")
    return f"-- pullplug: set init_file={script}\n"


def run_files(suite, spec, files, suffix=".crash.sql"):
    for name, text in files.items():
        suite.write(text, name + suffix)
    done = suite.pytest("--dbms", spec)
    return {result["scenario"].partition(".")[0]: result for result in done.results}


def verdicts(results):
    return {name: result["verdict"] for name, result in results.items()}


def left_out(result):
    return [item["what"] for item in result["left_out"]]


def test_what_may_differ_after_a_restart_passes(suite):
    files = {
        "gap": TABLE + f"INSERT INTO t (v) SELECT seq FROM seq_1_to_4;\n{AFTER}"
        "INSERT INTO t (v) VALUES (9);\nSELECT LAST_INSERT_ID();",
        "uuid": "CREATE TABLE u (id INT, u CHAR(36) DEFAULT (UUID()), n INT);\n"
        f"CREATE SEQUENCE s;\nINSERT INTO u (n) VALUES (NEXTVAL(s));\n"
        f"{AFTER}INSERT INTO u (id, n) VALUES (1, NEXTVAL(s));",
        "names": "SET character_set_results = latin1;\nCREATE TABLE u (é INT);\nSELECT * FROM u;",
        "zone": "SET GLOBAL time_zone = '+02:00';\nCREATE TABLE t (at TIMESTAMP);\n"
        "INSERT INTO t VALUES ('2020-01-01');\nCREATE VIEW age AS SELECT NOW(6) - at, at FROM t;\n"
        "use pullplug # back\nSELECT * FROM age;",
        "sessions": FILLED + BLOCKED,
        "released": FILLED + BLOCKED + "-- pullplug: session a\nCOMMIT;\nSELECT w FROM t;",
        "savepoint": FILLED + "CREATE TABLE still SELECT 1;\nSELECT SUM(v) FROM t;\n"
        f"{TRANSFER}SAVEPOINT a;\nDELETE FROM t;\nROLLBACK TO a;\n"
        "UPDATE t SET v = v - 1 WHERE id = 2;",
        "once": "-- pullplug: set event_scheduler=ON\n"
        + FILLED
        + "CREATE EVENT e ON SCHEDULE AT NOW() + INTERVAL 1 HOUR DO DO 1;",
        "status": f"{FILLED}{AFTER}INSERT INTO t (v) VALUES (9);\nSHOW TABLE STATUS;",
        "truncated": FILLED + "DELETE FROM t WHERE id = 3;\nTRUNCATE t;",
    }
    results = run_files(suite, MARIADB, files)
    assert verdicts(results) == dict.fromkeys(files, "pass")
    assert left_out(results["gap"]) == []
    assert left_out(results["once"]) == ["event e"]
    assert left_out(results["status"]) == ["result of line 5"]
    assert left_out(results["uuid"]) == ["column 2, 3 of u after recovery"]
    assert "line 7 was left waiting for a lock in session b" in results["sessions"]["notes"][0]
    assert results["released"]["notes"] == []
    assert left_out(results["savepoint"]) == ["the rows of t"]
    assert results["savepoint"]["compared"] == {"rows": 1, "objects": 2}


def test_what_may_not_differ_fails(suite):
    many = "".join(f"SELECT {n};\n" for n in range(1100))
    files = {
        "counter": at_recovery(suite, "counter", "ALTER TABLE pullplug.t AUTO_INCREMENT = 1")
        + f"{FILLED}DELETE FROM t WHERE id > 1;",
        "untouched": at_recovery(suite, "untouched", "DELETE FROM pullplug.still")
        + f"{FILLED}CREATE TABLE still SELECT 1;\n{TRANSFER}",
        "invariant": at_recovery(suite, "invariant", "DELETE FROM pullplug.t WHERE id = 3")
        + f"{FILLED}SELECT COUNT(*) FROM t;\n{many}{TRANSFER}",
        "memory": FILLED + "CREATE TABLE m ENGINE=MEMORY SELECT 1;\n"
        "CREATE VIEW w AS SELECT * FROM m;\nSELECT * FROM w;",
        "definer": at_recovery(suite, "definer", "DROP VIEW pullplug.w")
        + f"{FILLED}CREATE DEFINER = gone@far VIEW w AS SELECT * FROM t;",
        "homeless": "CREATE DATABASE d;\nUSE d;\nDROP DATABASE pullplug;\nSELECT 1;",
        "stuck": FILLED + BLOCKED + "DO 1;",
    }
    results = run_files(suite, MARIADB, files)
    red = dict.fromkeys(files, "fail") | dict.fromkeys(["memory", "homeless", "stuck"], "error")
    assert verdicts(results) == red
    assert "The counter of t went back" in results["counter"]["summary"]
    assert results["untouched"]["summary"].startswith("still differs")
    assert results["invariant"]["summary"].startswith("The result of line 4 differs")
    assert results["definer"]["summary"].startswith("view w was there before the fault")
    assert "drops the database pullplug" in results["homeless"]["summary"]
    assert "a clean restart changes it too" in results["memory"]["summary"]
    assert "still waits for a lock" in results["stuck"]["summary"]


def test_a_known_bug_goes_by_its_evidence_and_not_by_the_files_name(suite):
    files = {
        "customer_4711": FILLED + "DELETE FROM t WHERE id = 3;",
        "auto_increment_reused": at_plain_start(suite) + FILLED,
        "gtid_column": "CREATE TABLE t (gtid_next INT);\nCREATE TABLE copy SELECT * FROM t;",
        "db_opt": "-- pullplug: power_cut\nCREATE DATABASE d CHARACTER SET cp1251;",
    }
    results = run_files(suite, STEADY, files)
    assert verdicts(results) == {
        "customer_4711": "known",
        "auto_increment_reused": "fail",
        "gtid_column": "pass",
        "db_opt": "known",
    }


def test_a_known_finding_hides_only_the_statements_that_use_what_it_harmed(suite):
    # The DELETE makes 5.7 give a value of t twice.
    text = f"{FILLED}CREATE TABLE u (v INT);\nINSERT INTO u VALUES (1);\n"
    text += "DELETE FROM t WHERE id = 3;\nSELECT * FROM t;\nSELECT * FROM u;\n"
    after = f"{AFTER}INSERT INTO u VALUES (2);\n"
    results = run_files(suite, STEADY, {"selects": text, "after": text + after})
    assert verdicts(results) == {"selects": "known", "after": "known"}
    for result in results.values():
        assert [what for what in left_out(result) if "line" in what] == ["result of line 6"]


def test_a_sequence_without_its_row_is_read_without_crashing_the_server(suite):
    # The server's own flush, once a second, would hide the bug.
    text = "-- pullplug: set innodb_flush_log_at_timeout=2700\nCREATE TABLE u (id INT);\n"
    text += "CREATE SEQUENCE s;\nCREATE VIEW v AS SELECT * FROM s;"
    (result,) = run_files(suite, MARIADB, {"new": text}).values()
    assert result["verdict"] == "known"
    assert "cannot be read or used after recovery: Can't find record in 's'" in result["summary"]


def test_the_sync_after_the_servers_start_does_not_hide_a_loss(suite):
    text = "-- pullplug: power_cut\n-- pullplug: set innodb_flush_log_at_timeout=2700\n"
    text += f"-- pullplug: set innodb_flush_log_at_trx_commit=2\n{TABLE}"
    text += "INSERT INTO t (v) VALUES (1);\nDO SLEEP(1.5);"
    (result,) = run_files(suite, MARIADB, {"slow": text}).values()
    assert "lost_write" in [finding["kind"] for finding in result["findings"]]


def at_plain_start(suite):
    """A directive that changes the rows of t at each start, and fails harmlessly without it."""
    script = suite.folder / "plain.init"
    script.write_text("UPDATE pullplug.t SET v = 7;\n")
    return f"-- pullplug: set init_file={script}\n"


def steps(*each):
    return f"steps = [{', '.join(each)}]"


def run(*statements, session="main"):
    return f'{{ do = "run", session = "{session}", statements = [{", ".join(statements)}] }}'


RECORD, KILL, RECOVER = (f'{{ do = "{name}" }}' for name in ("record", "kill", "recover"))


def change(point, *statements):
    during = ", ".join(f'"{statement}"' for statement in statements)
    return steps(f'{{ do = "kill", action = "change", at = {{ {point} }}, during = [{during}] }}')


def test_sql_plans(suite):
    made = run(
        '"CREATE TABLE t (id INT PRIMARY KEY, v CHAR(200))"', '"INSERT INTO t VALUES (1, 1)"'
    )
    shutdown = '{ do = "kill", at = { call = "write", role = "data" }, during = ["SHUTDOWN"] }'
    dirty = run(
        '"FLUSH TABLES t FOR EXPORT"',
        '"UNLOCK TABLES"',
        "\"INSERT INTO t SELECT seq, 'b' FROM seq_2_to_60\"",
    )
    plans = {
        "waiting": steps(
            made,
            run('"BEGIN"', '"DELETE FROM t"'),
            run('"DELETE FROM t"', session="b"),
            RECORD,
            KILL,
        ),
        "shutdown": steps(
            made, RECORD, shutdown, '{ do = "recover", settings = { server_id = 7 } }'
        ),
        "view": change(
            'call = "sync", role = "binlog"',
            "CREATE TABLE `t-1` (at DATETIME)",
            "INSERT INTO `t-1` VALUES (NOW())",
            "CREATE VIEW w AS SELECT * FROM `t-1`",
        ),
        "large": f"about = '{'x' * 2**21}'\n" + steps(made, RECORD, KILL),
        "torn": "settings = { innodb_doublewrite = 0 }\n"
        + steps(made, dirty, RECORD, '{ do = "tear_page", table = "t" }'),
    }
    results = run_files(suite, MARIADB, plans, ".crash.toml")
    assert verdicts(results) == dict.fromkeys(plans, "pass") | {"torn": "inconclusive"}
    assert "logged no repair" in results["torn"]["summary"]


def test_a_change_runs_under_the_locks_that_were_taken_before_it(suite):
    tables = ("CREATE TABLE a (id INT PRIMARY KEY)", "CREATE TABLE b (id BIGINT PRIMARY KEY)")
    swap = ("LOCK TABLES a WRITE, b WRITE", "RENAME TABLE a TO old, b TO a")
    plan = change('call = "rename", role = "data", nth = 2', *tables, *swap)
    assert verdicts(run_files(suite, MYSQL, {"swap": plan}, ".crash.toml")) == {"swap": "pass"}


def test_mongodb_plans(suite):
    insert = '{ insert = "c", documents = [{ _id = 1 }] }'
    in_transaction = 'txnNumber = { "$numberLong" = "1" }, autocommit = false'
    second = 'insert = "c", documents = [{ _id = 2 }]'
    begin = f"{{ {second}, startTransaction = true, {in_transaction} }}"
    rival = run(f"{{ {second} }}", session="b")
    index = '{ key = { at = 1 }, name = "t", expireAfterSeconds = 0 }'
    ttl = f'{{ createIndexes = "c", indexes = [{index}] }}'
    dates = "{ at = 2001-01-01T00:00:00Z }, { at = 2200-01-01T00:00:00Z }"
    dated = f'{{ insert = "c", documents = [{dates}] }}'
    unjournaled = f"{{ {second}, writeConcern = {{ w = 1, j = false }} }}"
    plans = {
        "open": steps(run(insert, '{ find = "c" }', begin), rival, RECORD, KILL),
        "committed": steps(
            run(insert, begin, f"{{ commitTransaction = 1, {in_transaction} }}", ttl, dated),
            RECORD,
            KILL,
        ),
        "lossy": 'settings = { "storage.journal.commitIntervalMs" = 500 }\n'
        + steps(run(insert), run(unjournaled), RECORD, '{ do = "power_cut" }', RECOVER),
        "concern": steps(run(insert[:-1] + ", writeConcern = { w = 7, wtimeout = 1 } }"), KILL),
    }
    results = run_files(suite, MONGODB, plans, ".crash.toml")
    # The journal's own timer may have saved the write. Either way its concern is on record.
    lossy = results.pop("lossy")
    named = 'writeConcern={"w":1,"j":false}'
    assert [finding["settings"] for finding in lossy["findings"]] in ([], [[named]])
    history = suite.folder / "reports/latest" / lossy["folder"] / "history.jsonl"
    assert json.dumps(named) in history.read_text()
    assert verdicts(results) == {"open": "pass", "committed": "pass", "concern": "error"}
    assert results["open"]["compared"]["rows"] == 1
    assert results["committed"]["compared"]["rows"] == 3
    assert left_out(results["committed"]) == ["some rows of c"]


@pytest.mark.no_server
@pytest.mark.parametrize(
    "line",
    ["-- pullplug power_cut", "-- pulplug: power_cut", "/* pullplug: after */",
     "#pullplug = set a=1", "-- pull-plug: power_cut",
     "--- pullplug: power_cut", "DO 1 /* pullplug: power_cut */;"],
)  # fmt: skip
def test_a_near_miss_of_a_directive_is_refused(tmp_path, line):
    (tmp_path / "a.crash.sql").write_text(f"DO 1;\n{line}\nDO 2;")
    with pytest.raises(PullplugError, match=r"line 2: .*directive"):
        read_script(tmp_path / "a.crash.sql")


@pytest.mark.no_server
@pytest.mark.parametrize(
    "line", ["-- pullplug found this", "-- Plugin: x", "-- run with pullplug: ok"]
)
def test_a_remark_that_names_pullplug_is_no_directive(tmp_path, line):
    (tmp_path / "a.crash.sql").write_text(f"{line}\nDO 1;")
    assert read_script(tmp_path / "a.crash.sql").length == 1
