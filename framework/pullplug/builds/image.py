"""A server in an image: run in containers, or unpacked into the cache and run like any other."""

import hashlib
import json
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from pullplug.builds import cache
from pullplug.builds.build import PROGRAM_FOLDERS, Build
from pullplug.builds.registry import registry_build
from pullplug.builds.source import NoSource
from pullplug.builds.unpacked import (
    Environment,
    cache_key,
    find_server,
    unpacked_image,
    wanted_member,
)
from pullplug.errors import PullplugError, Unavailable
from pullplug.runtimes.docker.client import engine_problem
from pullplug.runtimes.docker.images import Image, file_system, find_image
from pullplug.runtimes.docker.runtime import run_once

_SCRIPTS = re.compile(
    r"/share/.*/m\w+_(system_tables\w*|performance_tables|sys_schema)\.sql$|/english/errmsg\.sys$"
)


@dataclass(frozen=True)
class ImageBuild(Build):
    """A build that runs in containers. Its paths are those inside a container."""

    image: Image
    paths: tuple[str, ...] = field(repr=False)
    scripts: dict[str, str] = field(repr=False, compare=False)
    _found: dict[str, Path | None] = field(default_factory=dict, repr=False, compare=False)

    @property
    def container_image(self) -> Image:
        return self.image

    @property
    def caveat(self) -> str | None:
        if not self.image.emulated:
            return None
        return (
            f"{self.image.name} is built for {self.image.architecture} and runs emulated on "
            f"{self.image.engine_architecture}: its times mean little, and a crash may be the "
            "emulator's."
        )

    def program(self, *names: str) -> Path | None:
        return self.find(*(f"{folder}/{name}" for folder in PROGRAM_FOLDERS for name in names))

    def find(self, *patterns: str) -> Path | None:
        for pattern in patterns:
            if pattern not in self._found:
                glob = re.escape(posixpath.normpath(f"{self.base}/{pattern}"))
                regex = re.compile(glob.replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*"))
                self._found[pattern] = next(map(Path, filter(regex.fullmatch, self.paths)), None)
            if self._found[pattern]:
                return self._found[pattern]
        return None

    def read_text(self, path: Path) -> str:
        return self.scripts[str(path)]

    def ask(self, arguments: list[str]) -> str:
        def fill(folder: Path) -> None:
            output = run_once(self.image, [str(self.server), *arguments])
            if not re.search(r"\d\.\d+\.\d", output):
                raise PullplugError(f"{self.server} does not run in {self.image.name}: {output}")
            (folder / "said").write_text(output, encoding="utf-8")

        name = f"{cache_key(self.image.id)}-{self.fingerprint(' '.join(arguments))}"
        return (cache.ensure("images", name, fill) / "said").read_text("utf-8")

    def fingerprint(self, banner: str) -> str:
        return hashlib.sha256(f"{self.image.id}\n{banner}".encode()).hexdigest()[:12]


def image_build(name: str, runtime: str | None, refresh: bool) -> tuple[str, Build]:
    """Take an image from the Docker engine, or from its registry if there is no engine.

    Also returns the name by which another process gets the same one.
    """
    if runtime != "docker" and (no_engine := engine_problem()):
        try:
            return registry_build(name, refresh)
        except NoSource as error:
            raise NoSource(f"{no_engine} {error}") from error
    try:
        image = find_image(name)
    except Unavailable as error:
        raise NoSource(str(error)) from error
    return name, _unpacked(image) if runtime == "native" else _in_containers(image)


def _in_containers(image: Image) -> ImageBuild:
    def fill(folder: Path) -> None:
        paths, scripts = [], {}
        with file_system(image) as archive:
            for member in archive:
                paths.append(path := posixpath.normpath(f"/{member.name}"))
                if _SCRIPTS.search(path) and member.isfile():
                    content = archive.extractfile(member)
                    scripts[path] = content.read().decode(errors="replace") if content else ""
        (folder / "index.json").write_text(json.dumps([sorted(paths), scripts]))

    index = cache.ensure("images", f"{cache_key(image.id)}-files", fill) / "index.json"
    paths, scripts = json.loads(index.read_text())
    server = find_server(image.name, image.env, paths.__contains__)
    base = server.parent.parent
    return ImageBuild(base, server, image, tuple(paths), scripts, origin=_origin(image))


def _unpacked(image: Image) -> Build:
    if not image.suits_this_machine:
        raise PullplugError(
            f"{image.name} is built for Linux on {image.architecture}, so it cannot run natively "
            "here. Leave out --dbms-runtime native."
        )

    def extract(root: Path) -> Environment:
        with file_system(image) as archive:
            archive.extractall(root, filter=wanted_member)
        return image.env

    return unpacked_image(image.name, image.id, _origin(image), extract)


def _origin(image: Image) -> str:
    return f"the Docker engine's copy of {image.name}, which may lag behind its registry"
