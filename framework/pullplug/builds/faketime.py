"""libfaketime, which changes the clock of the one process that preloads it."""

from pathlib import Path

from pullplug.builds.conda import tool
from pullplug.builds.source import NoSource
from pullplug.errors import Unavailable

CLOCK_FILE = "FAKETIME_TIMESTAMP_FILE"
_MONOTONIC_FIX = "FAKETIME_FORCE_MONOTONIC_FIX"
"""With this fix and a true monotonic clock, MySQL's timed waits all end at once, and it spins."""
_INSTALLED = ("lib*/faketime/libfaketimeMT.so.1", "lib/*/faketime/libfaketimeMT.so.1")


def fast_clock_env(speed: int) -> dict[str, str]:
    """The environment for a clock that runs `speed` times as fast."""
    try:
        folder = tool("libfaketime")
    except NoSource as error:
        raise Unavailable("fast_clock", f"Changing a clock needs libfaketime. {error}") from error
    library = str(folder / "lib" / "faketime" / "libfaketimeMT.so.1")
    return {"LD_PRELOAD": library, "FAKETIME": f"+0 x{speed}"}


def movable_clock_env(file: Path) -> dict[str, str]:
    """The environment for a time of day that `set_clock` changes, which is read once a second."""
    set_clock(file)
    return {
        "LD_PRELOAD": _installed_library(),
        CLOCK_FILE: str(file),
        "FAKETIME_CACHE_DURATION": "0",
        # Setting a real clock changes neither the monotonic one nor the times of files.
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        _MONOTONIC_FIX: "0",
        "NO_FAKE_STAT": "1",
    }


def set_clock(file: Path, offset: float = 0) -> None:
    """It takes no rate, since with one libfaketime breaks waits on the monotonic clock."""
    draft = file.with_suffix(".new")
    draft.write_text(f"{offset:+f}\n")
    draft.replace(file)


def fast_clock_problem() -> str | None:
    try:
        fast_clock_env(1)
    except Unavailable as error:
        return str(error)
    return None


def _installed_library() -> str:
    """The machine's own, since conda-forge has only 0.9.8, where that fix cannot be turned off."""
    prefixes = (Path("/usr/local"), Path("/usr"))
    for library in (path for p in prefixes for pattern in _INSTALLED for path in p.glob(pattern)):
        if _MONOTONIC_FIX.encode() in library.read_bytes():
            return str(library)
    raise Unavailable(
        "movable_clock", "A wrong clock needs libfaketime 0.9.10 or newer. Install it."
    )
