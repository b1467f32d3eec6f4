"""Stale folders, runs side by side, awkward paths, and full disks of the machine's own."""

import contextlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullplug.results.files import read_run
from pullplug.runtimes.mirror import mirror_tree
from pullplug.runtimes.scratch import scratch_folder
from runs import MARIADB, MONGODB, MYSQL
from stored import QUICK_KILL

DIES = """
import os, signal, sys
from pullplug.runtimes.scratch import scratch_folder
with scratch_folder(sys.argv[1]) as folder:
    (folder / "link").symlink_to(sys.argv[2])
    os.kill(os.getpid(), signal.SIGKILL)
"""
CUT = """
    def test_cut(lab):
        server = lab.server()
        lab.load(server, Ledger(clients=1)).wait_for(acknowledged=WRITES)
        server.power_cut()
"""


def test_clean_takes_only_what_a_dead_run_left(suite, tmp_path):
    temp, cache = tmp_path / "tmp", tmp_path / "cache"
    (foreign := temp / "pullplug-notes").mkdir(parents=True)
    (foreign / "mine").touch()
    died = subprocess.run([sys.executable, "-c", DIES, temp, foreign])
    (stale,) = set(temp.iterdir()) - {foreign}
    (temp / "pullplug-link").symlink_to(foreign)
    (half := cache / "builds" / "half").mkdir(parents=True)
    (cache / "builds" / "half.lock").touch()
    env = {"TMPDIR": temp, "PULLPLUG_CACHE": cache}
    with scratch_folder(str(temp)) as running:
        listed = suite.pullplug("clean", "--dry-run", env=env).stdout
        assert died.returncode == -signal.SIGKILL and stale.exists() and half.exists()
        assert f"Would remove {stale}" in listed and str(running) not in listed
        assert suite.pullplug("clean", env=env).status == 0
        assert set(temp.iterdir()) == {foreign, running, temp / "pullplug-link"}
    assert (foreign / "mine").exists() and not half.exists()


def test_two_runs_share_a_reports_folder_and_a_work_folder(suite):
    suite.write(QUICK_KILL)
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: suite.pytest("--dbms", MARIADB, "--work-dir=w"), range(2)))
    assert [done.status for done in both] == [0, 0], both
    runs = {path.resolve() for path in suite.reports.glob("*/results.json")}
    assert [[r.verdict for r in read_run(path.parent).results] for path in runs] == [["pass"]] * 2


@pytest.mark.parametrize("spec", [MYSQL, MARIADB, MONGODB])
def test_long_paths_with_spaces_and_other_alphabets(suite, tmp_path, spec):
    awkward = tmp_path / "my files" / "Übung 数据库" / ("long" * 40)
    awkward.mkdir(parents=True)
    suite = type(suite)(awkward)
    suite.write(CUT.replace("WRITES", "20"))
    done = suite.pytest("--dbms", spec, env={"TMPDIR": awkward})
    assert done.status == 0, done.output


def test_a_path_too_long_for_the_server_is_named(suite, tmp_path):
    work = tmp_path.joinpath(*["long" * 50] * 3)
    suite.write(QUICK_KILL)
    done = suite.pytest("--dbms", MARIADB, f"--work-dir={work}")
    assert (done.status, "shorter --work-dir" in done.output) == (4, True), done.output


@pytest.mark.parametrize(
    ("size", "words", "env"),
    [
        ("4k", ["pytest", "--reports-dir=small", f"--dbms={MARIADB}"], {}),
        ("100k", ["pytest", "--reports-dir=small", f"--dbms={MARIADB}"], {}),
        ("100k", ["pytest", "--reports-dir=small", f"--dbms={MARIADB}", "-n1"], {}),
        ("1m", ["pullplug", "fetch", MARIADB], {"PULLPLUG_CACHE": "small"}),
        ("1m", ["pullplug", "fetch", MYSQL], {"PULLPLUG_CACHE": "small"}),
    ],
)
def test_a_full_disk_is_named(suite, needs, size, words, env):
    needs("namespaces")
    suite.write(CUT.replace("WRITES", "5000"))
    (suite.folder / "small").mkdir()
    mount = f'mount -t tmpfs -o size={size} small small && exec "$@"'
    done = suite.run(["unshare", "-Urm", "sh", "-c", mount, "sh", *suite.command(*words)], env)
    assert done.status and "No space left on device" in done.output, done.output
    assert not any(word in done.output for word in ("Traceback", "Check the network")), done.output


contents = st.sampled_from([b"", b"a", b"b", b"a" * 200_000, b"a" * 199_999 + b"b", "link", "hole"])
trees = st.recursive(contents, lambda inner: st.dictionaries(st.sampled_from("xyz"), inner))


def plant(path, tree):
    if isinstance(tree, dict):
        path.mkdir()
        for name, inner in tree.items():
            plant(path / name, inner)
    elif tree == "link":
        path.symlink_to("nowhere")
    else:
        path.write_bytes(b"" if tree == "hole" else tree)
        os.truncate(path, 1 << 20 if tree == "hole" else len(tree))


def survey(path):
    with contextlib.suppress(OSError):
        return os.readlink(path)
    if path.is_dir():
        return {inner.name: survey(inner) for inner in path.iterdir()}
    return path.read_bytes(), bool(path.stat().st_blocks)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(trees, trees)
def test_a_mirror_ends_equal_to_its_source(tmp_path_factory, new, old):
    folder = tmp_path_factory.mktemp("mirror")
    plant(folder / "source", {"top": new})
    plant(folder / "copy", {"top": old})
    mirror_tree(folder / "source", folder / "copy")
    assert survey(folder / "copy") == survey(folder / "source")
