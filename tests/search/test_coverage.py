"""What a sweep has not judged, or a search has found before, is not green."""

from support.runs import MARIADB

MIGRATION = """CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES parent (id));
-- pullplug: sweep
LOCK TABLES child WRITE, parent WRITE;
ALTER TABLE child MODIFY v BIGINT;
UNLOCK TABLES;
"""


def test_a_key_that_is_lost_under_a_lock_fails_a_migration_unless_it_is_accepted(suite):
    suite.write(MIGRATION, "a.sql")
    words = ["sweep", "a.sql", "--dbms", MARIADB, "--live-runs=0", "--only=ddl_recovery"]
    done = suite.pullplug(*words, "--fs-model=data-only")
    assert done.status == 1 and "--accept-known foreign_key_lost" in " ".join(done.output.split())
    assert suite.pullplug(*words, "--fs-model=data-only", "--accept-known=all").status == 0


def test_a_sweep_that_runs_out_of_time_names_what_it_left(suite):
    inserts = "".join(f"INSERT INTO t VALUES ({n});\n" for n in range(30))
    suite.write(f"CREATE TABLE t (id INT PRIMARY KEY);\n-- pullplug: sweep\n{inserts}", "a.sql")
    suite.write("DO SLEEP(1);\n", "init")  # So no machine gets through all the states.
    options = ["--jobs=1", "--minutes=0.4", f"--dbms-set=init_file={suite.folder}/init"]
    done = suite.pullplug("sweep", "a.sql", "--dbms", MARIADB, *options)
    (left,) = (result for result in done.results if result["id"].endswith("::uncovered"))
    assert (done.status, left["verdict"]) == (1, "inconclusive")
    assert "INSERT INTO t VALUES" in left["summary"]


def test_a_search_that_goes_on_stays_red(suite):
    suite.write("CREATE TABLE t (id INT PRIMARY KEY);\nINSERT INTO t VALUES (1);\n", "a.test")
    lossy = ("skip_log_bin=1", "innodb_flush_log_at_trx_commit=0", "innodb_flush_log_at_timeout=99")
    words = ["explore", "--corpus=.", "--dbms", MARIADB, "--live-runs=0", "--shrink-minutes=0"]
    words += [f"--dbms-set={setting}" for setting in lossy]
    assert suite.pullplug(*words).status == 1
    again = suite.pullplug(*words)
    assert again.status == 1 and "Earlier searches left" in again.output
