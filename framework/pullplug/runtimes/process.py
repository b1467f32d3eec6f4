"""pytest's handle on a process that a keeper or a tap has started."""

import signal
import sys

import psutil

from pullplug.runtimes.rpc import RpcClient
from pullplug.runtimes.stacks import thread_stacks


class NativeProcess:
    def __init__(self, parent: RpcClient, pid: int) -> None:
        self._parent = parent
        self.pid = pid

    def status(self) -> int | None:
        status: int | None = self._parent.call("status", pid=self.pid)
        return status

    def signal(self, number: int) -> None:
        self._parent.call("signal", pid=self.pid, number=number)

    def freeze(self, frozen: bool) -> None:
        self.signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def is_frozen(self) -> bool:
        try:
            # On Linux each thread stops by itself, once the call that it is making has ended.
            threads = [thread.id for process in self.tree() for thread in process.threads()]
            parts = map(psutil.Process, threads) if sys.platform == "linux" else self.tree()
            return all(part.status() == psutil.STATUS_STOPPED for part in parts)
        except psutil.Error:
            return False

    def cpu_seconds(self) -> float | None:
        try:
            return sum(sum(process.cpu_times()[:2]) for process in self.tree())
        except psutil.Error:
            return None

    def mapped_bytes(self) -> int:
        try:
            return max(process.memory_info().vms for process in self.tree())
        except psutil.Error:
            return 0

    def stacks(self) -> str:
        try:
            # Behind a wrapper script, the server is the one with the threads.
            return thread_stacks(max(self.tree(), key=psutil.Process.num_threads).pid)
        except psutil.Error:
            return "The process had gone."

    def refused(self) -> list[str]:
        refusals = self._parent.call("refused", pid=self.pid)
        return [f"{action} {name}" for name, action in refusals.items()]

    def tree(self) -> list[psutil.Process]:
        """It and its descendants. Raises psutil.Error once it has gone."""
        leader = psutil.Process(self.pid)
        return [leader, *leader.children(recursive=True)]
