"""A user's program reaches only pullplug's addresses, its own listeners and what --reach names."""

import sys
from pathlib import Path

import pytest

from pullplug.errors import PullplugError
from pullplug.runtimes.confinement.bounds import Means
from pullplug.runtimes.keeper.client import Keeper
from pullplug.runtimes.scratch import empty_folder
from pullplug.settings.application import parse_reach
from pullplug.waiting import Deadlines
from pullplug.workloads.program_keeper import ProgramKeeper
from support.applications import outcomes, program, run_app
from support.outside import USERS, listening, was_called
from support.runs import MARIADB, MONGODB

# Each word is a way of calling, a family and an address. It prints what came of each.
CALLER = """
import socket, sys
for word in sys.argv[1:]:
    how, family, address = word.split(" ", 2)
    family = getattr(socket, family)
    if family != socket.AF_UNIX:
        address = (address.rpartition(":")[0], int(address.rpartition(":")[2]))
    address = address.replace("@", "\\0") if isinstance(address, str) else address
    if how == "own":
        (listener := socket.socket(family)).bind(address)
        listener.listen()
        address = listener.getsockname()
    try:
        client = socket.socket(family)
        if how == "fast":
            client.sendto(b"x", socket.MSG_FASTOPEN, address)
        else:
            client.connect(address)
        print("reached")
    except OSError:
        print("refused")
"""
ASTRAY = """
import socket, sys, time
while True:
    try:
        socket.create_connection(("127.0.0.1", int(sys.argv[1]))).close()
    except OSError:
        if sys.argv[2] == "exit":
            raise
    if sys.argv[2] == "confirm":
        print("confirmed", time.time_ns(), flush=True)
    time.sleep(0.01)
"""
WITH_A_CACHE = """
    import socket
    try:
        socket.create_connection(("localhost", int(sys.argv[1]))).close()
    except OSError:
        print("no cache")
    for key in itertools.count():
        try:
            store(key)
            print("confirmed", key)
        except pymysql.Error:
            db = connect()
"""


@pytest.fixture
def theirs(needs):
    """The user's own database, by TCP, by a Unix socket and by an abstract one."""
    needs("confinement")
    with (
        empty_folder() as folder,
        listening() as by_port,
        listening(folder / "mysql.sock") as by_path,
        listening(f"\0{folder}") as abstract,
    ):
        yield folder, by_port.getsockname()[1], (by_port, by_path, abstract)


def call(folder, words, reach=()):
    """What came of each word, and the addresses that were named as refused."""
    keeper, log = ProgramKeeper(reach, Deadlines()), folder / "caller.log"
    log.unlink(missing_ok=True)
    try:
        process = keeper.spawn([sys.executable, "-c", CALLER, *words], {}, folder, str(log))
        Deadlines().until(lambda: process.status() is not None, "the program to end")
    finally:
        keeper.close()
    return log.read_text().split(), keeper.refused()


@pytest.mark.no_server
def test_no_way_leads_to_a_listener_of_the_users(theirs):
    folder, port, listeners = theirs
    (folder / "link").symlink_to("mysql.sock")
    words = [f"connect AF_INET {host}:{port}" for host in ("127.0.0.1", "localhost", "0.0.0.0")]
    words += [f"fast AF_INET 127.0.0.1:{port}", f"connect AF_INET6 ::ffff:127.0.0.1:{port}"]
    words += [f"connect AF_UNIX {name}" for name in (folder / "mysql.sock", "link", f"@{folder}")]
    said, refused = call(folder, words)
    assert said == ["refused"] * len(words)
    assert refused == [f"127.0.0.1:{port}", f"0.0.0.0:{port}", f"{folder}/mysql.sock", f"@{folder}"]
    assert not any(map(was_called, listeners))


@pytest.mark.no_server
def test_a_program_reaches_its_own_listeners(theirs):
    folder = theirs[0]
    words = ["own AF_INET 127.0.0.1:0", "own AF_INET 127.0.0.2:0", "own AF_UNIX own.sock"]
    words += [f"own AF_UNIX {folder}/other.sock", f"own AF_UNIX @{folder}-own"]
    assert call(folder, words) == (["reached"] * len(words), [])


