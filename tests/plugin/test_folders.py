"""Runs side by side, awkward paths, and full disks of the machine's own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pullplug.results.files import read_run
from support.runs import MARIADB, MONGODB, MYSQL
from support.stored import QUICK_KILL

CUT = """
    def test_cut(lab):
        server = lab.server()
        lab.load(server, Ledger(clients=1)).wait_for(acknowledged=WRITES)
        server.power_cut()
"""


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
    assert done.status == 4, done.output
    assert "shorter --work-dir" in done.output, done.output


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
    assert done.status, done.output
    assert "No space left on device" in done.output, done.output
    assert not any(word in done.output for word in ("Traceback", "Check the network")), done.output


def test_a_worker_names_a_disk_that_is_full_from_the_start(suite, needs):
    needs("namespaces")
    suite.write(QUICK_KILL)
    (suite.folder / "small").mkdir()
    fill = 'mount -t tmpfs -o size=4k small small && echo x >small/full && exec "$@"'
    command = suite.command("pytest", "--reports-dir=small", f"--dbms={MARIADB}", "-n1")
    done = suite.run(["unshare", "-Urm", "sh", "-c", fill, "sh", *command], {})
    assert done.status == 1, done.output
    assert "No space left on device. Free space" in done.output, done.output
    assert "INTERNALERROR" not in done.output, done.output
