"""One node's container."""

import shlex
import shutil
import stat
from pathlib import Path

from pullplug.errors import PullplugError, Unavailable
from pullplug.runtimes.docker import archive
from pullplug.runtimes.docker.client import docker_errors
from pullplug.runtimes.docker.container import PORT, RUN, VOLUME, Container
from pullplug.runtimes.docker.process import ContainerProcess
from pullplug.runtimes.loop_disk import LoopDisk
from pullplug.runtimes.sandbox import Endpoint, Launch, Layout
from pullplug.runtimes.tap.client import Tap

NO_TAP = (
    "A container has no I/O tap. On Linux, add --dbms-runtime native; elsewhere, run pullplug "
    "itself in a container, from its Dockerfile."
)
# Some images have neither find nor du.
_WALK = """walk() {
  stat -c '%f %s %b %n' "$1"/* "$1"/.[!.]* 2>/dev/null
  for d in "$1"/* "$1"/.[!.]*; do if [ -d "$d" ] && [ ! -L "$d" ]; then walk "$d"; fi; done
}; walk"""


class DockerSandbox:
    loop_disk: LoopDisk | None = None
    is_guarded = has_own_network = False
    writable: tuple[str, ...] = (str(VOLUME), str(RUN), "/tmp")

    def __init__(self, container: Container, password: str, peer: str) -> None:
        self.container = container
        self.layout = Layout(
            root=VOLUME / "node",
            socket=RUN / "db.sock",
            host=container.address,
            port=PORT,
            as_root=False,
            password=password,
            peer=peer,
        )
        self.endpoint = Endpoint(port=container.published, password=password)
        user, group = container.shell(f": >{RUN}/owner; stat -c '%u %g' {RUN}/owner").split()
        self._owner = (int(user), int(group))
        self._put(None)

    def local_root(self) -> Path:
        raise Unavailable(
            "local_files",
            "This scenario opens the server's files, which are inside a container. "
            "On Linux, add --dbms-runtime native.",
        )

    def tap(self) -> Tap:
        raise Unavailable("tap", NO_TAP)

    def start(self, launch: Launch, log: Path, tapped: bool) -> ContainerProcess:
        if tapped:
            self.tap()
        if launch.elsewhere:
            raise PullplugError(f"{launch.needs_mounts} Give a dump, or use --dbms-runtime native.")
        # What the last boot left running goes first, as does its socket's lock file.
        steps = ["{ kill -s KILL -- -1 2>/dev/null; umask 077; }", f"rm -f {RUN}/db.sock*"]
        for name, text in {**launch.files, **launch.private_files}.items():
            steps.append(f"printf %s {shlex.quote(text)} >{shlex.quote(str(RUN / name))}")
        self.container.shell(" && ".join(steps))
        return ContainerProcess(self.container, launch, self.layout, log)

    def load_data(self, source: Path) -> None:
        self.container.shell(f"rm -rf {self.layout.data}")
        self._put(source)

    def save_data(self, destination: Path, max_bytes: int | None = None) -> bool:
        if max_bytes is not None and sum(used for _, used in self._files().values()) > max_bytes:
            return False
        shutil.rmtree(destination, ignore_errors=True)
        with docker_errors("copy a datadir out"):
            chunks, _ = self.container.api.get_archive(self.container.id, str(self.layout.data))
            archive.unpack(chunks, destination)
        return True

    def data_files(self) -> dict[str, int]:
        return {name: size for name, (size, _) in self._files().items()}

    def set_ballast(self, size: int) -> None:
        ballast = self.layout.root / "ballast"
        self.container.shell(f"rm -f {ballast}")
        if size:
            try:
                self.container.shell(f"head -c {size:d} /dev/zero >{ballast}")
            except PullplugError:
                self.container.shell(f"rm -f {ballast}")
                raise

    def grow_ballast(self, size: int) -> None:
        self.container.shell(f"head -c {size:d} /dev/zero >>{self.layout.root}/ballast || true")

    def free_bytes(self) -> int:
        blocks, size = self.container.shell(f"stat -f -c '%a %S' {self.layout.root}").split()
        return int(blocks) * int(size)

    def collect(self, destination: Path) -> None:
        """A container keeps no cores."""

    def _files(self) -> dict[str, tuple[int, int]]:
        """The size and the allocated bytes of each file."""
        found, data = {}, self.layout.data
        for line in self.container.shell(f"{_WALK} {data}", allow=()).splitlines():
            fields = line.split(" ", 3)
            if fields[-1].startswith(f"{data}/") and stat.S_ISREG(int(fields[0], 16)):
                found[fields[3].removeprefix(f"{data}/")] = (int(fields[1]), int(fields[2]) * 512)
        return found

    def _put(self, source: Path | None) -> None:
        chunks = archive.pack(("node", "node/tmp", "node/data"), self._owner, source)
        with docker_errors("copy a datadir in"):
            self.container.api.put_archive(self.container.id, str(VOLUME), chunks)
