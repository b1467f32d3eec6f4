"""Every input has marked values, and no command lets one out, however it ends."""

import gzip
import importlib
import pkgutil
import stat
import sys

import pytest

from pullplug import cli
from pullplug.zstd import zstd
from support.runs import CHECKOUT, MARIADB, MONGODB
from support.shop import own_lab, run_tool
from support.stored import members

MARK = "Zq7"
ENVIRONMENT = {
    "SHOP_PASSWORD": f"{MARK}-environment",
    "CACHE_URL": f"redis://cache:{MARK}-in-a-url@127.0.0.1:1/0",
}
WORDS = [
    *(f"--password={MARK}-joined", "--password", f"{MARK}-apart", f"-p{MARK}-short"),
    *("--acme", f"{MARK}-unknown", f"{MARK}-alone", "--env-file=prod.env", "settings.yaml", "key"),
]
FILES = {
    "prod.env": f"export ACME_LOGIN='{MARK}-env-file'\n",
    "settings.yaml": f"db:\n  login: {MARK}-yaml\n",
    "key": f"{MARK}-bare\n",
    ".env": f"ACME={MARK}-dotenv\n",
    "my.cnf": f"[client]\npassword={MARK}-client\n[mysqld]\nwsrep_sst_auth=u:{MARK}-sst\n",
    "mongod.conf": f"net:\n  tls:\n    certificateKeyFilePassword: {MARK}-tls\n"
    "replication:\n  replSetName: rs\n",
    "pass.crash.sql": f"CREATE USER a IDENTIFIED BY '{MARK}-sql'; CREATE TABLE t (n INT);",
    "fail.crash.sql": "-- pullplug: power_cut\n"
    "-- pullplug: set innodb_flush_log_at_trx_commit=2\n"
    "-- pullplug: set innodb_flush_log_at_timeout=2700\n"
    "-- pullplug: set sync_binlog=0\n"
    f"CREATE USER a IDENTIFIED BY '{MARK}-sql'; CREATE TABLE IF NOT EXISTS people (id INT);\n"
    "INSERT INTO people (id) VALUES (100);",
    "duplicate.crash.sql": "ALTER TABLE people ADD UNIQUE (town);",
    "signal.crash.sql": "SET @who = (SELECT email FROM people LIMIT 1);\n"
    "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = @who;",
    "cast.crash.sql": "ALTER TABLE people MODIFY email INT;",
    "syntax.crash.sql": f"CREATE USER a@localhost ? IDENTIFIED BY '{MARK}-{'x' * 80}';",
    "migration.sql": "-- pullplug: sweep\n"
    f"CREATE USER reporting@localhost IDENTIFIED BY '{MARK}-{'long' * 9}';\n"
    "CREATE TABLE IF NOT EXISTS emails (email VARCHAR(80) PRIMARY KEY);\n"
    "INSERT INTO emails VALUES ('new');",
    "copy.sql": "INSERT INTO seen SELECT email FROM people;",
    "pass.crash.toml": "format = 1\nsteps = [\n"
    f'{{do = "run", statements = [{{createUser = "a", pwd = "{MARK}-plan", roles = []}}]}},\n'
    '{do = "record"}, {do = "kill"}, {do = "recover"}]',
    "fail.crash.toml": "format = 1\nwrite_concern = {w = 1, j = false}\n"
    'server = {standalone = true}\nsettings = {"storage.journal.commitIntervalMs" = 500}\n'
    'workloads = [{kind = "ledger"}]\nsteps = [\n'
    f'{{do = "run", statements = [{{createUser = "a", pwd = "{MARK}-plan", roles = []}}]}},\n'
    '{do = "wait", acknowledged = 300}, {do = "power_cut"}, {do = "recover"}]',
    "duplicate.crash.toml": 'format = 1\nsteps = [{do = "run", statements = [{createIndexes = '
    '"people", indexes = [{key = {town = 1}, name = "town", unique = true}]}]}, {do = "kill"}]',
    "cast.crash.toml": 'format = 1\nsteps = [{do = "run", statements = [{aggregate = "people", '
    'cursor = {}, pipeline = [{"$set" = {n = {"$toInt" = "$email"}}}]}]}, {do = "kill"}]',
    "test_driver.py": "def test_it(lab):\n"
    "    lab.server().mongo().db.people.create_index('town', unique=True)\n",
    # It shows all its settings, and prints the errors that it gets, as programs do.
    "service.py": """\
import itertools, os, sys, time, urllib.parse, pymongo, pymysql
print(sys.argv, os.environ["SHOP_PASSWORD"], os.environ["CACHE_URL"])
for name in ("prod.env", "settings.yaml", "key", ".env"):
    print(os.path.exists(name) and open(name).read())
how, url = sys.argv[1], urllib.parse.urlsplit(os.environ["DATABASE_URL"])

def store(table, key):
    if url.scheme == "mongodb":
        return mongo[table].insert_one({"_id" if table == "seen" else "k": key})
    with pymysql.connect(host=url.hostname, port=url.port, user=url.username, autocommit=True,
                         password=url.password, database=url.path[1:]) as db:
        if key is None:
            db.query("SELECT email FROM people LIMIT 1")
            return db._result.rows[0][0]
        db.cursor().execute(f"INSERT INTO {table} VALUES (%s)", (key,))

if url.scheme == "mongodb":
    mongo = pymongo.MongoClient(url.geturl(), retryWrites=False).get_default_database()
email = mongo.people.find_one()["email"] if url.scheme == "mongodb" else store("", None)
if how != "serve":
    store("orders" if how == "repeatable" else "seen", email)
    sys.exit(store("seen", email) if how == "broken" else 0)
store("seen", email)
for key in itertools.count():
    try:
        store("seen", email)
    except Exception as error:
        print(repr(error))
    try:
        store("orders", str(key))
    except Exception:
        if "retry" not in sys.argv:
            continue
        store("orders", str(key))
    print("confirmed", key)
    time.sleep(0.01)
""",
}
PEOPLE = [(n, f"{MARK}'s.row{n}@example.com", f"{MARK} town") for n in range(1, 4)]
SERVICE = [sys.executable, "service.py"]
RUN, BUNDLE, DATA, CONFIG = "reports/latest", "(a bundle)", "(the data)", "(the config)"
LOSSY = "--dbms-set=innodb_flush_log_at_trx_commit=2"
QUICK = ["--live-runs=0", "--jobs=2"]


