"""Joins the runs of sharded CI jobs into one."""

from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from pullplug.errors import PullplugError, os_errors
from pullplug.reports.compare.merge_sweeps import merged_sweep
from pullplug.reports.config_advice import answer
from pullplug.reports.naming import CaseKey, case_key
from pullplug.reports.redaction.redactor import Redactor
from pullplug.reports.run import RunWriter
from pullplug.results.files import folder_of, make_folder, read_run
from pullplug.results.model import Result
from pullplug.results.run import Run
from pullplug.runtimes.sparse import copy_tree


def merge(paths: list[Path], out: Path) -> Run:
    """Merge runs into `out`. Results of the same case in several runs become its repeats."""
    shards = {folder_of(path).resolve(): read_run(path) for path in paths}
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PullplugError(f"{out} is not an empty folder. Choose another --out.")
    runs = list(shards.values())
    _refuse_mixed_labels([result for run in runs for result in run.results])
    merged = replace(
        runs[0],
        started=min(run.started for run in runs),
        finished=all(run.finished for run in runs),
        known=list(dict.fromkeys(known for run in runs for known in run.known)),
        arguments=[word for run in runs for word in (*run.arguments, ";")][:-1],
        host={k: v for k, v in runs[0].host.items() if all(r.host.get(k) == v for r in runs)},
        sweep=merged_sweep(runs),
        results=[],
    )
    make_folder(out)
    private = any(result.has_users_data for run in runs for result in run.results)
    writer = RunWriter(out, merged, Redactor(), private)
    repeats: Counter[tuple[CaseKey, str]] = Counter()
    for folder, run in shards.items():
        for result in sorted(run.results, key=lambda result: result.repeat):
            case = (case_key(result), result.dbms.label)
            name = _copy(folder / result.folder, out) if result.folder else ""
            merged.results.append(replace(result, repeat=repeats[case], folder=name))
            repeats[case] += 1
    merged.answer = [] if merged.sweep else answer(merged.results)
    writer.write()
    return merged


def _refuse_mixed_labels(results: list[Result]) -> None:
    versions: dict[str, str] = {}
    for dbms in (result.dbms for result in results if result.dbms.version):
        if versions.setdefault(dbms.label, dbms.version) != dbms.version:
            raise PullplugError(
                f"{dbms.label} is {versions[dbms.label]} in one run and {dbms.version} in another, "
                "so they are not repeats. Give each its own label: --dbms LABEL=SPEC."
            )


def _copy(source: Path, out: Path) -> str:
    """Copy a result's folder, if the shard came with it, and return the name that it got."""
    target, number = out / source.name, 1
    while target.exists():
        number += 1
        target = out / f"{source.name}-{number}"
    if source.is_dir():
        with os_errors(f"copy {source} to {out}"):
            copy_tree(source, target)
    return target.name
