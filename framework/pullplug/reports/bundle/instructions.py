"""A failure as numbered steps in plain SQL and shell, for someone who has no pullplug."""

import itertools
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from pullplug.checks.confirmation import closest_real_fs
from pullplug.engines.shell_commands import ROWS, ShellCommands
from pullplug.history import events
from pullplug.reports.bundle import strace_kill
from pullplug.results.causes import Symptom
from pullplug.results.model import Fault, FaultKind, Finding, Kind, Result, SentStatement
from pullplug.runtimes.keeper.loop_mount import MOUNT_OPTIONS

_SHOWN_FAULTS = 6
_KILL = "kill -9 $pid; wait $pid"
_SYNC = "sync --file-system disk"
_FAULT_WORDS: dict[str, str] = {
    FaultKind.KILL: "Send SIGKILL to {}",
    FaultKind.POWER_CUT: "Cut the power of {}, so that what it has not synced is lost",
    FaultKind.PAUSE: "Freeze {} with SIGSTOP",
    FaultKind.PARTITION: "Drop the packets between {} and its peers",
    FaultKind.SLOW_LINK: "Slow down the network of {}",
    FaultKind.WRONG_CLOCK: "Set the clock of {} wrong",
    FaultKind.TORN_PAGE: "Leave a page of {} half written",
    FaultKind.IO_ERROR: "Make a file call of {} return an error",
    FaultKind.SLOW_DISK: "Slow down the disk of {}",
    FaultKind.STALL: "Make the file calls of {} hang",
    FaultKind.DISK_FULL: "Fill the disk of {}",
    FaultKind.COPY: "Copy the datadir of {}, and start from the copy",
    FaultKind.BACKUP_KILL: "Send SIGKILL to a backup of {}",
    FaultKind.RESTORE: "Restore {} from its backup",
    FaultKind.UPGRADE: "Upgrade {} in place",
    FaultKind.MISSING_KEY: "Start {} without its key file",
}
_DISK = """truncate -s 4G disk.img && mkfs.{file_system} -q disk.img && mkdir disk
attach() {{ mount -o {options} disk.img disk; }}
attach && mkdir disk/data && ln -s disk/data data
power_cut() {{
  # Shutting down any other file system would take the machine down.
  [ "$(losetup -nO BACK-FILE "$(findmnt -no SOURCE -M disk)")" -ef disk.img ] || return
  kill -STOP $pid; xfs_io -x -c shutdown disk; kill -9 $pid; wait $pid
  until umount disk; do sleep 1; done; attach
}}"""
_FILL_REDO = """kill $pid; wait $pid
# Until a redo log has been written once, each sync of it also syncs every rename and unlink.
find data/ -name 'ib_logfile*' -exec dd if={} of={} bs=1M conv=notrunc,fsync status=none ';'
start"""
_ROWS = """rows() {
  sql pullplug -Ne 'SHOW TABLES' | while read -r table; do
    echo "$table"; sql pullplug -Ne "SELECT * FROM \\`$table\\`" | sort
  done
}"""


@dataclass(frozen=True)
class Instruction:
    text: str
    code: str = ""


_START_AGAIN = Instruction("Start the server, and let it recover.", "start")


@dataclass(frozen=True)
class _Work:
    """What the reader does before the faults, and checks after them."""

    before: list[Instruction]
    after: Instruction