def own_steps(spec):
    """Each is the exit status that is expected, and a command."""
    is_sql, own = spec == MARIADB, [f"--dbms={spec}", DATA, CONFIG]
    suffix, stored = ("sql", "SELECT k FROM orders") if is_sql else ("toml", "orders.k")
    errors = ["signal.crash.sql", "syntax.crash.sql"] if is_sql else ["test_driver.py"]
    errors += [f"duplicate.crash.{suffix}", f"cast.crash.{suffix}"]
    app = ["app", *own, "--fault=lost-reply", r"--confirmed=^confirmed (\d+)", f"--stored={stored}"]
    sweep = ["sweep", *own, *QUICK, "--only=sync", "--"]
    family, version = ("mariadb", "10.11") if is_sql else ("mongodb", "8.0.23")
    releases = [f"--family={family}", f"--since={version}", f"--until={version}", "--tries=1"]
    return {
        "pytest": [
            (0, "run", f"pass.crash.{suffix}", *own),
            (1, "run", *errors, *own),
            (1, "run", f"fail.crash.{suffix}", f"--dbms={spec}", DATA),
            (0, "bundle", RUN, "--datadir"),
            (1, "check", RUN),
            (2, "export", RUN, "history.edn"),
            (0, "merge", RUN, "--out=merged"),
            (0, "compare", RUN, "merged"),
            (2, "inspect", RUN),
            (1, "replay", BUNDLE, "--yes"),
            (1, "bisect", f"duplicate.crash.{suffix}", *releases, DATA),
            # With no data of the user's, a failure would keep a datadir.
            (1, "run", f"fail.crash.{suffix}", f"--dbms={spec}"),
            (0, "bundle", RUN, "--datadir"),
        ],
        "app": [
            (0, *app, "--", *SERVICE, "serve", *WORDS),
            (1, *app, "--", *SERVICE, "serve", "retry", *WORDS),
            (0, "bundle", RUN),
            (1, *app, "--", *SERVICE, "broken", *WORDS),
            (2, *app, f"--drive=./none --token {MARK}-drive 'open", "--", *SERVICE),
        ],
        "sweep": [
            (0, "sweep", "ddl", *own, *QUICK, "--only=sync", "--accept-known=all"),
            (1, *sweep, *SERVICE, "once", *WORDS),
            (2, *sweep, *SERVICE, "broken", *WORDS),
            (2, "recover", RUN),
            (None, "explore", *own, *QUICK, "--seed=1", "--minutes=0.1", "--shrink-minutes=0"),
        ],
        "migration": [
            (0, "sweep", "copy.sql", *own, *QUICK),
            (2, "sweep", "duplicate.crash.sql", *own),
            (2, "sweep", "syntax.crash.sql", *own),
            (1, "sweep", "migration.sql", *own, *QUICK, LOSSY, "--dbms-set=sync_binlog=0"),
            (0, "bundle", RUN, "--known"),
            (1, "sweep", "migration.sql", own[0], *QUICK, LOSSY, "--dbms-set=sync_binlog=0"),
            (0, "bundle", RUN, "--known", "--datadir"),
        ],
        "the rest": [
            (0, "fetch", spec),
            (2, "fetch", f"tarball:http://u:{MARK}-spec@127.0.0.1:1/a.tar.gz"),
            (0, "list"),
            (0, "doctor"),
            (0, "clean", "--dry-run"),
            (0, "init", "--app", "starter"),
            (2, "isolation", "none.edn"),
        ],
    }


