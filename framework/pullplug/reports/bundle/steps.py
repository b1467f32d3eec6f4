"""A failure as numbered steps in plain SQL and shell, for someone who has no pullplug."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from pullplug.history import events
from pullplug.reports.bundle.dialects import ROWS, Dialect
from pullplug.results.model import Fault, Finding, Kind, Result

_SHOWN_FAULTS = 6
_KILL = "kill -9 $pid; wait $pid"
_RESET = "echo b | sudo tee /proc/sysrq-trigger"
_ON_A_THROWAWAY = (
    "The last command resets the machine without syncing, so use a virtual machine that you can "
    "throw away."
)
_ACCOUNTS = (
    "sql pullplug -e 'CREATE TABLE t (id INT PRIMARY KEY, v BIGINT) ENGINE=InnoDB; "
    "INSERT INTO t VALUES (1, 1000), (2, 1000)'\n"
    "yes 'BEGIN; UPDATE t SET v = v - 1 WHERE id = 1; UPDATE t SET v = v + 1 WHERE id = 2; "
    "COMMIT;' | sql pullplug &\nsleep 5"
)
_ROWS = """rows() {
  sql pullplug -Ne 'SHOW TABLES' | while read -r table; do
    echo "$table"; sql pullplug -Ne "SELECT * FROM \\`$table\\`" | sort
  done
}"""


@dataclass(frozen=True)
class Step:
    text: str
    code: str = ""


@dataclass(frozen=True)
class _Work:
    before: list[Step]
    after: Step


def steps(
    result: Result,
    finding: Finding,
    history: Iterable[events.Event],
    shell: Dialect,
    scenario_file: str,
    nodes: int,
) -> list[Step]:
    seen = [event for event in history if isinstance(event, events.Table | events.SchemaRead)]
    loaded = any(isinstance(event, events.Table) for event in seen)
    changes = [event for event in seen if isinstance(event, events.SchemaRead)]
    faults = [fault for fault in result.faults if fault.landed]
    if nodes > 1:
        return _on_a_cluster(nodes, shell, faults, finding)
    start = Step(
        f"Save the option file as {shell.file_name} in an empty folder. There, with the server's "
        "programs on PATH, start a new server.",
        shell.start,
    )
    plain = faults and all(
        f.kind in ("kill", "power_cut") and not f.during_recovery for f in faults
    )
    if scenario_file.endswith(".sql"):
        work = _sql_file(scenario_file)
    elif changes and finding.kind != Kind.LOST_WRITE:
        work = _schema_change(changes[-1], shell)
    elif loaded and plain and finding.kind == Kind.LOST_WRITE:
        return [start, *_lost_writes(shell, faults[-1])]
    elif loaded:
        work = _load(shell, finding)
    else:
        text = f"Run the statements of the scenario, {scenario_file}, which is in the attachment."
        work = _Work([Step(text)], Step(f"Look for this: {finding.message}"))
    return [start, *work.before, *_faults(faults, alone=True), work.after]


def _lost_writes(shell: Dialect, fault: Fault) -> list[Step]:
    cut = fault.kind == "power_cut"
    text = f"Commit {ROWS:,} rows one by one, and as soon as the last is acknowledged, "
    return [
        Step("Make a table.", f"{shell.table}\nsync" if cut else shell.table),
        Step(
            text + (f"cut the power. {_ON_A_THROWAWAY}" if cut else "kill the server."),
            f"{shell.write_some} && {_RESET if cut else _KILL}",
        ),
        _start_again(cut),
        Step(f"Count the rows. There should be {ROWS:,}.", shell.count),
    ]


def _load(shell: Dialect, finding: Finding) -> _Work:
    if shell.file_name == "my.cnf" and finding.kind == Kind.PARTIAL_TRANSACTION:
        return _Work(
            [Step("Keep moving money between two accounts.", _ACCOUNTS)],
            Step("The sum should be 2000.", "sql pullplug -Ne 'SELECT SUM(v) FROM t'"),
        )
    load = Step(
        "Make a table, and keep writing to it.", f"{shell.table}\n{shell.write_on}\nsleep 5"
    )
    if finding.kind == Kind.BINLOG_MISMATCH:
        logged = "mysqlbinlog -v data/*.0????? | grep -c '^### INSERT INTO `pullplug`'"
        text = "The table and the binlog should hold the same number of rows."
        return _Work([load], Step(text, f"{shell.count}\n{logged}"))
    return _Work([load], Step("Check the table, and read server.log.", shell.check))


def _sql_file(scenario_file: str) -> _Work:
    name = PurePosixPath(scenario_file).name
    code = f"sed '/^-- *pullplug: *after/,$d' <{shlex.quote(name)} | sql pullplug"
    return _Work(
        [
            Step(
                f"Run {name} from the attachment, and save the rows that it leaves.",
                f"{code}\n{_ROWS}\nrows >before.txt",
            )
        ],
        Step(
            "The rows should be the same, and so should the results of the file's last SELECTs. "
            "Then run any statements that follow its line `-- pullplug: after`.",
            "rows | diff before.txt -",
        ),
    )


def _schema_change(change: events.SchemaRead, shell: Dialect) -> _Work:
    after = "The statement should have been applied whole or not at all, and have left no files."
    if shell.file_name != "my.cnf":
        command = "js " + shlex.quote(f"db.runCommand({change.statement})") + " &"
        made = Step(f"Make these collections, with documents in them: {', '.join(change.before)}.")
        return _Work([made, Step("Start this command.", command)], Step(after))
    tables = (summary.rpartition(" with ")[0] for summary in change.before.values())
    return _Work(
        [
            Step(
                "Make these tables, and put a few rows in each.",
                "\n".join(f"sql pullplug -e {shlex.quote(table)}" for table in tables),
            ),
            Step("Start this statement.", f"sql pullplug -e {shlex.quote(change.statement)} &"),
        ],
        Step(after, "sql pullplug -e 'SHOW TABLES'\nls data/pullplug"),
    )


def _on_a_cluster(nodes: int, shell: Dialect, faults: list[Fault], finding: Finding) -> list[Step]:
    return [
        Step(
            f"Start {nodes} nodes; the attachment has the option file of each. Below, "
            f"`{shell.table.split()[0]}` stands for a client of a node that takes writes, with a "
            "database named pullplug."
        ),
        Step("Make a table, and keep writing to it.", f"{shell.table}\n{shell.write_on}"),
        *_faults(faults, alone=False),
        Step(
            f"Bring every node back, and read each. The run found: {finding.message}", shell.check
        ),
    ]


def _faults(faults: list[Fault], alone: bool) -> list[Step]:
    found = []
    if len(faults) > _SHOWN_FAULTS:
        found.append(Step(f"{len(faults) - _SHOWN_FAULTS} earlier faults are in the attachment."))
    shown = faults[-_SHOWN_FAULTS:]
    for fault, following in zip(shown, [*shown[1:], None], strict=False):
        when = ", while it recovers" if fault.during_recovery else ""
        lasting = "" if fault.until is None else f", for {fault.until - fault.at:.1f} s"
        what = f"{fault.kind.replace('_', ' ')} of {fault.node or 'the cluster'}{when}{lasting}"
        text = f"Cause this fault: {what}. In the run, at {fault.at:.1f} s: {fault.evidence}"
        if not alone or fault.kind not in ("kill", "power_cut"):
            found.append(Step(text))
            continue
        cut = fault.kind == "power_cut"
        found.append(Step(f"{text} {_ON_A_THROWAWAY}", _RESET) if cut else Step(text, _KILL))
        if following and following.during_recovery:
            found.append(Step("Start the server again, and do not wait for it."))
        else:
            found.append(_start_again(cut))
    return found


def _start_again(rebooted: bool) -> Step:
    again = "After the reboot, define the functions of step 1 again. " if rebooted else ""
    return Step(f"{again}Start the server, and let it recover.", "start")