def instructions(
    result: Result,
    finding: Finding,
    history: Iterable[events.Event],
    shell: ShellCommands,
    scenario_file: str,
    nodes: int,
) -> list[Instruction]:
    seen = [
        event
        for event in history
        if isinstance(event, events.Table | events.SchemaRead | events.Statements)
    ]
    loaded = any(isinstance(event, events.Table) for event in seen)
    changes = [event for event in seen if isinstance(event, events.SchemaRead)]
    faults = [fault for fault in result.faults if fault.landed]
    if finding.symptom == Symptom.APPLICATION:
        return [
            Instruction("Start the application, and let it confirm a few writes."),
            *(Instruction(f"Cause a {f.kind.replace('_', ' ')}. {f.evidence}") for f in faults),
            Instruction("Let it go on, and compare the keys that it confirmed with those stored."),
        ]
    if finding.symptom == Symptom.ISOLATION:
        return _anomaly(nodes, shell, faults, finding)
    is_sql_file = scenario_file.endswith(".sql")
    # An SQL file's transactions are sent by a workload, and so are only in the file.
    is_whole = not (result.more_statements or (is_sql_file and loaded) or changes)
    if is_whole and any(sent.session for sent in result.statements):
        return _by_session(result, finding, shell, nodes, loaded)
    if nodes > 1:
        return _on_a_cluster(nodes, shell, faults, finding)
    start = _start(shell, faults)
    only_crashes = faults and all(
        f.kind in (FaultKind.KILL, FaultKind.POWER_CUT) and not f.during_recovery for f in faults
    )
    if is_sql_file:
        work = _sql_file(scenario_file)
    elif sent := [event for event in seen if isinstance(event, events.Statements)]:
        if exact := _exact_crash(sent[-1], shell, faults):
            return [*start, *exact, _START_AGAIN, _look_for(finding, shell)]
        work = _statements(sent[-1], shell, finding, _has_power_cut(faults))
    elif changes and (finding.kind != Kind.LOST_WRITE or finding.symptom == Symptom.DDL_LOST):
        work = _schema_change(changes[-1], shell, _has_power_cut(faults))
    elif loaded and only_crashes and finding.kind == Kind.LOST_WRITE:
        return [*start, *_lost_writes(shell, faults[-1])]
    elif loaded:
        work = _load(shell, finding)
    else:
        text = f"Run the statements of the scenario, {scenario_file}, which is in the attachment."
        work = _Work([Instruction(text)], Instruction(f"Look for this: {finding.message}"))
    return [*start, *work.before, *_faults(faults, single_server=True), work.after]


def _by_session(
    result: Result, finding: Finding, shell: ShellCommands, nodes: int, loaded: bool
) -> list[Instruction]:
    """The statements and the faults, in the order in which they came."""
    faults = [fault for fault in result.faults if fault.landed]
    found = [_start_nodes(nodes)] if nodes > 1 else _start(shell, faults)
    if loaded:
        found.append(Instruction("Keep a few clients committing rows to a table of their own."))
    in_order: list[SentStatement | Fault] = [*result.statements, *faults]
    in_order.sort(key=lambda each: each.at)

    def sender(each: SentStatement | Fault) -> tuple[str, str] | None:
        return None if isinstance(each, Fault) else (each.session, each.node)

    for place, stretch in itertools.groupby(in_order, sender):
        steps = list(stretch)
        texts = [each.text for each in steps if isinstance(each, SentStatement)]
        if place is None:
            found += _faults([each for each in steps if isinstance(each, Fault)], nodes == 1)
        elif not place[0]:
            found += map(Instruction, texts)
        else:
            on = f" on {place[1]}" if nodes > 1 else ""
            text = f"In session {place[0]}{on}, in the database pullplug. Leave the session open."
            found.append(Instruction(text, "\n".join(map(shell.as_typed, texts))))
    return [*found, _look_for(finding, shell)]


def _start_nodes(nodes: int) -> Instruction:
    return Instruction(f"Start {nodes} nodes; the attachment has the option file of each.")


def _start(shell: ShellCommands, faults: list[Fault]) -> list[Instruction]:
    save = f"Save the option file as {shell.file_name} in an empty folder."
    start = "With the server's programs on PATH, start a new server there."
    cut = next((f for f in reversed(faults) if f.kind == FaultKind.POWER_CUT), None)
    if cut is None:
        return [Instruction(f"{save} {start}", shell.start)]
    file_system = closest_real_fs(cut.real_fs or cut.fs_model)
    disk = (
        f"{save} There, as root, put the datadir on a loop device with {file_system}. `power_cut` "
        "shuts that file system down without flushing it, and needs xfs_io from xfsprogs. When "
        "you have finished, stop the server and run `umount disk`."
    )
    code = _DISK.format(file_system=file_system, options=MOUNT_OPTIONS[file_system])
    fill = [_FILL_REDO] if shell.client == "sql" else []
    return [Instruction(disk, code), Instruction(start, "\n".join([shell.start, *fill, _SYNC]))]


