"""Servers from tarballs and folders, and a host with no network."""

import functools
import hashlib
import http.server
import io
import shutil
import subprocess
import tarfile
import threading
from pathlib import PurePosixPath

import pytest

from pullplug import Ledger
from pullplug.builds.spec import parse_spec
from pullplug.builds.tarball import tarball_build
from pullplug.engines.identify import find_target
from pullplug.engines.setup import Setup
from pullplug.errors import PullplugError
from pullplug.runtimes.sandbox import Layout
from pullplug.zstd import zstd
from support.registry import layer
from support.runs import MARIADB, MYSQL, SCENARIOS

LAYOUT = Layout(PurePosixPath("/node"), PurePosixPath("/run/db.sock"), "127.0.0.1", 1, False)


def base_of(spec):
    return find_target(parse_spec(spec)).engine.build.base


def test_a_tarball_from_a_url_passes_its_controls(suite, tmp_path):
    tarball = tmp_path / "server.tar.zst"
    with zstd.open(tarball, "wb") as file, tarfile.open(fileobj=file, mode="w|") as archive:
        archive.add(base_of(MARIADB), "mariadb-linux-x86_64")
    digest = hashlib.sha256(tarball.read_bytes()).hexdigest()
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    env = {"PULLPLUG_CACHE": tmp_path / "cache", "TMPDIR": tmp_path, "no_proxy": "127.0.0.1"}
    with http.server.HTTPServer(("127.0.0.1", 0), files) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        spec = f"tarball:http://me:s3cret@127.0.0.1:{web.server_port}/{tarball.name}"
        wrong = suite.pullplug("fetch", f"{spec}#sha256={'0' * 64}", env=env)
        done = suite.pullplug("doctor", "--dbms", f"{spec}#sha256={digest}", env=env)
        web.shutdown()
    assert wrong.status == 2
    assert f"does not match its checksum: sha256 is {digest}" in wrong.output
    assert done.status == 0, done.output
    ending, build, controls = done.stdout.splitlines()[-3:]
    assert ending.endswith(": worked"), done.output
    assert build.endswith("comes from a tarball, checked against the given checksum")
    assert "3 of 3 controls were caught" in controls
    assert "s3cret" not in wrong.output + done.output


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("members", "error"),
    [
        ({"../../../../outside": None}, "is not safe to unpack"),
        ({"link": "../../../..", "link/outside": None}, "is not safe to unpack"),
        ({"server.rpm": None}, "It is a bundle: unpack it and name one of server.rpm"),
        (None, "is not a whole tar archive"),
    ],
)
def test_a_bad_tarball_is_refused_and_leaves_nothing(tmp_path, monkeypatch, members, error):
    monkeypatch.setenv("PULLPLUG_CACHE", str(tmp_path / "cache"))
    tarball = tmp_path / "bad.tar.gz"
    with tarfile.open(tarball, "w:gz") as archive:
        for name, target in (members or {"bin/mysqld": None}).items():
            member = tarfile.TarInfo(name)
            if target:
                member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member, io.BytesIO())
    if members is None:
        tarball.write_bytes(tarball.read_bytes()[:40])
    with pytest.raises(PullplugError, match=error):
        find_target(parse_spec(f"tarball:{tarball}"))
    left = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert left == [tarball]


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("beside", "text"),
    [
        ("server.tar.gz.sha256sum", "{}  server.tar.gz\n"),
        ("server.tar.gz.sha256", "{}  server.tar.gz"),
        ("sha256sums.txt", f"{'1' * 64}  ./server.tar.gz.asc\n{{}}  ./server.tar.gz\n"),
    ],
    ids=["percona", "mongodb", "mariadb"],
)
def test_a_tarball_is_checked_against_the_checksum_beside_it(tmp_path, monkeypatch, beside, text):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tarball := tmp_path / "server.tar.gz").write_bytes(layer({"server/bin/mysqld": b""}))
    digest = hashlib.sha256(tarball.read_bytes()).hexdigest()
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)

    def origin(cache):
        monkeypatch.setenv("PULLPLUG_CACHE", str(tmp_path / cache))
        return tarball_build(f"http://127.0.0.1:{web.server_port}/{tarball.name}").origin

    with http.server.HTTPServer(("127.0.0.1", 0), files) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        assert origin("first") == "a tarball, checked against no checksum"
        (tmp_path / beside).write_text(text.format("0" * 64))
        with pytest.raises(PullplugError, match=f"does not match its checksum: sha256 is {digest}"):
            origin("second")
        (tmp_path / beside).write_text(text.format(digest))
        assert origin("second") == "a tarball, checked against its published checksum"
        web.shutdown()


