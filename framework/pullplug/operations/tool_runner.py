"""A place beside a node, where the programs that come with its server are run."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pullplug.engines.sql.tools import tool_environment
from pullplug.errors import PullplugError
from pullplug.nodes.boot import describe_exit, rule_out_foreign_kill
from pullplug.nodes.bounds import left_bounds
from pullplug.nodes.node import Node
from pullplug.run.scenario_run import ScenarioRun
from pullplug.runtimes.sandbox import Launch, SandboxRequest

_SECONDS = 3600
_ERROR = re.compile(r"(?i)\berror\b|\bfatal\b|cannot|could not|failed")

_MACHINES_FAULT = re.compile(
    r"(?i)can(no|')t execute|error while loading shared|No space left|unknown (option|variable)"
)


@dataclass(frozen=True)
class ToolResult:
    status: int
    error: str
    """How it ended and its first complaint, if it failed."""


class ToolRunner:
    def __init__(self, run: ScenarioRun, node: Node, name: str) -> None:
        node.sandbox.local_root()  # A container's files and socket are out of a program's reach.
        self._scenario = run
        self.name = run.recorder.new_name(name)
        self.sandbox = run.runtime.sandbox(SandboxRequest(self.name, writable=run.nodes.writable))
        self._without_rows = node.without_rows

    def run(
        self,
        step: str,
        argv: list[str],
        tapped: bool = False,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> ToolResult:
        """Run a program to its end, and keep its output with the result."""
        log = self._scenario.recorder.folder / f"{self.name}-{step}.log"
        env = tool_environment(self.sandbox.layout)
        process = self.sandbox.start(Launch(argv, env=env), log, tapped)

        def ended() -> bool:
            if process.status() is None:
                meanwhile()
            return process.status() is not None

        self._scenario.options.deadlines.until(ended, f"the {step} to end", _SECONDS)
        status = process.status() or 0
        if not tapped:
            rule_out_foreign_kill(f"The {step}", status)
        if status and not tapped and (refused := process.refused()):
            raise left_bounds(f"The {step} was not allowed to", refused)
        lines = list(map(self._without_rows, log.read_text(errors="replace").strip().splitlines()))
        if status and (trouble := next(filter(_MACHINES_FAULT.search, lines), None)):
            raise PullplugError(f"The {step} could not be run on this machine: {trouble[:300]}")
        complaint = next(filter(_ERROR.search, lines), lines[-1] if lines else "")
        return ToolResult(
            status, f"The {step} {describe_exit(status)}: {complaint[:300]}" if status else ""
        )
