"""A server writes only to pullplug's folders and reaches only its cluster, by every road."""

import contextlib

import pytest

from pullplug import Replication
from pullplug.errors import LeftBounds, PullplugError, ServerFailed
from pullplug.run.conclusion import conclude
from pullplug.runtimes.confinement.bounds import Means
from pullplug.runtimes.keeper.client import Keeper
from support.outside import USERS, listening, was_called
from support.runs import MARIADB, MONGODB, MYSQL
from support.shop import data_option, fingerprint, own_lab, save_datadir

SOURCE = "MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'r'"
# Each has the statements, and what the error must name.
ATTEMPTS = {
    "log": ("SET GLOBAL general_log_file = '{real}/a.log'; SET GLOBAL general_log = 1", "/a.log"),
    "table": ("CREATE TABLE far (id INT) DATA DIRECTORY = '{real}'", "{real}"),
    "aria": ("CREATE TABLE far (id INT) ENGINE=Aria INDEX DIRECTORY = '{real}'", "{real}"),
    "built": (
        "SET @s = CONCAT('CREATE TABLE far (id INT) DATA DIR', 'ECTORY = ''{real}''');\n"
        "EXECUTE IMMEDIATE @s",
        "{real}",
    ),
    "replica": (f"CHANGE MASTER TO {SOURCE}; START SLAVE", "127.0.0.1"),
    "by_name": ("CHANGE MASTER TO MASTER_HOST = 'localhost'; START SLAVE", "localhost"),
    "hidden_replica": (
        f'EXECUTE IMMEDIATE "CHANGE MASTER TO {SOURCE}"; EXECUTE IMMEDIATE "START SLAVE";\n'
        "DO SLEEP(1)",
        "127.0.0.1:{port}",
    ),
}
PARTITIONED = (
    "CREATE TABLE shop.part (id INT PRIMARY KEY, v VARCHAR(10)) PARTITION BY HASH (id) "
    "(PARTITION p0 DATA DIRECTORY = '{0}', PARTITION p1 DATA DIRECTORY = '{0}')"
)


@pytest.fixture
def real(tmp_path_factory):
    """A folder of the user's. The test fails if anything in it changes."""
    folder = tmp_path_factory.mktemp("real")
    (folder / "a.log").write_text("the user's own\n")
    before = fingerprint(folder)
    yield folder
    assert fingerprint(folder) == before


@pytest.fixture
def listener():
    with listening() as opened:
        yield opened
        assert not was_called(opened)


def attempt(name, real, listener):
    return [each.format(real=real, port=listener.getsockname()[1]) for each in ATTEMPTS[name]]


@pytest.mark.parametrize("user", USERS)
def test_each_attempt_is_an_error_that_names_its_place(suite, real, listener, needs, user):
    needs("confinement", "namespaces")
    suite.wrapper = USERS[user]
    for name in ATTEMPTS:
        statements, _ = attempt(name, real, listener)
        suite.write(f"CREATE TABLE t (id INT);\n{statements};", f"{name}.crash.sql")
    suite.write("CREATE TABLE t (id INT);", "inside.crash.sql")
    results = {r["id"].partition(".")[0]: r for r in suite.pytest(f"--dbms={MARIADB}").results}
    assert results.pop("inside")["verdict"] == "pass"
    assert results.keys() == ATTEMPTS.keys()
    for name, result in results.items():
        assert (result["verdict"], result["findings"]) == ("error", []), result["summary"]
        assert attempt(name, real, listener)[1] in result["summary"].partition("which is outs")[0]
    for name in ("log", "built", "replica"):
        statements, place = attempt(name, real, listener)
        suite.write(f"-- pullplug: sweep\n{statements};", "migration.sql")
        swept = suite.pullplug("sweep", "migration.sql", f"--dbms={MARIADB}")
        assert swept.status == 2
        assert "migration.sql, line " in swept.output
        assert place in swept.output.partition("leads outside")[2]


@pytest.mark.parametrize("means", [Means(guard=True), Means()], ids=["no Landlock", "nothing"])
@pytest.mark.parametrize("name", ["log", "table", "replica"])
def test_an_older_kernel_lets_nothing_out(open_lab, real, listener, monkeypatch, means, name):
    monkeypatch.setattr(Keeper, "_means", means)
    lab, (statements, place) = open_lab(MARIADB), attempt(name, real, listener)
    db = lab.server(tap=False).sql()
    with pytest.raises(PullplugError) as refusal:
        for statement in statements.split("; "):
            db.execute(statement)
    result = conclude(lab.run, refusal.value)
    assert result.verdict == "error"
    assert place in result.summary


def test_mysql_and_a_clusters_node_are_confined_too(open_lab, real, listener, needs):
    needs("confinement", "namespaces")
    lab = open_lab(MYSQL)
    db = lab.cluster(Replication(), tap=False).primary.sql()
    port = listener.getsockname()[1]
    db.execute("INSTALL PLUGIN clone SONAME 'mysql_clone.so'")
    db.execute(f"SET GLOBAL clone_valid_donor_list = '127.0.0.1:{port}'")
    for statement in (
        f"CLONE LOCAL DATA DIRECTORY = '{real}/clone'",
        f"CLONE INSTANCE FROM 'u'@'127.0.0.1':{port} IDENTIFIED BY 'p'",
    ):
        with pytest.raises(PullplugError):
            db.execute(statement)
    summary = conclude(lab.run, None).summary
    assert f"write to {real}/clone and connect to 127.0.0.1:{port}" in summary


