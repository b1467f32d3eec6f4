"""Real servers that exit, hang or die, and where they listen."""

import os
import signal

import psutil
import pytest

from pullplug import Ledger
from pullplug.errors import PullplugError, ServerFailed
from pullplug.runtimes.confinement.bounds import Means
from pullplug.runtimes.keeper.client import Keeper
from pullplug.runtimes.tap.rules import Rule
from support.labs import kinds, loaded
from support.runs import MARIADB, MONGODB, MYSQL, STEADY


def test_a_server_that_exits_instead_of_recovering(open_lab):
    lab = open_lab(MARIADB)
    server = loaded(lab, Ledger())
    server.kill()
    (server.datadir / "ib_logfile0").write_bytes(b"\xff" * 65536)
    with pytest.raises(ServerFailed, match="did not recover: it exited with status 1"):
        server.recover()
    (finding,) = lab.findings
    assert finding.kind == "no_recovery"
    assert any("InnoDB" in line for line in finding.details)


def test_a_server_that_hangs_instead_of_recovering_has_its_stacks_taken(open_lab):
    lab = open_lab(STEADY)
    server = loaded(lab, Ledger())
    server.kill()
    lab.run.nodes[server.name].disk.tap.add(Rule("delay", ["write"], "binlog", seconds=3600))
    with pytest.raises(ServerFailed, match="made no progress for 2 s"):
        server.recover(hang_seconds=2)
    assert kinds(lab) == {"no_recovery"}
    assert not server.running
    assert "Threads of process" in (lab.run.recorder.folder / "node1-boot2-hang.txt").read_text()


@pytest.mark.parametrize("spec", [MARIADB, MONGODB])
def test_a_crash_that_nobody_asked_for(open_lab, spec):
    lab = open_lab(spec, keep_bytes=0)
    server = lab.server()
    with pytest.raises(ServerFailed), lab.load(server, Ledger()) as load:
        lab.run.nodes[server.name].boot.process.signal(signal.SIGSEGV)
        load.wait_for(acknowledged=10**6)
    (finding,) = lab.findings
    assert finding.kind == "unexpected_crash"
    assert "signal" in "".join(finding.details)


@pytest.mark.parametrize("victim", ["server", "tap"])
def test_a_kill_from_outside_is_no_finding(open_lab, victim):
    lab = open_lab(MARIADB)
    server = lab.server()
    node = lab.run.nodes[server.name]
    with (
        pytest.raises(PullplugError, match="says nothing about the server"),
        lab.load(server, Ledger()) as load,
    ):
        os.kill(node.disk.tap.pid if victim == "tap" else node.boot.process.pid, 9)
        load.wait_for(acknowledged=10**6)
    assert lab.findings == []


@pytest.mark.parametrize(
    ("spec", "standalone", "hosts"),
    [
        (MYSQL, False, set()),
        (MARIADB, False, set()),
        (MONGODB, True, set()),
        (MONGODB, False, {"127.0.0.1"}),
    ],
)
def test_a_server_listens_only_where_it_must(open_lab, monkeypatch, spec, standalone, hosts):
    # With a network of its own, it could listen anywhere and not be reached.
    monkeypatch.setattr(Keeper, "_means", Means(guard=True))
    lab = open_lab(spec)
    node = lab.run.nodes[lab.server(standalone=standalone).name]
    process = psutil.Process(node.boot.process.pid)
    assert {c.laddr.ip for c in process.net_connections("inet")} == hosts
    (path,) = {c.laddr for c in process.net_connections("unix") if c.laddr}
    assert os.stat(os.path.dirname(os.path.dirname(path))).st_mode & 0o077 == 0
