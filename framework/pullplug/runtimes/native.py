"""Servers as processes of this machine."""

import contextlib
import os
import shutil
import sys
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path, PurePosixPath

from pullplug.errors import PullplugError, Unavailable
from pullplug.runtimes import sparse, volumes
from pullplug.runtimes.confinement.bounds import NETWORK, Bounds, lies_in
from pullplug.runtimes.keeper.client import Keeper
from pullplug.runtimes.link_shape import LinkReading, LinkShape
from pullplug.runtimes.loop_disk import LoopDisk, disk_megabytes
from pullplug.runtimes.mirror import mirror_tree
from pullplug.runtimes.ports import LOOPBACK, reserve_port
from pullplug.runtimes.process import NativeProcess
from pullplug.runtimes.rpc import RpcClient
from pullplug.runtimes.sandbox import ELSEWHERE, Endpoint, Launch, Layout, Link, SandboxRequest
from pullplug.runtimes.scratch import IN_MEMORY
from pullplug.runtimes.tap import selftest
from pullplug.runtimes.tap.client import Tap
from pullplug.waiting import Deadlines

# With these, a test server would report to the service manager as if it were the real one.
_SYSTEMD_VARIABLES = ("NOTIFY_SOCKET", "LISTEN_")
_SYSTEM = ("/usr/lib", "/etc/passwd")


