"""The Docker runtime, on a real engine."""

import os
import signal
import subprocess
from dataclasses import replace

import pymongo
import pymysql
import pytest

from pullplug import DatabaseError, Ledger
from pullplug.builds.resolve import resolve
from pullplug.builds.spec import parse_spec
from pullplug.engines.identify import find_target
from pullplug.engines.setup import Setup
from pullplug.errors import PullplugError, ServerFailed, Unavailable
from pullplug.nodes.startup import refusal, start_and_wait
from pullplug.runtimes.docker.owner import LABEL
from pullplug.waiting import Deadlines
from support import images
from support.runs import DEFAULTS, MARIADB, MONGODB, MYSQL, SCENARIOS

CRASH = SCENARIOS / "crash_recovery"


def leftovers(api, owner):
    ours = {"label": f"{LABEL}={owner}"}
    volumes = api.volumes(filters=ours)["Volumes"] or []
    return [*api.containers(all=True, filters=ours), *volumes, *api.networks(filters=ours)]


@pytest.mark.full
def test_a_kill_loses_nothing_on_each_family_and_a_missed_crash_point_is_no_pass(suite, image):
    servers = [f"--dbms={spec}={image(spec)}" for spec in DEFAULTS]
    chosen = "test_kill_mid_commit and not standalone and (redo-sync or journal-sync)"
    # A kill may cut a binlog write short, and MariaDB does not mend that, so it gets no binlog.
    options = ("-k", chosen, "--dbms-set=mariadb:skip_log_bin")
    done = suite.pytest(CRASH / "test_kill_mid_commit.py", *options, *servers)
    assert done.status == 1, done.output
    assert {r["dbms"]["family"] for r in done.results} == {"mysql", "mariadb", "mongodb"}
    for result in done.results:
        assert (result["verdict"], result["findings"]) == ("inconclusive", [])
        assert "the kill was timed by progress" in result["summary"]
        assert result["ops"]["acknowledged"] >= 500
        assert result["ops"]["lost"] == 0
        assert "SIGKILL" in result["faults"][0]["evidence"]
    assert not list(done.folder.glob("*/*account.sql")) + list(done.folder.glob("*/*-key"))


def test_a_loss_in_a_container_is_caught_and_its_datadir_opens(suite, image):
    suite.write("""
        import sys

        def test_loses(lab):
            assert "pullplug.runtimes.native" not in sys.modules
            assert "pullplug.runtimes.linux" not in sys.modules
            server = lab.server({"innodb_flush_log_at_trx_commit": 0, "skip_log_bin": None,
                                 "innodb_flush_log_at_timeout": 2700})
            with lab.load(server, Ledger()) as ledger:
                for _ in range(5):
                    ledger.wait_for(acknowledged=300)
                    server.kill()
                    server.recover()

        def test_power_cut(lab):
            lab.require("tap")
    """)
    done = suite.pytest("--dbms", image(MARIADB))
    lost, cut = done.results
    assert lost["verdict"] == "fail"
    assert lost["findings"][0]["kind"] == "lost_write"
    assert cut["verdict"] == "skip"
    assert "--dbms-runtime native" in cut["summary"]
    opened = suite.pullplug("inspect", done.folder)
    assert opened.status == 0, opened.output
    assert "-h127.0.0.1" in opened.stdout, opened.output


def test_a_container_is_locked_down_and_removed(open_lab, image, docker):
    lab = open_lab(image(MARIADB))
    server = lab.server(memory_mb=300)
    sandbox, owner = lab.run.nodes[server.name].sandbox, lab.run.runtime.owner.name
    facts = docker.inspect_container(sandbox.container.id)
    host = facts["HostConfig"]
    assert not host["Privileged"]
    assert host["ReadonlyRootfs"]
    assert host["CapDrop"] == ["ALL"]
    assert facts["Config"]["User"] == "1001"
    assert host["Memory"] == 300 << 20
    published = [port for ports in facts["NetworkSettings"]["Ports"].values() for port in ports]
    assert [port["HostIp"] for port in published] == ["127.0.0.1"]
    assert [m["Destination"] for m in facts["Mounts"] if m["Type"] == "volume"] == ["/pullplug"]
    assert sandbox.endpoint.password not in str(facts)
    with pytest.raises(pymysql.OperationalError, match="Access denied"):
        pymysql.connect(
            host="127.0.0.1", port=sandbox.endpoint.port, user="root", ssl_disabled=True
        )
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=50)
        with server.paused():
            assert lab.run.nodes[server.name].boot.process.is_frozen()
        ledger.wait_for(acknowledged=50)
    assert lab.verify().lost == 0
    assert [(f.kind, f.landed) for f in lab.run.judge.judge().faults] == [("pause", True)]
    assert len(leftovers(docker, owner)) == 3
    lab.run.close()
    assert leftovers(docker, owner) == []


def test_mongodb_demands_its_password(open_lab, image):
    lab = open_lab(image(MONGODB))
    port = lab.run.nodes[lab.server(standalone=True).name].sandbox.endpoint.port
    with (
        pymongo.MongoClient("127.0.0.1", port) as stranger,
        pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"),
    ):
        stranger.pullplug.things.insert_one({})


def test_outgrowing_the_memory_limit_is_a_finding(open_lab, image):
    lab = open_lab(image(MARIADB))
    server = lab.server({"max_allowed_packet": "1G"}, memory_mb=200)
    with pytest.raises(DatabaseError):
        server.sql().execute("SET @big = REPEAT('x', 500000000)")
    lab.run.nodes[server.name].wait_for_exit()
    with pytest.raises(ServerFailed, match="outgrew its memory limit"):
        lab.verify()


