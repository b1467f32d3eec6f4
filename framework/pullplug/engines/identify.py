"""From a spec to the engine that drives its server."""

import subprocess
from dataclasses import dataclass

from pullplug.builds.build import Build
from pullplug.builds.resolve import resolve
from pullplug.builds.spec import VERSIONED, Spec
from pullplug.engines.engine import Engine
from pullplug.engines.identity import MONGO_FAMILIES, Identity, read_banner
from pullplug.engines.mongo.engine import MongoEngine
from pullplug.engines.sql.engine import SqlEngine
from pullplug.errors import PullplugError
from pullplug.results.model import Dbms

_VERSION_SECONDS = 120


@dataclass(frozen=True)
class Target:
    """A server under test."""

    dbms: Dbms
    engine: Engine


def find_target(spec: Spec, refresh: bool = False) -> Target:
    build = resolve(spec, refresh)
    identity = identify(build)
    engine = engine_for(build, identity)
    exact = f"{spec.scheme}:{identity.release}" if spec.scheme in VERSIONED else str(spec)
    fingerprint = build.fingerprint(identity.banner)
    return Target(Dbms(spec.label, identity.family, identity.release, fingerprint, exact), engine)


def engine_for(build: Build, identity: Identity) -> Engine:
    if identity.family in MONGO_FAMILIES:
        return MongoEngine(build, identity)
    return SqlEngine(build, identity)


def identify(build: Build) -> Identity:
    # Without --no-defaults, mysqld reads the machine's own option files even for --version.
    attempts = [["--no-defaults", "--version"], ["--version"]]
    if "mongod" in build.server.name:
        attempts.reverse()
    said = []
    for arguments in attempts:
        try:
            done = subprocess.run(
                [build.server, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_VERSION_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise PullplugError(f"Cannot run {build.server}: {error}.") from error
        if identity := read_banner(done.stdout):
            return identity
        said.append((done.stderr + done.stdout).strip()[:300] or f"exit status {done.returncode}")
    raise PullplugError(
        f"{build.server} does not answer --version as a MySQL, MariaDB or MongoDB server does: "
        f"{said[0]}. Check that it runs on this machine."
    )
