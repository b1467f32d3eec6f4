"""The run that a sweep or a search writes: a result for each cause, and one for all that passed."""

import re
import zlib
from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import Path

from msgspec.structs import replace

from pullplug.cases.plans.plan import SUFFIX
from pullplug.crashmodel.models import DEFAULT_MODEL
from pullplug.engines.identify import Target
from pullplug.engines.statements import Command
from pullplug.reports.configs import CONFIGS, ConfigCopy
from pullplug.reports.origin import SOURCE, write_origin
from pullplug.reports.redaction.redactor import Redactor
from pullplug.reports.run import RunWriter, new_run, new_run_name, seal_result
from pullplug.results.files import open_run_folder, write_json, write_whole
from pullplug.results.model import (
    Amount,
    Cell,
    Finding,
    Kind,
    LeftOut,
    Measurement,
    Result,
    Verdict,
)
from pullplug.results.run import Sweep
from pullplug.run import kept_datadirs
from pullplug.run.own_config import config_use
from pullplug.runtimes.sparse import allocated_bytes
from pullplug.search.export import exported
from pullplug.search.follow_up import Case
from pullplug.search.groups import Group
from pullplug.search.states.kept import RECORD, keep_state, write_tree
from pullplug.search.states.record import DATA
from pullplug.search.states.recoverer import Judged
from pullplug.settings.options import RunOptions
from pullplug.text import counted, listed, shortened, some

_CASE = "case"
_MAX_LEFT_OUT = 50
_NO_VERDICT = "No crash state got a verdict."
_NOT_RUN_AGAIN = "--minutes ran out before the migration had been run again on each outcome."


class Passes:
    """All that is kept of the states that passed."""

    def __init__(self) -> None:
        self.count = 0
        self.latest: Result | None = None
        self.compared = Amount()
        self.left_out: dict[LeftOut, None] = {}

    def add(self, judged: Judged) -> None:
        if (result := judged.result).verdict == Verdict.PASS:
            self.count, self.latest = self.count + 1, result
            self.compared = max(self.compared, result.compared, key=lambda a: a.rows + a.objects)
            if len(self.left_out) < _MAX_LEFT_OUT:
                self.left_out |= dict.fromkeys(result.left_out)