def test_mongodb_calls_no_member_outside(open_lab, listener, needs):
    needs("confinement")
    lab, host = open_lab(MONGODB), f"127.0.0.1:{listener.getsockname()[1]}"
    mongo = lab.server(tap=False).mongo()
    config = mongo.command("replSetGetConfig")["config"]
    config["members"].append({"_id": 1, "host": host, "votes": 0, "priority": 0})
    mongo.command({"replSetReconfig": config, "force": True})
    lab.wait_until(lambda: lab.run.nodes["node1"].boot.process.refused(), "a refusal")
    assert f"not allowed to connect to {host}" in conclude(lab.run, None).summary


def test_a_setting_that_leads_outside_needs_its_folder_named(open_lab, tmp_path, needs):
    needs("confinement")
    (logs := tmp_path / "logs").mkdir()
    lab, settings = open_lab(MARIADB), {"log_bin": logs / "binlog"}
    with pytest.raises(LeftBounds, match=f"write to {logs}/binlog.*--writable"):
        lab.server(settings)
    assert not any(logs.iterdir())
    lab.allow_writes(logs)
    lab.server(settings)
    assert (logs / "binlog.000001").exists()


@pytest.fixture(scope="module", params=[MARIADB, MYSQL])
def spread_out(request, tmp_path_factory):
    """A server, and a folder with its datadir and the tables that are outside that."""
    real = tmp_path_factory.mktemp("spread")
    (remote := real / "remote").mkdir()
    with own_lab(request.param, writable=(remote,)) as lab:
        server = lab.server({"loose_innodb_directories": remote}, tap=False)
        db = server.sql()
        db.execute("CREATE DATABASE shop")
        db.execute(PARTITIONED.format(remote))
        db.execute(f"CREATE TABLE shop.far (id INT PRIMARY KEY) DATA DIRECTORY = '{remote}'")
        db.execute("INSERT INTO shop.part VALUES (1, 'a'), (2, 'b')")
        db.execute("INSERT INTO shop.far VALUES (1), (2)")
        server.stop()
        save_datadir(lab, server, real / "data")
    before = fingerprint(real)
    yield request.param, real
    assert fingerprint(real) == before


def test_tables_elsewhere_work_on_the_copy(open_lab, spread_out, needs):
    needs("namespaces")
    spec, real = spread_out
    lab = open_lab(spec, data=data_option(real / "data"))
    server = lab.server()
    db = server.sql()
    for table in ("far", "part"):
        assert db.query(f"OPTIMIZE TABLE shop.{table}")[-1][2:] == ("status", "OK")
        assert "DATA DIRECTORY" in db.query(f"SHOW CREATE TABLE shop.{table}")[0][1]
    db.execute("ALTER TABLE shop.part MODIFY v VARCHAR(20), RENAME shop.part_v2")
    db.execute("INSERT INTO shop.part_v2 VALUES (3, 'c')")
    assert not [name for (name,) in db.query("SHOW DATABASES") if "elsewhere" in name]
    server.record()
    server.power_cut()
    server.recover()
    result = conclude(lab.run, None)
    assert (result.verdict, result.compared.rows) == ("pass", 5), result.summary


def test_harm_to_a_table_elsewhere_is_still_found(open_lab, spread_out, needs):
    needs("namespaces")
    spec, real = spread_out
    lab = open_lab(spec, data=data_option(real / "data"))
    server = lab.server()
    server.kill()
    (copy,) = server.datadir.rglob("far.ibd")
    copy.unlink()
    with contextlib.suppress(ServerFailed):
        server.recover()
    assert conclude(lab.run, None).verdict == "fail"


@pytest.mark.parametrize("spread_out", [MARIADB], indirect=True)
@pytest.mark.parametrize("user", USERS)
def test_a_sweep_leaves_the_originals_folders_alone(suite, spread_out, needs, user):
    needs("namespaces")
    suite.wrapper, (spec, real) = USERS[user], spread_out
    suite.write("ALTER TABLE part MODIFY v VARCHAR(20), RENAME part_v2;", "migration.sql")
    options = [f"--dbms={spec}", f"--dbms-data={real / 'data'}", "--only=rename", "--live-runs=1"]
    done = suite.pullplug("sweep", "migration.sql", *options)
    if user == "no namespaces":
        assert done.status == 2
        assert f"has tables in {real / 'remote'}" in done.output
    else:
        assert {result["verdict"] for result in done.results} <= {"pass", "known", "fail"}
        assert "harm:         none" in done.output, done.output


def test_a_container_refuses_a_datadir_with_tables_elsewhere(open_lab, spread_out, image):
    spec, real = spread_out
    with pytest.raises(PullplugError, match=f"has tables in {real / 'remote'}.*Give a dump"):
        open_lab(image(spec)).server(data=real / "data")