def test_a_server_that_cannot_start_within_its_memory_limit_is_an_error(open_lab, image):
    with pytest.raises(PullplugError, match="cannot start within its memory limit"):
        open_lab(image(MARIADB)).server(memory_mb=30)


def test_a_small_volume_fills_and_outlasts_a_kill(open_lab, image):
    run = open_lab(image(MARIADB)).run
    node = run.nodes.add(Setup(), volume_mb=200)
    start_and_wait(node, False, refusal)
    node.sandbox.set_ballast(20 << 20)
    with node.connect(60) as db:
        db.execute("CREATE TABLE kept ENGINE=InnoDB SELECT 42 AS answer")
        with pytest.raises(DatabaseError, match="full"):
            db.execute(
                "CREATE TEMPORARY TABLE big ENGINE=InnoDB "
                "SELECT REPEAT('x', 2000) FROM seq_1_to_200000"
            )
    assert 12 << 20 < node.sandbox.data_files()["ibtmp1"] < 180 << 20
    with pytest.raises(PullplugError, match="No space left"):
        node.sandbox.set_ballast(200 << 20)
    assert node.kill() == -signal.SIGKILL
    node.sandbox.set_ballast(0)
    start_and_wait(node, False, refusal)
    with node.connect(60) as db:
        assert db.value("SELECT answer FROM kept") == 42
    with pytest.raises(Unavailable, match="held in memory"):
        run.nodes.add(Setup(), volume_mb=10**8)


def test_nothing_outlives_a_killed_pytest(suite, image, docker, tmp_path):
    suite.write("""
        import pathlib, threading

        def test_hangs(lab):
            with lab.server().paused():
                pathlib.Path("up").touch()
                threading.Event().wait()
    """)
    work = tmp_path / "work"
    command = suite.command("pytest", "--dbms", image(MARIADB), "--work-dir", work)
    with subprocess.Popen(
        command, cwd=tmp_path, env=suite.environment(), start_new_session=True
    ) as run:
        try:
            Deadlines().until((tmp_path / "up").exists, "the server to freeze")
            (scratch,) = work.iterdir()
            assert len(leftovers(docker, scratch.name)) == 3
        finally:
            os.killpg(run.pid, signal.SIGKILL)
    Deadlines().until(lambda: not leftovers(docker, scratch.name), "the clean-up", interval=0.1)
    assert not scratch.exists()


@pytest.mark.full
@pytest.mark.parametrize("spec", [MARIADB, MYSQL])
def test_a_power_cut_works_on_an_unpacked_image(suite, image, tmp_path, spec):
    cases = [
        CRASH / "test_controls.py::test_unsynced_redo_is_lost",
        CRASH / "test_power_cut.py::test_power_cut",
    ]
    options = ["--dbms", image(spec), "--dbms-runtime=native", "-k", "not pages", "--require=tap"]
    done = suite.pytest(*cases, *options, env={"PULLPLUG_CACHE": tmp_path / "cache"})
    assert done.status == 0, done.output
    control, durable = done.results
    assert control["ops"]["lost"] > 0
    assert durable["ops"]["lost"] == 0
    assert [fault["kind"] for fault in durable["faults"]] == ["power_cut"] * 2


def test_another_server_is_never_presented_as_percona(docker, image):
    name = image(MARIADB).removeprefix("docker:")
    tag = f"not-percona-{os.getpid()}"
    docker.tag(name, "percona/percona-server", tag)
    try:
        with pytest.raises(PullplugError, match=r"says that it is mariadb 10\.11"):
            find_target(parse_spec(f"percona:{tag}"))
    finally:
        docker.remove_image(f"percona/percona-server:{tag}")


def test_the_vendors_image_stands_in_for_a_version_with_no_source(docker, image, monkeypatch):
    monkeypatch.setattr("pullplug.builds.apt_mirror.mirrors", list)
    docker.tag(image(MARIADB).removeprefix("docker:"), "mariadb", "10.11.999")
    try:
        for runtime in (None, "docker"):
            target = find_target(parse_spec("mariadb:10.11.999"), runtime=runtime)
            assert target.dbms.spec == "docker:mariadb:10.11.999"
    finally:
        docker.remove_image("mariadb:10.11.999")


def test_an_emulated_image_is_flagged(image):
    _, build = resolve(parse_spec(image(MARIADB)))
    assert build.caveat is None
    foreign = replace(build, image=replace(build.image, architecture="s390x"))
    assert "built for s390x and runs emulated" in foreign.caveat


def test_a_root_image_runs_as_an_ordinary_user(docker, default_builds, made_images, open_lab):
    name = f"pullplug-test-{os.getpid()}/as-root:1"
    images.import_image(docker, name, default_builds[MARIADB], changes=images.CHANGES[1:])
    made_images.add(name)
    lab = open_lab(f"docker:{name}")
    sandbox = lab.run.nodes[lab.server().name].sandbox
    assert sandbox.container.shell("stat -c %u /pullplug/node/data/ibtmp1").strip() == "999"


def test_without_an_engine_the_error_says_so(suite):
    suite.write("def test_nothing(lab): pass")
    done = suite.pytest("--dbms", "psmdb:8.0")
    assert done.status == 4
    assert "No Docker engine answers" in done.output
    assert "Traceback" not in done.output
