"""From a spec to a build on this machine."""

import contextlib
import sys
import time
from pathlib import Path

from pullplug.builds import cache
from pullplug.builds.build import Build, open_build
from pullplug.builds.source import NoSource, Source, Withdrawn
from pullplug.builds.spec import Spec, newest

_SHELF = "builds"
# How long "the newest release" is believed before the source is asked again.
_FRESH_SECONDS = 12 * 3600


def source_for(scheme: str) -> Source:
    # Imported here since rattler and requests are slow to load, and a warm run needs neither.
    if scheme == "mariadb":
        from pullplug.builds.debian import DebianSource

        return DebianSource()
    from pullplug.builds.conda import CondaSource

    return CondaSource(scheme)


def cached_builds() -> dict[str, Path]:
    """Base directories in the cache, by exact spec."""
    return {folder.name.replace("-", ":", 1): folder for folder in cache.entries(_SHELF)}


def resolve(spec: Spec, refresh: bool = False) -> Build:
    """The build that `spec` names, fetched if need be. `refresh` always asks the source."""
    if spec.scheme == "path":
        return open_build(Path(spec.value))
    held = {
        name.partition(":")[2]: folder
        for name, folder in cached_builds().items()
        if name.startswith(f"{spec.scheme}:")
    }
    best = newest(spec.value, held)
    asked = cache.cache_root() / _SHELF / f"{spec.scheme}-{spec.value}.asked"
    fresh = asked.exists() and time.time() - asked.stat().st_mtime < _FRESH_SECONDS
    if best and (best == spec.value or (fresh and not refresh)):
        return open_build(held[best])
    try:
        folder = _fetch(spec, list(held))
    except NoSource as error:
        if not best:
            raise NoSource(f"{spec}: {error}") from error
        print(f"{spec}: its source is out of reach; using {best} from the cache", file=sys.stderr)
        folder = held[best]
    with contextlib.suppress(OSError):  # A read-only cache is fine.
        asked.touch()
    return open_build(folder)


def _fetch(spec: Spec, held: list[str]) -> Path:
    source = source_for(spec.scheme)
    try:
        return _install_newest(source, spec, held)
    except Withdrawn as error:
        print(f"{spec}: {error} Looking for an earlier release.", file=sys.stderr)
        return _install_newest(source, spec, held)


def _install_newest(source: Source, spec: Spec, held: list[str]) -> Path:
    version = newest(spec.value, [*source.versions(spec.value), *held])
    if version is None:
        if not (offered := source.versions()):
            raise NoSource(f"{source.name} has no release of it. Use --dbms path:DIR.")
        raise NoSource(
            f"{source.name} has no such version. It has {', '.join(offered)}. "
            "For any other, use --dbms path:DIR."
        )
    return cache.ensure(
        _SHELF, f"{spec.scheme}-{version}", lambda folder: source.install(version, folder)
    )