@pytest.fixture(scope="module")
def dump_of(tmp_path_factory):
    def dump_of_(spec):
        folder = tmp_path_factory.mktemp("people")
        with own_lab(spec) as lab:
            server = lab.server(tap=False)
            if spec == MONGODB:
                server.mongo().db.people.insert_many(
                    {"_id": n, "email": email, "town": town} for n, email, town in PEOPLE
                )
                run_tool(lab, server, "mongodump", "--db=pullplug", f"--out={folder}")
                return folder
            db = server.sql()
            db.execute("CREATE TABLE people (id INT PRIMARY KEY, email TEXT, town VARCHAR(80))")
            db.execute("CREATE TABLE seen (email VARCHAR(80) PRIMARY KEY)")
            db.execute("CREATE TABLE orders (k VARCHAR(80))")
            db.connection.cursor().executemany("INSERT INTO people VALUES (%s, %s, %s)", PEOPLE)
            (folder / "dump.sql").write_bytes(run_tool(lab, server, "mariadb-dump", "pullplug"))
        return folder / "dump.sql"

    return dump_of_


def contents(path):
    if path.suffix == ".zip":
        return b"".join(members(path).values())
    if path.suffix == ".zst":
        return zstd.open(path).read()
    if path.suffix == ".gz":
        return gzip.decompress(path.read_bytes())
    return path.read_bytes()


def marked_places(text):
    text = text.replace(b"\0", b"")
    at = text.find(MARK.encode())
    return [text[max(at - 100, 0) : at + 60]] if at >= 0 else []


@pytest.mark.parametrize(
    ("spec", "group"),
    [
        pytest.param(MARIADB, group, marks=[pytest.mark.full] * (group in ("sweep", "migration")))
        for group in own_steps(MARIADB)
    ]
    + [pytest.param(MONGODB, each, marks=pytest.mark.full) for each in ("pytest", "app", "sweep")],
)
def test_no_marked_value_gets_out(suite, dump_of, spec, group):
    for name, text in FILES.items():
        (suite.folder / name).write_text(text)
    inputs, leaks = set(suite.folder.iterdir()), {}
    config = "my.cnf" if spec == MARIADB else "mongod.conf"
    given = {DATA: f"--dbms-data={dump_of(spec)}", CONFIG: f"--dbms-config={config}"}
    for status, *words in own_steps(spec)[group]:
        given[BUNDLE] = next(suite.folder.glob("bundles/*.zip"), "")
        done = suite.pullplug(*(given.get(word, word) for word in words), env=ENVIRONMENT)
        assert status in (None, done.status), (words, done.output)
        made = (path for path in suite.folder.rglob("*") if path.is_file() and path not in inputs)
        found = {str(path): contents(path) for path in made if "__pycache__" not in path.parts}
        found[" ".join(words)] = done.output.encode()
        leaks |= {name: places for name, text in found.items() if (places := marked_places(text))}
        if DATA in words and done.folder.exists():
            assert stat.S_IMODE(done.folder.stat().st_mode) == 0o700
        if words[0] == "bundle" and group == "app":
            assert "prod.env was left out, since it may hold credentials" in done.output
        if words[0] == "merge":
            assert stat.S_IMODE((suite.folder / "merged").stat().st_mode) == 0o700
    assert not leaks


def test_the_search_finds_what_show_rows_lets_through(suite, dump_of):
    suite.write(FILES["duplicate.crash.sql"], "a.crash.sql")
    options = [f"--dbms={MARIADB}", f"--dbms-data={dump_of(MARIADB)}"]
    hidden = suite.pytest(*options).result["summary"]
    assert "Duplicate entry 'REMOVED' for key 'town' (error 1062)" in hidden
    shown = suite.pytest(*options, "--show-rows")
    assert marked_places(shown.output.encode())
    assert marked_places(contents(shown.folder / "results.json"))


@pytest.mark.no_server
def test_every_command_is_among_the_steps():
    for module in pkgutil.iter_modules([str(CHECKOUT / "framework/pullplug/cli")]):
        importlib.import_module(f"pullplug.cli.{module.name}")
    commands = {each.name or each.callback.__name__ for each in cli.app.registered_commands}
    assert commands == {step[1] for steps in own_steps(MARIADB).values() for step in steps}
