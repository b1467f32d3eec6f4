"""Initialised datadirs in the cache. Making one takes seconds, and copying it far less."""

import contextlib
import hashlib
from pathlib import Path

from pullplug.builds import cache
from pullplug.engines.identify import Target
from pullplug.engines.setup import Setup
from pullplug.history.events import Header
from pullplug.history.recorder import Recorder
from pullplug.nodes.node import Node
from pullplug.nodes.startup import Startup, refusal, start_and_wait
from pullplug.runtimes.sandbox import SandboxRequest
from pullplug.settings.options import RunOptions

# Raise this when what goes into a template changes.
_REVISION = 1


def template(target: Target, setup: Setup, options: RunOptions) -> Path:
    """A cleanly stopped datadir that suits `setup`."""
    fixed = target.engine.template_setup(setup)
    key = hashlib.sha256(repr((_REVISION, fixed.options)).encode()).hexdigest()[:8]
    name = f"{target.dbms.family}-{target.dbms.version}-{target.dbms.build}-{key}"

    def fill(folder: Path) -> None:
        with contextlib.ExitStack() as undo:
            runtime = undo.enter_context(contextlib.closing(options.new_runtime(target)))
            recorder = Recorder(runtime.scratch(), Header())
            undo.callback(recorder.history.close)
            request = SandboxRequest("template", target.engine.mappable, writable=options.writable)
            sandbox = runtime.sandbox(request)
            node = Node("template", target.engine, sandbox, fixed, recorder, options.deadlines)
            if launch := target.engine.initialize(sandbox.layout, fixed):
                node.execute(launch)
                Startup(node, refusal).until_exit("it made its datadir")
            start_and_wait(node, False, refusal)
            with node.admin() as admin:
                admin.create_harness_tables()
            node.stop()
            sandbox.save_data(folder / "data")
        for name in target.engine.identity_files:
            (folder / "data" / name).unlink(missing_ok=True)

    return cache.ensure("templates", name, fill) / "data"
