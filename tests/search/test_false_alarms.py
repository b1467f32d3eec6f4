"""Crashes inside the vendors' own statements that break no promise, on real servers."""

import json

import pytest
import tomli_w

from pullplug.engines.sql.words import with_bare_table
from support.runs import MARIADB, MONGODB, MYSQL

BINLOG_SYNC = {"call": "sync", "file": "binlog.*"}
TABLE = "CREATE TABLE t (id INT PRIMARY KEY)"
# The server, the point, the statements, and why the result leaves something out.
CASES = {
    "the files of a MyISAM table's ALTER": (
        MYSQL,
        {"call": "rename", "file": "pullplug/#sql*.ibd"},
        [f"{TABLE} ENGINE=MyISAM", "ALTER TABLE t ENGINE=InnoDB"],
        "the statement is about t, whose engine is not crash-safe",
    ),
    "MySQL's DDL on a MEMORY table": (
        MYSQL,
        {"call": "write", "file": "binlog.*"},
        [f"{TABLE} ENGINE=MEMORY", "DROP TABLE t"],
        "MEMORY, which is not crash-safe",
    ),
    "a DROP that has logged only its MyISAM table": (
        MARIADB,
        {"call": "unlink", "file": "pullplug/m.MYI"},
        [TABLE, "CREATE TABLE m (id INT) ENGINE=MyISAM", "DROP TABLE m, t"],
        "MyISAM, which is not crash-safe",
    ),
    "a view of a MyISAM table": (
        MARIADB,
        None,
        [f"{TABLE} ENGINE=MyISAM", "CREATE VIEW v AS SELECT id FROM t", "DO 0"],
        "it uses a table whose engine is not crash-safe",
    ),
    "a MERGE table whose part is dropped first": (
        MARIADB,
        {"call": "unlink", "file": "pullplug/t.MYD"},
        [
            f"{TABLE} ENGINE=MyISAM",
            "CREATE TABLE m (id INT) ENGINE=MERGE UNION=(t)",
            "DROP TABLE t, m",
        ],
        "MRG_MyISAM, which is not crash-safe",
    ),
    "an Aria sequence": (
        MARIADB,
        {"call": "rename", "file": "pullplug/s.MAD"},
        ["CREATE SEQUENCE s ENGINE=Aria", "RENAME TABLE s TO r"],
        "Aria TRANSACTIONAL=0, which is not crash-safe",
    ),
    "rows that were let into the wrong partition": (
        MYSQL,
        None,
        [
            f"{TABLE} PARTITION BY LIST (id) (PARTITION p VALUES IN (1))",
            "CREATE TABLE u (id INT PRIMARY KEY)",
            "INSERT INTO u VALUES (2)",
            "ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u WITHOUT VALIDATION",
        ],
        "even before the fault: t: error: Partition p returned error",
    ),
    "a table that a failed REPAIR has broken": (
        MARIADB,
        None,
        [
            "CREATE TABLE u (id INT PRIMARY KEY)",
            "CREATE TABLE t (id INT) ENGINE=Aria",
            "INSERT INTO t VALUES (1)",
            "SET max_session_mem_used = 50000",
            "REPAIR TABLE t USE_FRM",
        ],
        "even before the fault: t: ",
    ),
}


def crash(suite, server, statements, point=None, **keys):
    kill = {"do": "kill", "action": "whole", "during": statements, "synced": len(statements) - 1}
    kill |= {"crash_safe_only": True, **({"at": point} if point else {})}
    suite.write(tomli_w.dumps({"steps": [kill, {"do": "recover"}], **keys}), "case.crash.toml")
    return suite.pytest("--dbms", server)


@pytest.mark.parametrize(("server", "point", "statements", "why"), CASES.values(), ids=CASES)
def test_what_no_server_promises_is_listed_and_not_failed(suite, server, point, statements, why):
    done = crash(suite, server, statements, point)
    assert done.result["verdict"] == "pass", done.output
    assert why in json.dumps(done.result["left_out"])


