"""The server on which a seed is prepared."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pullplug.engines.data.source import DataSource
from pullplug.engines.identify import Target
from pullplug.engines.session import DatabaseError
from pullplug.engines.setup import Option, Setup
from pullplug.errors import PullplugError, ServerFailed
from pullplug.history.events import Header
from pullplug.history.recorder import Recorder
from pullplug.nodes.node import Node
from pullplug.nodes.startup import NotUp, Startup, start_and_wait
from pullplug.runtimes.sandbox import Runtime, SandboxRequest
from pullplug.settings.options import RunOptions

WORK_SECONDS = 24 * 3600
"""How long one statement on the user's data may take."""


class Workshop:
    def __init__(self, node: Node, source: DataSource, runtime: Runtime) -> None:
        self.node, self.source, self.runtime = node, source, runtime
        self.scratch = runtime.scratch()
        self.fixed: list[Option] = []
        """What every server on the seed must be started with."""
        self.likely_cause: Callable[[list[str]], str] = lambda errors: ""
        """Gives advice for the errors in a log."""
        self._base = node.setup.options

    def note(self, text: str) -> None:
        self.node.recorder.note(text)

    def configure(self, options: Sequence[Option]) -> None:
        """Set the options of the coming boots."""
        self.node.reconfigure(options=(*self._base, *self.fixed, *options))

    def start(self) -> None:
        """Start the server, and wait until its recovery is over. Raises NotUp."""
        self.finish_recovery(start_and_wait(self.node, False, NotUp))

    def finish_recovery(self, startup: Startup) -> None:
        node = self.node
        startup.wait(lambda: not node.engine.logs.rolling_back(node.boot.lines()), "its rollback")

    def refusal(self, problem: str) -> PullplugError:
        """The error for data that the server cannot use. That is never a finding."""
        node = self.node
        node.require_in_bounds()
        errors = node.engine.logs.error_lines(node.boot.lines()) if node.boots else []
        said = f" It logged: {' | '.join(errors[:3])}" if errors else ""
        cause = self.likely_cause([problem, *errors])
        text = f"{node.engine.identity} cannot use {self.source}: {problem}. {cause}{said}"
        return PullplugError(re.sub(" +", " ", text).strip())


@contextlib.contextmanager
def open_workshop(
    target: Target, source: DataSource, setup: Setup, options: RunOptions
) -> Iterator[Workshop]:
    with contextlib.ExitStack() as undo:
        runtime = undo.enter_context(
            contextlib.closing(replace(options, keep_bytes=0).new_runtime(target))
        )
        recorder = Recorder(runtime.scratch(), Header())
        undo.callback(recorder.history.close)
        engine, recorder.hides_rows = target.engine, not options.show_rows
        request = SandboxRequest("seed", writable=options.writable)
        node = Node("seed", engine, runtime.sandbox(request), setup, recorder, options.deadlines)
        shop = Workshop(node, source, runtime)
        try:
            yield shop
        except NotUp as failure:
            raise shop.refusal(f"it {failure}") from None
        except ServerFailed as failure:
            raise shop.refusal(str(failure).rstrip(".")) from None
        except DatabaseError as error:
            raise shop.refusal(str(error)) from None
