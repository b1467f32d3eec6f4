"""pytest's handle on a node's tap."""

import os
import socket
from dataclasses import asdict
from pathlib import Path

from pullplug.crashmodel.models import DEFAULT_MODEL, FsModel
from pullplug.errors import PullplugError
from pullplug.runtimes.keeper.client import Keeper, python_module
from pullplug.runtimes.rpc import RpcClient
from pullplug.runtimes.tap.rollback import Cut
from pullplug.runtimes.tap.rules import Rule
from pullplug.waiting import Deadlines


class Tap:
    def __init__(
        self,
        keeper: Keeper,
        root: Path,
        address: Path,
        mappable: str,
        deadlines: Deadlines,
        namespace: str = "",
    ) -> None:
        """Start a tap on the files under `root`. Only those matching `mappable` may be mapped."""
        log = address.with_suffix(".log")
        argv = [*python_module("pullplug.runtimes.tap"), str(address), str(root), mappable]
        self.pid: int = keeper.rpc.call(
            "spawn", argv=argv, env=dict(os.environ), cwd="/", log=str(log), namespace=namespace
        )
        connection = socket.socket(socket.AF_UNIX)

        def connected() -> bool:
            if keeper.rpc.call("status", pid=self.pid) is not None:
                raise PullplugError(f"The I/O tap did not start: {log.read_text()[-500:]}")
            return connection.connect_ex(str(address)) == 0

        deadlines.until(connected, "the I/O tap to start", interval=0.005)
        self.log = log
        self.rpc = RpcClient(connection, "The I/O tap", deadlines.seconds())

    def add(self, rule: Rule) -> int:
        """Put a rule in force until it is removed, in this boot and later ones."""
        return int(self.rpc.call("add_rule", rule=asdict(rule)))

    def read(self, number: int) -> Rule:
        """The rule, with its hits so far."""
        return Rule(**self.rpc.call("read_rule", number=number))

    def remove(self, number: int) -> Rule:
        return Rule(**self.rpc.call("remove_rule", number=number))

    def set_quota(self, limit: int) -> None:
        """From now on, answer ENOSPC to a call that would grow the files past `limit` bytes."""
        self.rpc.call("set_quota", limit=limit)

    def free_quota(self) -> int:
        """How many bytes the quota still allows."""
        return int(self.rpc.call("free_quota"))

    def limit_core(self, size: int) -> int:
        """Set how large a core the server may leave, and return the limit that it had."""
        return int(self.rpc.call("limit_core", size=size))

    def power_cut(
        self, seed: int | None = None, unit: int = 16384, model: FsModel = DEFAULT_MODEL
    ) -> Cut:
        """Undo what the dead server had not made durable on a file system of this model.

        With a seed, only some of it is undone, in aligned runs of `unit` bytes.
        """
        return Cut(**self.rpc.call("power_cut", model=model, seed=seed, unit=unit))

    def unwatched_files(self) -> list[str]:
        """The durable files that the server has changed outside the root. They forbid a cut."""
        return list(self.rpc.call("unwatched_files"))

    def mark_durable(self) -> None:
        """Take the files as durable, just as they are."""
        self.rpc.call("mark_durable")

    def run_syncs(self) -> None:
        """Leave durability to the kernel, for a real power cut. Rules still act on calls."""
        self.rpc.call("run_syncs")

    def store_calls(self, path: Path | None) -> None:
        """Take the files as durable, and store every call from now on in a new file.

        None stops the storing, and so does a power cut. `crashmodel.calls.read_calls` reads it.
        """
        self.rpc.call("store_calls", path=path and str(path))
