"""Shows the states inside a statement, or under a lock, by replaying the binlog on another server.

No reader can see those on the server that runs the statements. Its binlog has each commit, so a
server that is given them one at a time passes through the same states, and is never crashed.
"""

import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pullplug.engines.setup import Option
from pullplug.engines.sql.binlog import GrowingBinlog
from pullplug.engines.sql.session import as_sql
from pullplug.engines.sql.splitter import Splitter
from pullplug.engines.sql.tools import SqlTools
from pullplug.engines.statements import Effect, effect_of, verb_of
from pullplug.errors import OutOfTime, PullplugError
from pullplug.nodes.node import Node
from pullplug.operations.new_server import new_server, setup_of_a_twin
from pullplug.operations.tool_runner import ToolRunner
from pullplug.oracle.parts import Commits, wanted_commits
from pullplug.oracle.snapshot import Snapshot
from pullplug.oracle.stages import Sent, Stage
from pullplug.run.scenario_run import ScenarioRun
from pullplug.run.stages import StageReader

WITH_BINLOG: tuple[Option, ...] = (("log_bin", "binlog"), ("binlog_format", "ROW"))
"""For a second run of statements whose own server has no binlog."""
_WHILE_REPLAYING: tuple[Option, ...] = (
    ("event_scheduler", "OFF"),
    ("max_allowed_packet", "1G"),
    ("log_bin_trust_function_creators", "ON"),
)
_CLIENTS_COMMAND = re.compile(rb"/\*!\\C ")
_NO_COMMIT = ("set", "use", "binlog", "begin", "start", "")
_CHUNK_BYTES = 1 << 20


def replay(
    run: ScenarioRun, source: Node, reader: StageReader, start: Stage, statements: Sequence[Sent]
) -> tuple[list[int], Commits]:
    """`source` has a binlog, and has run the statements. Returns what `with_commits` takes.

    If the binlog cannot be decoded or applied, the commits from there on are missing.
    """
    counts = [stage.logged or 0 for stage in (start, *(each.after for each in statements))]
    commits: dict[int, tuple[str, Snapshot]] = {}
    try:
        if wanted := wanted_commits(start, statements, counts):
            commits.update(_commits(run, source, reader, wanted))
    except OutOfTime:
        raise
    except PullplugError as error:
        run.recorder.note(f"The binlog could not be replayed to its end: {error}")
    return counts, commits


def _commits(
    run: ScenarioRun, source: Node, reader: StageReader, wanted: Collection[int]
) -> Iterator[tuple[int, tuple[str, Snapshot]]]:
    script = _decoded(run, source)
    setup = setup_of_a_twin(source)
    setup = replace(setup, options=(*setup.options, *_WHILE_REPLAYING))
    node = new_server(run, setup, standalone=True, tap=False).node
    reader, binlog, last = reader.of_another(node), GrowingBinlog(), max(wanted)
    with node.admin() as counting, node.admin() as applying, script.open("rb") as file:
        db, count = as_sql(applying.session), binlog.count(as_sql(counting.session)) or 0
        chunks = iter(lambda: file.read(_CHUNK_BYTES), b"")
        statements = (text for _, text in Splitter(chunks, script).statements())
        if count in wanted:
            yield count, ("", reader.snapshot())
        ddl = ""
        for statement in (each for each in statements if not _CLIENTS_COMMAND.match(each)):
            if count >= last:
                return
            node.deadlines.check()
            deque(db.stream(statement), maxlen=0)
            text = statement.decode(errors="replace")
            ddl = text if effect_of(text) == Effect.SCHEMA else ddl
            if verb_of(text) not in _NO_COMMIT and not db.in_transaction():
                earlier, count = count, binlog.count(as_sql(counting.session)) or 0
                if count != earlier and count in wanted:
                    yield count, (ddl, reader.snapshot())
                ddl = ""


def _decoded(run: ScenarioRun, source: Node) -> Path:
    with source.admin() as admin:
        names = [name for name, *_ in as_sql(admin.session).texts("SHOW BINARY LOGS")]
    runner, identity = ToolRunner(run, source, "replay"), source.engine.identity
    files = [str(source.sandbox.layout.data / name) for name in names]
    script = runner.sandbox.layout.tmp / "binlogs.sql"
    argv = SqlTools(source.engine.build, identity).decode_binlogs(files, 4, script)
    own_gtids = [] if identity.family == "mariadb" else ["--skip-gtids"]
    if said := runner.run("decode", [*argv, *own_gtids]).error:
        raise PullplugError(said)
    return runner.sandbox.local_root() / "tmp" / script.name
