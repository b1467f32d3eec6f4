"""Labels what a run makes in the engine, and sees that it goes however the run ends."""

import contextlib
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import docker
from docker.errors import APIError

from pullplug.errors import PullplugError
from pullplug.runtimes.docker.client import connect, docker_errors
from pullplug.runtimes.scratch import PREFIX, claimed

LABEL = "pullplug.owner"
_SWEEP_SECONDS = 120
# The reaper waits for its input to close, as it does when pytest ends, before it imports anything.
_REAPER = (
    "import sys; sys.stdin.read(); sys.path.append(sys.argv.pop(1)); "
    "from pullplug.runtimes.docker.owner import reap; reap(*sys.argv[1:])"
)


class ResourceOwner:
    """Whatever is made with `labels` is removed by `close`, or else by a reaper process."""

    def __init__(self, scratch_parent: Path | None = None) -> None:
        self.api = connect()
        self.name = f"{PREFIX}{secrets.token_hex(6)}"
        self.labels = {LABEL: self.name}
        self.scratch = scratch_parent and scratch_parent.resolve() / self.name
        source_root = str(Path(__file__).parents[3])
        folders = [str(self.scratch)] if self.scratch else []
        # In a session of its own, it outlives a Ctrl-C or a kill of pytest's whole group.
        self._reaper = subprocess.Popen(
            [sys.executable, "-P", "-c", _REAPER, source_root, self.name, *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._undo = contextlib.ExitStack()
        if self.scratch:
            self.scratch.mkdir(mode=0o700)
            self._undo.enter_context(claimed(self.scratch))

    def close(self) -> None:
        with self._reaper, contextlib.closing(self.api):
            self._undo.close()
            _remove_labelled(self.api, self.name)
            self._reaper.kill()


def remove_leftovers(folder: Path) -> None:
    """Remove what the engine still holds for the owner of a stale scratch folder."""
    with contextlib.closing(connect()) as api:
        _remove_labelled(api, folder.name)


def reap(name: str, *folders: str) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    api = connect()
    _remove_labelled(api, name)
    # The engine may still have been carrying out pytest's last request.
    time.sleep(2)
    _remove_labelled(api, name)


def _remove_labelled(api: docker.APIClient, name: str) -> None:
    ours = {"label": f"{LABEL}={name}"}
    deadline = time.monotonic() + _SWEEP_SECONDS
    with docker_errors("remove this run's containers"):
        while time.monotonic() < deadline:
            containers = api.containers(all=True, filters=ours)
            volumes = api.volumes(filters=ours)["Volumes"] or []
            networks = api.networks(filters=ours)
            if not (containers or volumes or networks):
                return
            # The engine refuses while it is removing a container by itself.
            try:
                for container in containers:
                    api.remove_container(container["Id"], v=True, force=True)
                for volume in [] if containers else volumes:
                    api.remove_volume(volume["Name"])
                for network in networks:
                    api.remove_network(network["Id"])
            except APIError:
                time.sleep(0.05)
    raise PullplugError(f"Docker still holds objects with the label {LABEL}={name}. Remove them.")