class SweepReport:
    def __init__(
        self,
        reports: Path,
        target: Target,
        options: RunOptions,
        redactor: Redactor,
        arguments: Sequence[str],
        given: Sequence[str],
        configs: Sequence[ConfigCopy],
    ) -> None:
        """`given` are the options that bear on a verdict, as pytest takes them."""
        self.folder = reports / new_run_name()
        self._target, self._options, self._configs = target, options, configs
        self._redactor, self._given = redactor, redactor.arguments(list(given))
        self.run = new_run(list(arguments), options.known)
        self.refused_connections: list[str] = []
        open_run_folder(self.folder, (data.path for data in options.data if data.physical))
        self._writer = RunWriter(self.folder, self.run, redactor, bool(options.data))
        self._writer.write()

    def learn(self, statements: Iterable[Command]) -> None:
        """Know the secrets of these statements, before any message can quote one."""
        _learn(statements, self._redactor)

    def add(self, group: Group, case: Case) -> Result:
        """Give a cause its folder, with the evidence, the record and the files that repeat it."""
        judged, name = case.judged, case.action.name
        words = re.sub(r"[^A-Za-z0-9.]+", "-", f"{name} {judged.state}").strip("-.")[:90]
        folder = self.folder / f"sweep-{words}-{zlib.crc32(group.cause.encode()):08x}"
        (folder / SOURCE).mkdir(parents=True)
        for file, content in judged.evidence.items():
            write_whole(folder / file, content)
        for suffix, text in exported(case, self._target.engine.identity, self._options.settings):
            write_whole(folder / SOURCE / f"{_CASE}{suffix}", text.encode())
        for copy in self._configs:
            copy.write(folder / CONFIGS, copy.text)
        write_origin(folder, _CASE + SUFFIX, [copy.value(CONFIGS) for copy in self._configs])
        notes = [
            *case.material.record.notes,
            *judged.result.notes,
            *self._keep(case, folder),
            *_live_notes(case),
        ]
        places: list[list[Cell]] = [[place] for place in some(group.places)]
        title = f"{counted(group.count, 'state')} with this cause"
        result = replace(
            judged.result,
            id=f"{folder / SOURCE / _CASE}{SUFFIX}::test_{_CASE}[{self._target.dbms.label}]",
            scenario=f"sweep/{name}::test_{_CASE}",
            params={"cause": group.cause},
            folder=folder.name,
            notes=notes,
            live_hits=(case.hits, len(case.live)) if case.live else None,
            measurements=[Measurement(title, ["Crash"], places)],
        )
        # A search goes through thousands of tests, whose secrets have no bearing on each other.
        redactor = deepcopy(self._redactor)
        _learn(case.action.statements, redactor)
        return self._add(seal_result(folder, result, redactor, self._options.show_rows))

    def add_migration(self, name: str, findings: list[Finding], is_unfinished: bool) -> None:
        """The result of running a migration again, unless that always went well."""
        if findings or is_unfinished:
            verdict = Verdict.FAIL if findings else Verdict.INCONCLUSIVE
            summary = findings[0].message if findings else _NOT_RUN_AGAIN
            result = self._plain_result(f"{name}::run_again", verdict, summary)
            self._add(replace(result, findings=findings))

    def add_divergence(self, name: str, message: str, findings: list[Finding]) -> None:
        """The nodes came to differ while the action was being recorded."""
        result = self._plain_result(f"{name}::no_fault", Verdict.FAIL, message)
        self._add(replace(result, findings=findings))

    def add_crash(self, name: str, message: str, log: list[str]) -> None:
        """The server crashed on a statement while it was being recorded."""
        result = self._plain_result(f"{name}::no_fault", Verdict.FAIL, message)
        self._add(replace(result, findings=[Finding(Kind.UNEXPECTED_CRASH, message, details=log)]))

    def finish(self, name: str, passes: Passes, sweep: Sweep, finished: bool = True) -> None:
        if passes.count or not self.run.results:
            summary = f"{counted(passes.count, 'crash state')} recovered, and every check held."
            result = replace(
                self._plain_result(name, Verdict.PASS, summary)
                if passes.count
                else self._plain_result(name, Verdict.INCONCLUSIVE, _NO_VERDICT),
                compared=passes.compared,
                left_out=[*sweep.pruned, *passes.left_out],
                settings=passes.latest.settings if passes.latest else {},
                cluster=passes.latest.cluster if passes.latest else "",
                seconds=sweep.seconds,
            )
            self._add(result)
        self._writer.finish(finished, sweep)

    def add_earlier_failures(self, name: str, causes: list[str], log: Path) -> None:
        """A search is no greener than those that it goes on from. A cause begins with a verdict."""
        has_failed = any(cause.startswith(Verdict.FAIL) for cause in causes)
        verdict = Verdict.FAIL if has_failed else Verdict.INCONCLUSIVE
        summary = (
            f"Earlier searches left {counted(len(causes), 'red cause')} in {log.name}, such as "
            f"{causes[0].rstrip('.')}. Delete that file to begin again."
        )
        self._add(self._plain_result(f"{name}::earlier", verdict, summary))

    def add_uncovered(self, name: str, states: int, statements: list[str]) -> None:
        """--minutes ran out before these states had their turn."""
        where = f", in {listed([f'`{shortened(s)}`' for s in statements])}" if statements else ""
        summary = (
            f"--minutes ran out with {counted(states, 'crash state')} not judged{where}. Give "
            "more --minutes or --jobs, or share the work with --shard."
        )
        result = self._plain_result(f"{name}::uncovered", Verdict.INCONCLUSIVE, summary)
        left_out = [
            LeftOut(f"crashes in `{shortened(each)}`", "time ran out") for each in statements
        ]
        self._add(replace(result, left_out=left_out))

    def add_nothing_left(self, name: str) -> None:
        """A search whose earlier runs have swept every test is not a failure."""
        self._add(self._plain_result(name, Verdict.SKIP, "Earlier searches have swept every test."))

    @property
    def is_red(self) -> bool:
        return any(result.verdict.red for result in self.run.results)

    def _plain_result(self, name: str, verdict: Verdict, summary: str) -> Result:
        """One that has no folder."""
        scenario, dbms = f"sweep/{name}", self._target.dbms
        return Result(id=scenario, scenario=scenario, dbms=dbms, verdict=verdict, summary=summary)

    def _add(self, result: Result) -> Result:
        model = self._options.fs_model or DEFAULT_MODEL
        # Its exported case is no migration, and must fail all the same.
        is_strict = any(finding.unaccepted for finding in result.findings)
        given = [*dict.fromkeys([*self._given, *["--accept-known=none"] * is_strict])]
        changes = self._options.config_changes(self._target.engine)
        result = replace(result, seed=self._options.seed, options=given, fs_model=model)
        config = config_use(self._target.engine, self._options)
        result = replace(result, config=config, config_changes=changes)
        result = replace(result, refused_connections=self.refused_connections)
        return self._writer.add(replace(result, has_users_data=bool(self._options.data)))

    def _keep(self, case: Case, folder: Path) -> list[str]:
        material, state, record = case.material, case.judged.state, case.material.record
        if not case.judged.result.findings or any(f.real_fs for f in case.judged.result.faults):
            return []
        if record.topology:
            return ["The record of a cluster is not kept. Its plan tries the crash live."]
        if record.hides_rows:
            return ["No record was kept, since it holds your rows. --show-rows keeps it."]
        calls = sum((record.folder / crash.calls).stat().st_size for crash in state.crashes)
        if allocated_bytes(record.folder / DATA) + calls > self._options.keep_bytes:
            limit = self._options.keep_bytes >> 20
            return [f"The record was not kept, being over {limit} MB. Raise --keep-mb to keep it."]
        keep_state(material, state, self._target.dbms, folder / RECORD)
        if case.judged.result.verdict == Verdict.FAIL:
            write_tree(material, state.tree(material.base), folder / f"{record.node}-datadir")
            manifest = kept_datadirs.KeptDatadir(
                kept_datadirs.FORMAT, self._target.dbms, record.setup
            )
            write_json(folder / f"{record.node}-datadir" / kept_datadirs.MANIFEST, manifest)
        return ["`pullplug recover` on this result's folder builds and recovers the state again."]


def _learn(statements: Iterable[Command], redactor: Redactor) -> None:
    for each in statements:
        redactor.sql(each) if isinstance(each, str) else redactor.document(dict(each))


def _live_notes(case: Case) -> list[str]:
    if not case.live:
        return []
    notes = [f"Run live from its plan, it came again in {case.hits} of {len(case.live)} runs."]
    missed = (run.summary for run in case.live if not run.findings and run.verdict != Verdict.PASS)
    return [*notes, *(f"A live run proved nothing: {why}" for why in dict.fromkeys(missed))]
