"""Servers in containers of one image."""

import contextlib
import secrets
import shlex
from pathlib import Path

from pullplug.errors import PullplugError, Unavailable
from pullplug.runtimes.docker.client import docker_errors
from pullplug.runtimes.docker.container import Container
from pullplug.runtimes.docker.images import Image
from pullplug.runtimes.docker.network import DockerNetwork
from pullplug.runtimes.docker.owner import ResourceOwner
from pullplug.runtimes.docker.sandbox import NO_TAP, DockerSandbox
from pullplug.runtimes.sandbox import SandboxRequest

# Without masquerading, nothing that a server sends to the outside is answered.
_NETWORK_OPTIONS = {"com.docker.network.bridge.enable_ip_masquerade": "false"}


class DockerRuntime:
    """Runs each node in a container. They share one network and one password."""

    def __init__(self, image: Image, work_dir: Path) -> None:
        self._image = image
        self._password = secrets.token_hex(16)
        self._volumes_mb = 0
        self._network: DockerNetwork | None = None
        with contextlib.ExitStack() as undo:
            self.owner = owner = undo.enter_context(contextlib.closing(ResourceOwner(work_dir)))
            with docker_errors("make a network"):
                owner.api.create_network(
                    owner.name, "bridge", options=_NETWORK_OPTIONS, labels=owner.labels
                )
            self._undo = undo.pop_all()

    def sandbox(self, request: SandboxRequest) -> DockerSandbox:
        if request.real_fs:
            raise PullplugError(
                "--real-fs needs a server that runs natively. Add --dbms-runtime native."
            )
        if request.writable:
            raise Unavailable(
                "local_files",
                f"A container cannot write to {request.writable[0]}. On Linux, add "
                "--dbms-runtime native.",
            )
        if request.memory_mb or request.volume_mb:
            self._check_memory(request)
        container = Container(self.owner, self._image, request, self.owner.name)
        self._undo.callback(container.close)
        peer = self.network().join(request.name, container) if request.networked else ""
        return DockerSandbox(container, self._password, peer)

    def network(self) -> DockerNetwork:
        self._network = self._network or DockerNetwork(self.owner)
        return self._network

    def tap_problem(self) -> str | None:
        return NO_TAP

    def has_namespaces(self) -> bool:
        return False  # A container's network leads to its host, and its mounts are fixed.

    def scratch(self) -> Path:
        assert self.owner.scratch
        return self.owner.scratch

    def close(self) -> None:
        self._undo.close()

    def _check_memory(self, request: SandboxRequest) -> None:
        with docker_errors("describe itself"):
            engine = self.owner.api.info()
        if request.memory_mb and not engine.get("MemoryLimit"):
            raise Unavailable("containers", "This Docker engine cannot limit memory.")
        room = (engine["MemTotal"] >> 21) - self._volumes_mb
        room = min(room, (request.memory_mb or 2 * room) // 2)
        if (request.volume_mb or 0) > room:
            raise Unavailable(
                "containers",
                f"A volume of {request.volume_mb} MB is held in memory, and may take half of what "
                f"the engine or the container has: {room} MB. Ask for less, or give Docker more.",
            )
        self._volumes_mb += request.volume_mb or 0


def run_once(image: Image, argv: list[str]) -> str:
    """Run a program in a container with no network, and return its output."""
    with (
        contextlib.closing(ResourceOwner()) as owner,
        contextlib.closing(Container(owner, image, SandboxRequest("probe"))) as container,
    ):
        return container.shell(shlex.join(argv), allow=())
