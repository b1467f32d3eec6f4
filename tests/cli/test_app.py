"""`pullplug app`, on programs that are right and on programs that are wrong in one way."""

import json
import signal
import sys
import zipfile

import psutil
import pytest
import yaml

from pullplug.waiting import Deadlines
from support.applications import example, outcomes, program, run_app
from support.runs import MARIADB

FAULTS = ["lost-reply", "cut", "deadlock", "kill", "power-cut", "restart", "silence"]
RETRYING = """
    for key in itertools.count(1):
        while True:
            try:
                db = db if db.open else connect()
                store(key)
                break
            except pymysql.OperationalError:
                time.sleep(0.05)
        print("confirmed", key)
"""
CARELESS = """
    for key in itertools.count(1):
        try:
            store(key)
        except pymysql.OperationalError:
            {}
        print("confirmed", key)
"""
SLOW_WORKERS = """
    import threading
    keys = itertools.count(1)

    def work(db):
        for key in keys:
            try:
                db.cursor().execute("INSERT INTO orders VALUES (%s)", (key,))
            except pymysql.OperationalError:
                time.sleep(1)
            sys.stdout.write(f"confirmed {key}\\n")

    for db in [connect(), connect()]:
        threading.Thread(target=work, args=(db,)).start()
"""
HTTP_SERVICE = """
    import http.server

    class Orders(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            global db
            try:
                store(int(self.path[1:]))
            except pymysql.OperationalError:
                db = connect()
            self.send_response(204)
            self.end_headers()

    http.server.HTTPServer(("127.0.0.1", int(os.environ["APP_PORT"])), Orders).serve_forever()
"""
HTTP_DRIVER = """\
import http.client, itertools, sys
for key in itertools.count(1):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", f"/{key}")
    connection.getresponse()
    print("confirmed", key)
"""


def test_the_default_faults_catch_a_naive_service_and_end_with_a_line_each(suite):
    done = run_app(suite, example("with_pymysql.py", "naive"))
    caught = dict.fromkeys(["lost-reply", "kill", "silence"], "duplicate_write")
    assert outcomes(done) == dict.fromkeys(FAULTS, "pass") | caught, done.output
    assert done.status == 1
    lines = done.stdout.partition("your application")[2].splitlines()[1:8]
    assert [line.partition(":")[0] for line in lines] == FAULTS
    assert "twice. Remedy: put a unique index on the key" in lines[0]
    assert "was confirmed, and is stored once" in lines[1]
    assert "Lost connection" in (done.folder / "index.html").read_text()


def test_the_starter_passes_by_its_workflow_and_by_pytest(suite):
    (suite.folder / "pyproject.toml").write_text('[project]\nname = "shop"')
    assert [suite.pullplug("init", "--app").status for _ in range(2)] == [0, 0]
    workflow = yaml.safe_load((suite.folder / ".github/workflows/pullplug-app.yml").read_text())
    (words,) = [
        step["run"].replace("mysql:8.4", MARIADB).split()
        for step in workflow["jobs"]["faults"]["steps"]
        if step.get("run", "").startswith("pullplug")
    ]
    done = suite.pullplug(*words[1:], "--fault", "lost-reply")
    assert (done.status, outcomes(done)) == (0, {"lost-reply": "pass"}), done.output
    done = suite.pytest("--dbms", MARIADB, "-k", "silence")
    assert (done.status, outcomes(done)) == (0, {"silence": "pass"}), done.output


@pytest.mark.parametrize(
    ("body", "fault", "outcome", "said"),
    [
        (SLOW_WORKERS, "deadlock", "lost_write", "did not keep it"),
        (CARELESS.format("raise"), "lost-reply", "application_crash", "exited with status 1"),
        (CARELESS.format("break"), "cut", "application_crash", "ended with status 0"),
        (RETRYING, "silence", "slow_recovery", "give the driver a read timeout"),
        (
            "for n in range(9): print('confirmed', n)",
            "cut",
            "lost_write",
            "keys 0, 1, 2 and 6 more, and the database did not keep them. That is many",
        ),
        ("store(1); print('confirmed 1')", "cut", "inconclusive", "ended before the fault"),
        (RETRYING.replace('", key', '", key + 900'), "cut", "error", "must be the same text"),
    ],
    ids=[
        "one worker swallows",
        "crashes",
        "quits",
        "hangs",
        "lies",
        "is short",
        "prints another key",
    ],
)
def test_each_flaw_gets_its_own_outcome(suite, body, fault, outcome, said):
    limit = ["--max-recovery=1"] * (outcome == "slow_recovery")
    done = run_app(suite, program(suite, body), "--fault", fault, *limit)
    assert outcomes(done) == {fault: outcome}, done.output
    assert said in done.stdout.partition("your application")[2]
    assert done.status == 1


