"""A program that is run once beside a server, such as a tool that changes a table."""

from pullplug.nodes.boot import KILLED, describe_exit
from pullplug.results.model import Fault, FaultKind
from pullplug.workloads.program import ONCE_SECONDS, RepeatedProgram


class JobRun(RepeatedProgram):
    """Its status is for the scenario to judge. A pause for a check ends it for good."""

    _ending: int | None = None

    def start(self) -> None:
        self._process = self._spawn(self.words)

    @property
    def status(self) -> int | None:
        return self._ending if self._process is None else self._status()

    @property
    def at_work(self) -> bool:
        return self.status is None

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait(self) -> int:
        what = f"{self.words[0]} to end"
        self.node.deadlines.until(lambda: not self.at_work, what, ONCE_SECONDS)
        return self.status or 0

    def kill(self) -> None:
        at, was_at_work = self.node.history.now(), self.at_work
        self._end()
        landed = was_at_work and self.status in KILLED
        name = self.words[0].rpartition("/")[2]
        evidence = f"{name} {describe_exit(self.status or 0)}{'' if landed else ' by itself'}."
        self.node.recorder.fault(Fault(FaultKind.JOB_KILL, landed, evidence, self.node.name, at))

    def resume(self) -> None:
        pass

    def check(self) -> None:
        pass

    def pause(self) -> None:
        if self.at_work:
            self.node.recorder.note(f"{self.words[0]} was still at work at a check, and was ended.")
        self._end()

    def _end(self) -> None:
        if process := self._process:
            super().pause()
            self._ending = process.status()