RPMS = {"usr/sbin/mysqld": "bin/mysqld", "usr/share/mysql-8.4": "share/mysql"}
RPMS |= {"usr/lib64/mysql/plugin": "lib/plugin"}
CMAKE = {"runtime_output_directory/mysqld": "bin/mysqld", "share": "share/mysql"}
CMAKE |= {"plugin_output_directory": "lib/plugin"}


@pytest.mark.parametrize(
    ("layout", "named"), [(RPMS, "."), (RPMS, "usr"), (CMAKE, ".")], ids=["rpms", "usr", "cmake"]
)
def test_a_folder_laid_out_otherwise(tmp_path, layout, named):
    tree, base = tmp_path / "tree", base_of(MYSQL)
    for link, target in layout.items():
        (tree / link).parent.mkdir(parents=True, exist_ok=True)
        (tree / link).symlink_to(base / target)
    engine = find_target(parse_spec(f"path:{tree / named}")).engine
    text = engine.launch(LAYOUT, Setup(), False).files["my.cnf"]
    server, messages, plugins = (tree / link for link in layout)
    assert engine.build.server == server
    assert f"lc_messages_dir={messages}\n" in text
    assert f"plugin_dir={plugins}\n" in text


def test_mariadb_in_a_cmake_tree(open_lab, tmp_path, monkeypatch):
    base, build, sources = base_of(MARIADB), tmp_path / "build", tmp_path / "sources"
    monkeypatch.setenv("PULLPLUG_CACHE", str(tmp_path / "cache"))
    (share,) = (path.parent for path in base.glob("usr/share/m*/english"))
    shutil.copytree(share / "english", build / "sql/share/english")
    (sources / "scripts").mkdir(parents=True)
    for script in share.glob("*.sql"):
        shutil.copy(script, sources / "scripts")
    (build / "CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={sources}\n")
    (build / "sql/mariadbd").write_text(f'#!/bin/sh\nexec {base}/bin/mariadbd "$@"\n')
    (build / "sql/mariadbd").chmod(0o755)
    lab = open_lab(f"path:{build}")
    server = lab.server()
    with lab.load(server, Ledger(clients=1)) as ledger:
        ledger.wait_for(acknowledged=50)
    server.power_cut()
    server.recover()
    assert lab.verify().lost == 0


def test_a_missing_library_is_named(tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(base_of(MYSQL) / "bin/mysqld", tmp_path / "bin")
    with pytest.raises(PullplugError, match=r"needs the shared library \S*lib\S+\.so"):
        find_target(parse_spec(f"path:{tmp_path}"))


@pytest.mark.full
def test_a_cache_that_was_carried_over_works_with_no_network(suite, tmp_path):
    base = base_of(MYSQL)
    (tmp_path / "cache/builds").mkdir(parents=True)
    subprocess.run(["cp", "-a", base, tmp_path / "cache/builds"], check=True)
    # In there, the network is loopback alone, and the first cache is an empty folder.
    script = 'ip link set lo up && mount -t tmpfs tmpfs "$0" && exec "$@"'
    cut_off = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", script, base]
    case = f"{SCENARIOS}/crash_recovery/test_controls.py::test_unsynced_redo_is_lost"
    done = suite.run(
        [*cut_off, *suite.command("pullplug", "run", case, "--dbms", MYSQL)],
        env={"PULLPLUG_CACHE": tmp_path / "cache"},
    )
    assert done.status == 0, done.output
    assert "out of reach; using 8.4" in done.output, done.output
    assert done.result["ops"]["lost"] > 0
    origin = f"{MYSQL} comes from conda-forge, which may lag behind the vendor"
    assert origin in done.stdout
    assert origin in (done.folder / "index.html").read_text()