def test_a_query_that_would_hide_duplicates_is_refused(suite):
    query = "select distinct order_id from orders"
    done = run_app(suite, program(suite, RETRYING), "--fault=cut", stored=query)
    assert outcomes(done) == {"cut": "error"} and "Leave out DISTINCT" in done.output


def test_a_program_that_confirms_nothing_is_inconclusive_with_its_output(suite):
    words = program(
        suite, "print('listening on', url.hostname, 'as', url.username); time.sleep(600)"
    )
    done = run_app(suite, words, "--start-timeout=3", "--fault=cut,kill")
    assert outcomes(done) == {"cut": "inconclusive", "kill": "inconclusive"}
    assert "Its last output: listening on 127.0.0.1 as pullplug_app" in done.results[0]["summary"]


@pytest.mark.full
def test_a_driven_service_on_the_users_schema_is_bundled_and_replayed(suite):
    (suite.folder / "schema.sql").write_text(
        "CREATE DATABASE shop; USE shop; CREATE TABLE orders (order_id INT);\n"
        "INSERT INTO orders VALUES (-1), (-1);\n"
    )
    (suite.folder / "drive.py").write_text(f"#!{sys.executable}\n{HTTP_DRIVER}")
    (suite.folder / "drive.py").chmod(0o755)
    (suite.folder / "model.bin").write_bytes(bytes(10))
    words = [*program(suite, HTTP_SERVICE), "--model=model.bin"]
    options = [
        "--drive=./drive.py {app_port}",
        "--dbms-data",
        "schema.sql",
        "--fault=cut,lost-reply",
    ]
    done = run_app(suite, words, *options)
    assert outcomes(done) == {"cut": "lost_write", "lost-reply": "pass"}, done.output

    bundled = suite.pullplug("bundle", done.folder, "--out", "bundles")
    assert "model.bin was left out, since it is not text" in bundled.output
    (bundle,) = suite.folder.glob("bundles/*.zip")
    assert {"result/source/service.py", "result/source/drive.py"} < set(
        zipfile.ZipFile(bundle).namelist()
    )
    assert "It shows no bug in the server" in bundle.with_suffix(".md").read_text()
    assert "1 fail; 0 changed" in suite.pullplug("check", bundle).output
    for name in ("service.py", "drive.py"):
        (suite.folder / name).unlink()
    replayed = suite.pullplug("replay", bundle, "--yes")
    assert outcomes(replayed) == {"cut": "lost_write"}, replayed.output


def test_nothing_listens_beyond_loopback_and_nothing_outlives_a_sigkill(suite):
    script = "setsid sleep 6001 & echo $$ $! >pids; mv pids running; trap '' TERM HUP; sleep 6002"
    table = {"command": ["sh", "-c", script], "confirmed": "(x)", "stored": "SELECT 1"}
    lines = (f"{key} = {json.dumps(value)}" for key, value in table.items())
    (suite.folder / "pyproject.toml").write_text("\n".join(["[tool.pullplug.app]", *lines]))
    with suite.interrupted(signal.SIGKILL, "--dbms", MARIADB) as run:
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    pids = set(map(int, (suite.folder / "running").read_text().split()))
    assert pids < {process.pid for process in family}
    Deadlines().until(lambda: not any(p.is_running() for p in family), "every process to end")


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--confirmed (x) -- true", "This needs --stored"),
        ("--confirmed (x) --stored q true", "Put `--` before the command"),
        ("--confirmed x --stored q -- true", "has no group"),
        ("--confirmed ( --stored q -- true", "not a regular expression"),
        ("--confirmed (x) --stored q --fault kil -- true", "Did you mean 'kill'"),
        ("--confirmed (x) --stored q -- ./missing", "There is no program ./missing"),
    ],
)
def test_bad_options_are_refused_before_a_server_starts(suite, words, said):
    done = suite.pullplug("app", *words.split())
    assert done.status == 2
    assert said in done.output