def _has_power_cut(faults: list[Fault]) -> bool:
    return any(fault.kind == FaultKind.POWER_CUT for fault in faults)


def _lost_writes(shell: ShellCommands, fault: Fault) -> list[Instruction]:
    power_cut = fault.kind == FaultKind.POWER_CUT
    text = f"Commit {ROWS:,} rows one by one, and as soon as the last is acknowledged, "
    return [
        Instruction(
            "Make a table.", f"{shell.create_table}\n{_SYNC}" if power_cut else shell.create_table
        ),
        Instruction(
            text + ("cut the power." if power_cut else "kill the server."),
            f"{shell.write_some} && {'power_cut' if power_cut else _KILL}",
        ),
        _START_AGAIN,
        Instruction(f"Count the rows. There should be {ROWS:,}.", shell.count),
    ]


def _load(shell: ShellCommands, finding: Finding) -> _Work:
    if shell.transfer_forever and finding.kind == Kind.PARTIAL_TRANSACTION:
        return _Work(
            [Instruction("Keep moving money between two accounts.", shell.transfer_forever)],
            Instruction("The sum should be 2000.", shell.sum_accounts),
        )
    load = Instruction(
        "Make a table, and keep writing to it.",
        f"{shell.create_table}\n{shell.write_forever}\nsleep 5",
    )
    if finding.kind == Kind.BINLOG_MISMATCH:
        text = "The table and the binlog should hold the same number of rows."
        return _Work([load], Instruction(text, f"{shell.count}\n{shell.count_binlog_rows}"))
    return _Work([load], Instruction("Check the table, and read server.log.", shell.check))


def _sql_file(scenario_file: str) -> _Work:
    name = PurePosixPath(scenario_file).name
    code = f"sed '/^-- *pullplug: *after/,$d' <{shlex.quote(name)} | sql pullplug"
    run = f"Run {name} from the attachment, and save the rows that it leaves."
    after = (
        "The rows should be the same, and so should the results of the file's last SELECTs. "
        "Then run any statements that follow its line `-- pullplug: after`."
    )
    before = Instruction(run, f"{code}\n{_ROWS}\nrows >before.txt")
    return _Work([before], Instruction(after, "rows | diff before.txt -"))


def _statements(
    sent: events.Statements, shell: ShellCommands, finding: Finding, cut: bool
) -> _Work:
    moment = "while the last one runs" if sent.interrupted else "as soon as the last is answered"
    text = f"Send these in one session, and go on after any error. The fault must come {moment}."
    code = shell.run_in_one_session(sent.texts, _sync_of(sent, cut))
    return _Work([Instruction(text, code + " &" * sent.interrupted)], _look_for(finding, shell))


def _sync_of(sent: events.Statements, cut: bool) -> list[tuple[int, str]]:
    return [(sent.synced, "sync")] if cut and sent.synced else []


def _exact_crash(
    sent: events.Statements, shell: ShellCommands, faults: list[Fault]
) -> list[Instruction]:
    """Empty unless the one fault is a crash at a call that strace can find."""
    is_one_crash = [fault.kind for fault in faults] in ([FaultKind.KILL], [FaultKind.POWER_CUT])
    if not (is_one_crash and shell.client == "sql" and sent.point):
        return []
    if not (save := strace_kill.save_script(*sent.point)):
        return []
    why = (
        "The moment is too short to hit by hand, so save a script with which strace sends the "
        f"SIGKILL. It may need root to attach. In the run: {faults[0].evidence}"
    )
    cut, trap = _has_power_cut(faults), (len(sent.texts) - 1, f"sh {strace_kill.SCRIPT_FILE}")
    run = shell.run_in_one_session(sent.texts, [*_sync_of(sent, cut), trap])
    text = "Send these in one session. The server dies inside the last one."
    text += " What it has not synced by then is lost." * cut
    return [Instruction(why, save), Instruction(text, f"{run}\n{'power_cut' if cut else _KILL}")]