@pytest.mark.parametrize(
    "body",
    ["CREATE TABLE u (id INT); DROP TABLE u", "INSERT INTO v VALUES (1); DELETE FROM v"],
    ids=["a table", "a row through a view"],
)
def test_what_a_procedure_makes_for_a_while_is_judged_and_is_no_harm(suite, body):
    view = "CREATE VIEW v AS SELECT id FROM t"
    statements = [TABLE, view, f"CREATE PROCEDURE p() BEGIN {body}; END", "CALL p()"]
    done = crash(suite, MARIADB, statements, BINLOG_SYNC)
    assert (done.result["verdict"], done.result["left_out"]) == ("pass", []), done.output


def test_recovery_may_log_the_drop_of_a_table_that_was_not_there(suite):
    point = {"call": "sync", "file": "ddl_recovery.log", "nth": 5}
    done = crash(suite, MARIADB, [TABLE, "DROP TABLE IF EXISTS missing, t"], point)
    assert done.result["verdict"] == "pass", done.output
    assert done.result["compared"]["objects"] == 1


@pytest.mark.parametrize("table", ["t", "pullplug . t\n"])
def test_an_undone_rename_may_spell_a_triggers_table_anew(suite, table):
    trigger = f"create trigger g before insert on {table} for each row set @a = 1"
    point = {"call": "create", "file": "pullplug/g.TRN~"}
    done = crash(suite, MARIADB, [TABLE, trigger, "RENAME TABLE t TO u"], point)
    assert done.result["verdict"] == "pass", done.output
    assert done.result["compared"]["objects"] == 2


def test_an_index_on_a_prefix_of_a_virtual_column_is_not_called_corrupt(suite):
    table = "CREATE TABLE t (a INT, b CHAR(2) AS ('11') VIRTUAL, KEY (b, a), KEY (a, b(1)))"
    done = crash(suite, MARIADB, [table, "INSERT INTO t (a) VALUES (1)"])
    assert done.result["verdict"] == "pass", done.output
    assert "without EXTENDED" in " ".join(done.result["notes"])


@pytest.mark.no_server
def test_a_trigger_on_another_table_still_differs():
    one, other = (f"CREATE TRIGGER g AFTER DELETE ON `{t}` FOR EACH ROW DO 0" for t in "tu")
    assert with_bare_table(one) != with_bare_table(other)


def test_recovery_may_log_a_drop_that_would_have_been_refused(suite):
    point = {"call": "write", "file": "ddl_recovery.log", "nth": 7}
    done = crash(suite, MARIADB, [TABLE, "DROP TABLE missing"], point)
    assert done.result["verdict"] == "pass", done.output
    assert done.result["compared"]["objects"] == 1


def test_a_procedure_does_not_excuse_a_table_that_it_cannot_reach(suite):
    lossy = {"innodb_flush_log_at_trx_commit": 0, "innodb_flush_log_at_timeout": 600}
    steps = [
        {
            "do": "kill",
            "at": {"call": "mkdir", "file": "d"},
            "action": "whole",
            "synced": 2,
            "during": [
                TABLE,
                "CREATE PROCEDURE p() CREATE DATABASE d",
                "INSERT INTO t VALUES (1)",
                "CALL p()",
            ],
        },
        {"do": "recover"},
    ]
    plan = {"settings": {**lossy, "skip_log_bin": 1}, "steps": steps}
    suite.write(tomli_w.dumps(plan), "case.crash.toml")
    done = suite.pytest("--dbms", MARIADB)
    assert [finding["kind"] for finding in done.result["findings"]] == ["lost_write"], done.output


def test_a_clustered_collection_is_not_held_to_its_cap(suite):
    commands = [
        {"create": "t", "clusteredIndex": {"key": {"_id": 1}, "unique": True}},
        {"insert": "t", "documents": [{"_id": n, "text": "x" * 8000} for n in range(6)]},
        {"convertToCapped": "t", "size": 20_000},
    ]
    done = crash(suite, MONGODB, commands)
    assert done.result["verdict"] == "pass", done.output
    assert done.result["compared"]["rows"] == 5
