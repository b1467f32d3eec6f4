"""Copies a scenario and the files of its suite that it needs, as they were when it ran."""

import os
import re
import shlex
import shutil
import stat
import sys
from collections.abc import Collection
from pathlib import Path

import pytest

import pullplug
from pullplug.plugin.app_file import AppFile
from pullplug.plugin.program_files import MAX_FILE_BYTES, ProgramFiles
from pullplug.reports.redaction.commands import CREDENTIALS, is_credentials_file

_DATA_SUFFIXES = {".sql", ".js", ".json", ".toml", ".yaml", ".yml", ".cnf", ".conf", ".csv", ".txt"}
_PACKAGE = Path(pullplug.__file__).parent


def source_files(item: pytest.Item) -> dict[Path, Path | None]:
    """Find a scenario's files. Each module comes with the folder that it is imported from."""
    conftests = [
        path
        for plugin in item.config.pluginmanager.get_plugins()
        if (path := _file_of(plugin)) and path.name == "conftest.py"
        if item.path.is_relative_to(path.parent)
    ]
    homes = [item.config.rootpath, item.path.parent, *(c.parent for c in conftests)]
    modules = _suite_modules(homes)
    return {path: modules.get(path) for path in _mentioned({item.path, *conftests}, set(modules))}


def copy_sources(
    item: pytest.Item, destination: Path, private: Collection[Path], programs: ProgramFiles
) -> tuple[str, list[str]]:
    """Copy a scenario's files to a folder that pytest can run in.

    Returns its own file there, and a sentence about each file that was left out. What is
    `private` stays behind, even if the scenario names it.
    """
    files = {
        path: root
        for path, root in (dict.fromkeys(programs.kept) | source_files(item)).items()
        if not any(map(path.resolve().is_relative_to, private))
        if path == item.path or path not in programs.withheld
    }
    left_out = list(programs.left_out)
    for path in [each for each in files if each != item.path and is_credentials_file(each)]:
        left_out.append(f"{path.name} was left out, since {CREDENTIALS}.")
        del files[path]
    places = {path: path for path in files}
    if isinstance(item.parent, AppFile):
        # `pullplug app` writes its file elsewhere, and a replay runs the application beside it.
        files = dict.fromkeys(path for path in files if path in programs.kept)
        places = {path: path for path in files} | {item.path: item.parent.folder / item.path.name}
    import_roots = set(filter(None, files.values()))
    root = Path(os.path.commonpath([*import_roots, *(path.parent for path in places.values())]))
    for path, place in places.items():
        copy = destination / place.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        copy.chmod(copy.stat().st_mode | path.stat().st_mode & stat.S_IXUSR)
    paths = shlex.join(sorted({".", *(str(path.relative_to(root)) for path in import_roots)}))
    (destination / "pytest.ini").write_text(f"[pytest]\npythonpath = {paths}\n", "utf-8")
    return places[item.path].relative_to(root).as_posix(), left_out


def _file_of(module: object) -> Path | None:
    name = getattr(module, "__dict__", {}).get("__file__")
    return Path(name) if isinstance(name, str) and name.endswith(".py") else None


def _suite_modules(homes: list[Path]) -> dict[Path, Path]:
    """The loaded modules that are no library's, each with the folder that it is imported from."""
    found = {}
    for name, module in list(sys.modules.items()):
        path = _file_of(module)
        if path is None or not any(map(path.is_relative_to, homes)):
            continue
        installed = any(map(path.is_relative_to, (_PACKAGE, Path(os.__file__).parent)))
        installed |= bool({"site-packages", "dist-packages"} & set(path.parts))
        if not installed or path.is_relative_to(_PACKAGE / "suite"):
            depth = name.count(".") + (path.name == "__init__.py")
            found[path] = path.parents[min(depth, len(path.parents) - 1)]
    return found


def _mentioned(first: set[Path], modules: set[Path]) -> set[Path]:
    """`first`, and every module or data file beside one whose name they or those lead to."""
    chosen: set[Path] = set()
    waiting = set(first)
    while waiting:
        path = waiting.pop()
        chosen.add(path)
        # A scenario that is not Python may name data files too, but imports nothing.
        is_python = path.suffix == ".py"
        readable = is_python or (path in first and path.stat().st_size <= MAX_FILE_BYTES)
        text = path.read_text("utf-8", "replace") if readable else ""
        words = set(re.findall(r"\w+", text)) if is_python else set()
        for module in modules:
            if module.name != "__init__.py":
                needed = module.stem in words and module.name != "conftest.py"
            else:
                needed = module.parent.name in words or path.is_relative_to(module.parent)
            if needed:
                waiting.add(module)
        for name in re.findall(r"""["'](\w[\w./-]{0,200})["']""", text):
            for data in (
                (path.parent / name, *path.parent.glob(f"*/{name}")) if _is_data(name) else ()
            ):
                if data.is_file() and data.stat().st_size <= MAX_FILE_BYTES:
                    waiting.add(data)
        waiting -= chosen
    return chosen


def _is_data(name: str) -> bool:
    return Path(name).suffix in _DATA_SUFFIXES and ".." not in name
