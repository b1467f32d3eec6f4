"""An image straight from its registry, with no Docker engine.

crane, from conda-forge, talks to the registry and checks each part against its digest.
"""

import contextlib
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from docker.auth import INDEX_NAME, split_repo_name

from pullplug.builds import cache
from pullplug.builds.build import Build
from pullplug.builds.layers import apply_layer
from pullplug.builds.source import NoSource
from pullplug.builds.spec import without_credentials
from pullplug.builds.unpacked import Environment, is_unpacked, unpacked_image
from pullplug.errors import PullplugError
from pullplug.results.files import write_whole
from pullplug.runtimes.docker.images import docker_architecture

SETTING = "PULLPLUG_REGISTRY"
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_SECONDS = 3600


def registry_build(name: str, refresh: bool) -> tuple[str, Build]:
    """Fetch and unpack an image. Also returns its name with the digest that fixes it."""
    tagged, _, digest = name.partition("@")
    if digest and not _DIGEST.fullmatch(digest):
        raise PullplugError(f"{name} must end in @sha256: and 64 hex digits.")
    digest = digest or _digest_of_tag(name, refresh)
    exact = f"{tagged}@{digest}"
    origin = f"the image {tagged} in its registry, checked against its digest"
    return exact, unpacked_image(name, digest, origin, lambda root: _pull(exact, root))


def registry_problem(name: str) -> str | None:
    """Why this image cannot be fetched; None if it can."""
    try:
        _crane("digest", name)
    except PullplugError as error:
        return str(error)
    return None


def _digest_of_tag(name: str, refresh: bool) -> str:
    note = cache.cache_root() / "images" / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.tag"
    known = note.read_text() if note.is_file() else ""
    cached = bool(known) and is_unpacked(known)
    if cached and not refresh and time.time() - note.stat().st_mtime < cache.FRESH_SECONDS:
        return known
    try:
        digest = _crane("digest", name)
    except NoSource:
        if not cached:
            raise
        print(f"{name}: its registry is out of reach; using the cache", file=sys.stderr)
        digest = known
    with contextlib.suppress(OSError, PullplugError):  # A read-only cache is fine.
        note.parent.mkdir(parents=True, exist_ok=True)
        write_whole(note, digest.encode())
    return digest


def _pull(name: str, root: Path) -> Environment:
    print(f"fetching {name}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=root.parent) as folder:
        _crane("pull", name, folder, "--format=oci")

        def blob(described: Any) -> Path:
            return Path(folder, "blobs", *described["digest"].split(":"))

        index = json.loads(Path(folder, "index.json").read_bytes())
        manifest = json.loads(blob(index["manifests"][0]).read_bytes())
        facts = json.loads(blob(manifest["config"]).read_bytes())
        if (built_for := f"{facts.get('os')}/{facts.get('architecture')}") != _platform():
            raise NoSource(f"{name} is built for {built_for}, and this machine is {_platform()}.")
        for layer in manifest["layers"]:
            apply_layer(blob(layer), root)
    return list((facts.get("config") or {}).get("Env") or ())


def _crane(verb: str, name: str, *arguments: str) -> str:
    address = _address(name)
    from pullplug.builds.conda import tool

    command = [str(tool("crane") / "bin/crane"), verb, f"--platform={_platform()}", address]
    try:
        done = subprocess.run(
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoSource(f"Cannot fetch {name}: {error}.") from error
    if done.returncode == 0:
        return done.stdout.strip()
    # An address in its complaint may hold a signature.
    said = re.sub(r"\?[^\s\"]+", "", done.stderr.rpartition("Error: ")[2])
    said = " ".join(said.split())[:300]
    if re.search(r"error verifying|does not match requested digest", said):
        raise PullplugError(f"{name} does not match its checksum: {said}.")
    raise NoSource(
        f"Cannot fetch {name} from its registry ({said}). Check the name, the network and "
        f"HTTPS_PROXY, or set {SETTING} to a mirror."
    )


def _address(name: str) -> str:
    mirror = os.environ.get(SETTING, "")
    if mirror == "off":
        raise NoSource(f"{SETTING} is off, so {name} is not fetched without one.")
    if sys.platform != "linux":
        raise NoSource(f"Only Linux can run {name} without one.")
    if mirror and not re.fullmatch(r"(localhost|[\w-]+[.:][\w.:-]+)(/[\w./-]*)?", mirror):
        raise PullplugError(
            f"{SETTING} must be HOST[:PORT][/PATH] or off, not {without_credentials(mirror)!r}. "
            "A password belongs in `docker login`."
        )
    registry, path = split_repo_name(name)
    if not mirror or registry != INDEX_NAME:
        return name
    return f"{mirror.rstrip('/')}/{path if '/' in path else f'library/{path}'}"


def _platform() -> str:
    return f"linux/{docker_architecture(platform.machine())}"