@pytest.mark.no_server
def test_reach_lets_through_just_what_it_names(theirs):
    folder, port, listeners = theirs
    words = [f"connect AF_INET 127.0.0.1:{port}", "connect AF_UNIX mysql.sock"]
    for reach, expected in (
        (f"localhost:{port}", ["reached", "refused"]),
        (f"127.0.0.2:{port}", ["refused", "refused"]),
        (f"127.0.0.1:{port + 1}", ["refused", "refused"]),
        (parse_reach("./mysql.sock", folder), ["refused", "reached"]),
        ("any", ["reached", "reached"]),
    ):
        assert call(folder, words, [reach])[0] == expected
        assert [was_called(each) for each in listeners[:2]] == [e == "reached" for e in expected]


@pytest.mark.no_server
@pytest.mark.parametrize("given", ["6379", "cache", "cache:0", ":1", "http://cache:80", "a:70000"])
def test_a_bad_address_is_named(given):
    with pytest.raises(PullplugError, match=f"HOST:PORT.*{given}"):
        parse_reach(given, Path())


@pytest.mark.no_server
def test_where_nothing_confines_a_program_it_needs_leave(monkeypatch):
    monkeypatch.setattr(Keeper, "_means", Means())
    with pytest.raises(PullplugError, match="--reach any"):
        ProgramKeeper([], Deadlines())
    ProgramKeeper(["any"], Deadlines()).close()


@pytest.mark.parametrize(
    ("user", "how"), list(zip(USERS, ["retry", "exit", "confirm"], strict=True))
)
def test_a_program_on_another_database_stops_the_command(suite, theirs, needs, user, how):
    needs("namespaces")
    suite.wrapper, (_, port, listeners) = USERS[user], theirs
    words = [sys.executable, "-c", ASTRAY, str(port), how]
    done = run_app(suite, words)
    first, *rest = done.results
    assert (done.status, first["verdict"], first["findings"]) == (1, "error", [])
    assert {result["verdict"] for result in rest} == {"skip"}
    swept = suite.pullplug("sweep", f"--dbms={MARIADB}", "--", *words)
    assert swept.status == 2
    for output in (done.output, swept.output):
        assert "never connected to the address" in output
        assert f"--reach 127.0.0.1:{port}" in output
    assert not was_called(listeners[0])


def test_a_refusal_is_in_the_answer_until_reach_names_it(suite, theirs):
    _, port, listeners = theirs
    words = [*program(suite, WITH_A_CACHE), str(port)]
    done = run_app(suite, words, "--fault=cut")
    assert outcomes(done) == {"cut": "pass"}
    assert f"127.0.0.1:{port}" in done.output.partition("  Refused  ")[2].splitlines()[0]
    assert not was_called(listeners[0])
    done = run_app(suite, words, "--fault=cut", f"--reach=localhost:{port}")
    assert (outcomes(done), "Refused" in done.output) == ({"cut": "pass"}, False)
    assert was_called(listeners[0])


def test_a_job_is_confined_until_its_scenario_allows_more(open_lab, theirs):
    _, port, listeners = theirs
    lab = open_lab(MARIADB)
    server, words = lab.server(tap=False), [sys.executable, "-c", CALLER]
    words += [f"connect AF_INET 127.0.0.1:{port}", "connect AF_UNIX {socket}"]
    for expected in ("refused", "reached"):
        job = lab.job(server, words)
        assert (job.wait(), job.output.split()) == (0, [expected, "reached"])
        assert was_called(listeners[0]) == (expected == "reached")
        lab.allow_connections(f"127.0.0.1:{port}")


def test_a_command_with_no_account_reaches_mongodbs_own_port(open_lab):
    lab = open_lab(MONGODB)
    code = "import pymongo; pymongo.MongoClient('{host}', {port}).pullplug.c.insert_one(dict())"
    server = lab.server(tap=False)
    assert lab.job(server, [sys.executable, "-c", code]).wait() == 0
    assert server.mongo().db.c.count_documents({}) == 1