class NativeSandbox:
    def __init__(self, runtime: "NativeRuntime", request: SandboxRequest) -> None:
        self._runtime = runtime
        self._mappable = request.mappable
        self._tap: Tap | None = None
        means = runtime.keeper.means()
        self.is_guarded = means.guard
        self._namespace = request.name if request.networked or means.namespaces else ""
        self.has_own_network = bool(self._namespace)
        if self._namespace and not request.networked:
            runtime.keeper.rpc.call("add_single", name=request.name)
        self.writable = tuple(map(str, (runtime.scratch(), runtime.sockets, *request.writable)))
        self.root = inside = runtime.scratch() / request.name
        self.loop_disk: LoopDisk | None = None
        if request.real_fs:
            inside.mkdir()
            size = disk_megabytes(runtime.scratch(), request.volume_mb)
            self.loop_disk = LoopDisk(runtime.keeper, inside, request.real_fs, size)
            self.root = self.loop_disk.root
            if request.volume_mb:
                self.loop_disk.leave_free(request.volume_mb)
        elif request.volume_mb:
            inside.mkdir(exist_ok=True)
            self.root = runtime.volumes.mount(inside, request.volume_mb)
        self._run = runtime.sockets / request.name
        for folder in (self.root / "data", self.root / "tmp", self._run):
            folder.mkdir(parents=True)
        self.layout = Layout(
            root=PurePosixPath(inside),
            socket=PurePosixPath(self._run / "db.sock"),
            host=LOOPBACK,
            port=request.port or runtime.undo.enter_context(reserve_port()).getsockname()[1],
            as_root=os.geteuid() == 0,
            peer=runtime.network().join(request.name) if request.networked else "",
        )
        self.endpoint = Endpoint(socket=str(self.layout.socket))

    def local_root(self) -> Path:
        return self.root

    def tap(self) -> Tap:
        if self._tap is None:
            runtime, root = self._runtime, Path(self.layout.root)
            address = self._run / "tap.sock"
            self._tap = Tap(
                runtime.keeper, root, address, self._mappable, runtime.deadlines, self._namespace
            )
            runtime.undo.callback(self._tap.rpc.close)
            if self.loop_disk:
                self._tap.run_syncs()
        return self._tap

    def start(self, launch: Launch, log: Path, tapped: bool) -> NativeProcess:
        for name, text in launch.files.items():
            (self._run / name).write_text(text, encoding="utf-8")
        # Process ids repeat, so a stale lock file can stop a server.
        for stale in self._run.glob("db.sock*"):
            stale.unlink()
        if not tapped:
            self._mark_durable()
        parent = self.tap().rpc if tapped else self._runtime.keeper.rpc
        pid = parent.call(
            "spawn",
            argv=launch.argv,
            env={**self._runtime.environment, "TMPDIR": str(self.layout.tmp), **launch.env},
            cwd=str(self.layout.root),
            log=str(log.absolute()),
            core_bytes=self._runtime.core_bytes,
            bounds=asdict(self._bounds(launch)),
            # A tap is in the namespace already.
            **({} if tapped else {"namespace": self._namespace}),
        )
        return NativeProcess(parent, pid)

    def load_data(self, source: Path) -> None:
        self._mark_durable()
        shutil.rmtree(self.root / "data")
        sparse.copy_tree(source, self.root / "data")
        if self.loop_disk:
            self.loop_disk.sync()

    def save_data(self, destination: Path, max_bytes: int | None = None) -> bool:
        if max_bytes is not None and sparse.allocated_bytes(self.root / "data") > max_bytes:
            return False
        mirror_tree(self.root / "data", destination)
        return True

    def data_files(self) -> dict[str, int]:
        data, sizes = f"{self.root}/data/", {}
        for folder, _, names in os.walk(data):
            for path in (os.path.join(folder, name) for name in names):
                with contextlib.suppress(FileNotFoundError):
                    sizes[path.removeprefix(data)] = os.stat(path).st_size
        return sizes

    def set_ballast(self, size: int) -> None:
        volumes.write_ballast(self.root, size)

    def grow_ballast(self, size: int) -> None:
        volumes.grow_ballast(self.root, size)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def collect(self, destination: Path) -> None:
        found = [*self.root.glob("core*"), *self.root.glob("data/core*")]
        if self._tap and self._tap.log.stat().st_size:
            found.append(self._tap.log)
        for path in filter(Path.is_file, found):
            shutil.move(path, destination / f"{self._run.name}-{path.name}")

    def _bounds(self, launch: Launch) -> Bounds:
        means, layout = self._runtime.keeper.means(), self.layout
        # libfaketime keeps its state in shared memory.
        shared = [str(IN_MEMORY)] if "LD_PRELOAD" in launch.env else []
        return Bounds(
            folders=[*self.writable, *shared],
            sockets=list(self.writable),
            ports=[layout.port],
            network=NETWORK if layout.peer else "",
            stand_ins=self._stand_ins(launch),
            landlock=means.landlock,
            guarded=means.guard and not (launch.only_read and means.landlock and means.namespaces),
        )

    def _stand_ins(self, launch: Launch) -> dict[str, str]:
        """A folder such as /tmp also has what the server needs, so only its parts are covered."""
        if launch.elsewhere and not self._runtime.has_namespaces():
            raise PullplugError(f"{launch.needs_mounts} Give a dump, or see `pullplug doctor`.")
        needed = [*self.writable, launch.argv[0], os.path.realpath(launch.argv[0]), *_SYSTEM]
        copies, found = self.root / "data" / ELSEWHERE, dict[str, str]()
        waiting = sorted(map(PurePosixPath, launch.elsewhere), reverse=True)
        while waiting:
            folder = waiting.pop()
            (copy := copies / folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
            if any(lies_in(each, [str(folder)]) for each in needed):
                waiting += [folder / part.name for part in copy.iterdir()]
            elif not lies_in(str(folder), found):
                found[str(folder)] = f"{self.layout.data}/{ELSEWHERE}{folder}"
        return found

    def _mark_durable(self) -> None:
        if self._tap:
            self._tap.mark_durable()


class NativeNetwork:
    def __init__(self, keeper: RpcClient) -> None:
        self._keeper = keeper

    def join(self, name: str) -> str:
        return str(self._keeper.call("add_node", name=name, import_path=sys.path))

    def drop(self, links: Collection[Link]) -> None:
        self._keeper.call("drop", links=list(links))

    def dropped(self) -> set[Link]:
        return {(sender, receiver) for sender, receiver in self._keeper.call("dropped")}

    def shape(self, links: Collection[Link], shape: LinkShape | None) -> None:
        self._keeper.call("shape", links=list(links), shape=shape and asdict(shape))

    def measure(self, links: Collection[Link]) -> dict[Link, LinkReading]:
        readings = self._keeper.call("measure", links=list(links))
        return {link: LinkReading(**each) for link, each in zip(links, readings, strict=True)}


class NativeRuntime:
    def __init__(
        self,
        work_dir: Path,
        deadlines: Deadlines,
        core_bytes: int = 0,
        hidden: tuple[str, ...] = (),
    ) -> None:
        """Servers do not inherit the environment variables that start with one of `hidden`."""
        hidden += _SYSTEMD_VARIABLES
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(hidden)}
        self.deadlines = deadlines
        self.core_bytes = core_bytes if cores_stay_local() else 0
        with contextlib.ExitStack() as undo:
            self.keeper = undo.enter_context(contextlib.closing(Keeper(deadlines)))
            self._folder = self.keeper.make_folder(work_dir)
            self.sockets = self.keeper.make_folder(selftest.short_temp_folder())
            self.undo = undo.pop_all()
        self.volumes = volumes.Volumes(self.keeper)

    def sandbox(self, request: SandboxRequest) -> NativeSandbox:
        if request.memory_mb:
            raise Unavailable("containers", "A memory limit needs --dbms-runtime docker.")
        return NativeSandbox(self, request)

    def network(self) -> NativeNetwork:
        return NativeNetwork(self.keeper.rpc)

    def tap_problem(self) -> str | None:
        problem = selftest.tap_problem()
        return problem and f"The I/O tap does not work here: {problem}. {selftest.ADVICE}"

    def has_namespaces(self) -> bool:
        return self.keeper.means().namespaces

    def scratch(self) -> Path:
        return self._folder

    def close(self) -> None:
        self.undo.close()


def cores_stay_local() -> bool:
    """Whether a core lands in the crashed process's folder, and not with a system service."""
    try:
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    except OSError:
        return False
    return pattern.startswith("core") and "/" not in pattern