def _look_for(finding: Finding, shell: ShellCommands) -> Instruction:
    binlog = [shell.list_binlog] if finding.kind == Kind.BINLOG_MISMATCH else []
    text = f"Look for this: {with_first_detail(finding)}"
    return Instruction(text, "\n".join([shell.list_tables, *binlog]))


def with_first_detail(finding: Finding) -> str:
    """Some messages say only that something is wrong, and their details say what."""
    is_vague = finding.symptom == Symptom.DDL_TABLES or finding.kind == Kind.NO_RECOVERY
    return " ".join([finding.message, *finding.details[:is_vague]])


def _schema_change(change: events.SchemaRead, shell: ShellCommands, synced: bool) -> _Work:
    tables = f"Make the tables as the scenario does: {', '.join(change.before)}."
    prepare = Instruction(tables, "\n".join([*map(shell.run, change.prepare), *[_SYNC] * synced]))
    start = Instruction("Start this statement.", f"{shell.run(change.statement)} &")
    after = "The statement should have been applied whole or not at all, and have left no files."
    if change.outcome == events.Outcome.ACKNOWLEDGED:
        start = Instruction("Run this statement.", shell.run(change.statement))
        after = "The statement should have been applied, and have left every table readable."
    return _Work([prepare, start], Instruction(after, shell.list_tables))


def _anomaly(
    nodes: int, shell: ShellCommands, faults: list[Fault], finding: Finding
) -> list[Instruction]:
    return [
        *([_start_nodes(nodes)] if nodes > 1 else _start(shell, faults)),
        Instruction("Make a table of lists.", shell.create_lists),
        Instruction(
            f"From several clients at once, at the level {finding.particulars[1]}, run "
            "transactions like these over and over, each time with new elements.",
            "\n".join(finding.details),
        ),
        *_faults(faults, single_server=nodes == 1),
        Instruction(f"Compare what they read. The run found: {finding.message}"),
    ]


def _on_a_cluster(
    nodes: int, shell: ShellCommands, faults: list[Fault], finding: Finding
) -> list[Instruction]:
    return [
        Instruction(
            f"Start {nodes} nodes; the attachment has the option file of each. Below, "
            f"`{shell.client}` stands for a client of a node that takes writes, with a "
            "database named pullplug."
        ),
        Instruction(
            "Make a table, and keep writing to it.", f"{shell.create_table}\n{shell.write_forever}"
        ),
        *_faults(faults, single_server=False),
        Instruction(
            f"Bring every node back, and read each. The run found: {finding.message}", shell.check
        ),
    ]


def _faults(faults: list[Fault], single_server: bool) -> list[Instruction]:
    found = []
    if len(faults) > _SHOWN_FAULTS:
        found.append(
            Instruction(f"{len(faults) - _SHOWN_FAULTS} earlier faults are in the attachment.")
        )
    shown = faults[-_SHOWN_FAULTS:]
    for fault, following in zip(shown, [*shown[1:], None], strict=False):
        when = ", while it recovers" if fault.during_recovery else ""
        lasting = "" if fault.until is None else f", for {fault.until - fault.at:.1f} s"
        target = "the server" if single_server else fault.node or "the cluster"
        words = _FAULT_WORDS.get(fault.kind)
        what = words.format(target) if words else f"Cause a {fault.kind.replace('_', ' ')}"
        text = f"{what}{when}{lasting}. In the run, at {fault.at:.1f} s: {fault.evidence}"
        if not single_server or fault.kind not in (FaultKind.KILL, FaultKind.POWER_CUT):
            found.append(Instruction(text))
            continue
        power_cut = fault.kind == FaultKind.POWER_CUT
        found.append(Instruction(text, "power_cut" if power_cut else _KILL))
        if following and following.during_recovery:
            found.append(Instruction("Start the server again, and do not wait for it."))
        else:
            found.append(_START_AGAIN)
    return found
