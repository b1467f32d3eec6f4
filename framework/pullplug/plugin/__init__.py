"""The pytest plugin. It loads in every run, so until it is used it imports and changes nothing."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pullplug.option_table import add_options
from pullplug.plugin.nightly import add_nightly_arguments

if TYPE_CHECKING:
    from pullplug.api.lab import Lab
    from pullplug.plugin.run import Run

SERVER_PARAMETER = "pullplug_server"
REPEAT_PARAMETER = "pullplug_repeat"
WANTED = ".wanted"
"""The file through which xdist's workers tell its controller which servers they need."""

_RUN_NAME = pytest.StashKey[str]()
_RUN: "pytest.StashKey[Run]" = pytest.StashKey()
_REMOTE_FOLDER = pytest.StashKey[Path]()
_MARKERS = (
    "dbms(*families): run the scenario only on these families, or on the groups sql or mongo",
    "control(*kinds, allows=()): the scenario must cause a finding of one of these kinds",
    "every_server: with --smoke, run one case on each server, and not on just one",
    "pullplug_limits(limits): a plan's own limits; not for scenarios in Python",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pullplug", "crashing real database servers")
    add_options(group.addoption)
    add_nightly_arguments(group)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    config.stash[_RUN_NAME] = from_controller(config).get("name", name)
    if "channel" in from_controller(config):
        from pullplug.plugin.remote import work_apart

        config.stash[_REMOTE_FOLDER] = work_apart(config, from_controller(config))


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if pinned := from_controller(config).get("dbms"):
        config.option.dbms, config.option.dbms_matrix = pinned, []
    if config.option.dbms or config.option.dbms_matrix:
        if config.getoption("tx", None) and not from_controller(config):
            from pullplug.plugin.remote import refuse_local_paths

            refuse_local_paths(config)
        _run(config).find_named_servers()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    run = node.config.stash.get(_RUN, None)
    pinned = run.servers.pinned() if run else []
    told = node.workerinput["pullplug"] = {"name": node.config.stash[_RUN_NAME], "dbms": pinned}
    spec = node.gateway.spec
    if not spec.popen or spec.chdir:
        from pullplug.plugin.remote import brief_worker

        told.update(brief_worker(node, run_folder(node.config)))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    wanted = run_folder(node.config) / WANTED
    if wanted.exists():
        _run(node.config).begin(wanted.read_text("utf-8").splitlines())


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """A failure keeps a copy of its scenario, which a later run must not take for another."""
    kept = collection_path.name == "source" and collection_path.with_name("history.jsonl").exists()
    return kept or None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name == "pyproject.toml" and _names_an_application(file_path):
        from pullplug.plugin.app_file import AppFile

        return AppFile.from_parent(parent, path=file_path)
    if not file_path.name.endswith((".crash.sql", ".crash.toml")):
        return None
    from pullplug.plugin.data_files import DataFile

    return DataFile.from_parent(parent, path=file_path)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if SERVER_PARAMETER in metafunc.fixturenames:
        # First, so that the servers take turns and a busy spell of the machine slows them alike.
        if (count := metafunc.config.option.repeat_each) > 1:
            metafunc.fixturenames.append(REPEAT_PARAMETER)
            metafunc.parametrize(REPEAT_PARAMETER, range(count), ids="repeat{}".format)
        metafunc.parametrize(SERVER_PARAMETER, _run(metafunc.config).servers.labels)


@pytest.fixture
def lab(request: pytest.FixtureRequest, pullplug_server: str) -> "Iterator[Lab]":
    """Gives a scenario servers, loads and faults, judges it, and cleans up."""
    with _run(request.config).cases.open_lab(request.node, pullplug_server) as opened:
        yield opened


def from_controller(config: pytest.Config) -> dict[str, Any]:
    """What xdist's controller told this worker; nothing, if this is no worker."""
    told: dict[str, Any] = getattr(config, "workerinput", {}).get("pullplug", {})
    return told


def run_folder(config: pytest.Config) -> Path:
    if _REMOTE_FOLDER in config.stash:
        return config.stash[_REMOTE_FOLDER]
    chosen = config.option.reports_dir
    reports = config.invocation_params.dir / Path(chosen).expanduser() if chosen else None
    return (reports or config.rootpath / "reports") / config.stash[_RUN_NAME]


def _names_an_application(path: Path) -> bool:
    try:
        return b"tool.pullplug.app" in path.read_bytes()
    except OSError:
        return False


def _run(config: pytest.Config) -> "Run":
    if _RUN not in config.stash:
        from pullplug.plugin.run import Run

        config.stash[_RUN] = Run(config)
    return config.stash[_RUN]
