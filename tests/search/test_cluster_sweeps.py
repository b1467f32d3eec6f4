"""A sweep of a source and its replica."""

import json

from support.runs import MARIADB

SCENE = """CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE other (id INT PRIMARY KEY);
INSERT INTO t VALUES (1, 1);
INSERT INTO other VALUES (1);
-- pullplug: sweep
"""
UPDATE = "UPDATE t SET v = 2;\n"
# It runs at each start, and does harm only on a replica that has the table.
HARM = (
    "SET sql_log_bin = 0;\nBEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END; "
    "IF @@server_id = 2 THEN DELETE FROM ddl.other; END IF; END;\n"
)


def sweep(suite, statements, *options):
    suite.write(SCENE + statements, "a.sql")
    words = ["a.sql", "--topology=replication", "--dbms", MARIADB, "--live-runs=0"]
    done = suite.pullplug("sweep", *words, *options)
    return done, [finding for result in done.results for finding in result["findings"]]


def test_every_crash_of_a_durable_write_passes(suite):
    done, findings = sweep(suite, UPDATE, "--fs-model=data-only", "--accept-known=all")
    summary = json.loads((done.folder / "results.json").read_text())["sweep"]
    assert done.status == 0 and all("bug" in finding for finding in findings), done.output
    assert summary["covered"] == summary["points"] > 0
    assert [(each["place"], each["harmed"]) for each in summary["replicas"]] == [("line 6", 0)]


def test_harm_to_the_replica_alone_fails(suite):
    suite.write(HARM, "init")
    options = [f"--dbms-set=init_file={suite.folder}/init", "--only=binlog.*-sync"]
    done, findings = sweep(suite, UPDATE, *options)
    assert done.status == 1 and "Replicas do not survive line 6" in done.output
    assert {f["node"] for f in findings if "ddl.other" in f.get("objects", ())} == {"node2"}


def test_an_unsynced_binlog_leaves_the_replica_ahead_of_its_source(suite):
    done, findings = sweep(suite, UPDATE, "--dbms-set=sync_binlog=0", "--only=last-call")
    parted = [finding for finding in findings if finding["kind"] == "divergence"]
    assert done.status == 1 and parted, done.output
    assert all(finding["settings"] == ["sync_binlog=0"] for finding in parted)


def test_a_migration_that_parts_the_nodes_with_no_crash_fails(suite):
    done, _ = sweep(suite, f"SET sql_log_bin = 0;\n{UPDATE}")
    assert (done.status, done.result["verdict"]) == (1, "fail")
    assert done.result["summary"].startswith("With no fault at all: node2 differs from node1")
