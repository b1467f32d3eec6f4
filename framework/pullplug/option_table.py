"""The options of a run, for pytest and for the commands. Each pytest run loads this file."""

import argparse
import math
from collections.abc import Callable
from typing import NamedTuple


class Option(NamedTuple):
    flag: str
    metavar: str
    """Empty for a switch."""
    help: str
    convert: Callable[[str], object] = str
    default: float | None = None
    choices: tuple[str, ...] | None = None

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")

    @property
    def is_repeatable(self) -> bool:
        return self.help.endswith("; repeatable")


def _amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up, such as 2.5")
    return value


def _scale(text: str) -> float:
    if not 0 < _amount(text) <= 10_000:
        raise argparse.ArgumentTypeError("a scale is more than 0, and 10000 at most")
    return float(text)


def _megabytes(text: str) -> float:
    if _amount(text) < 1:
        raise argparse.ArgumentTypeError("a backlog is 1 MB or more")
    return float(text)


def _choice(flag: str, choices: tuple[str, ...], text: str) -> Option:
    return Option(flag, "|".join(choices), text, choices=choices)


POWER_CUT = (
    _choice(
        "--fs-model",
        ("ext4", "xfs", "posix", "data-only"),
        "which unsynced creates, renames and unlinks a power cut undoes (default: ext4)",
    ),
    _choice(
        "--real-fs",
        ("ext4", "xfs"),
        "as root: put datadirs on a loop device, and let the kernel make each power cut",
    ),
)
ACCEPT_KNOWN = Option(
    "--accept-known", "ID|all|none", "which listed server bugs leave a result green; repeatable"
)
REACH = Option(
    "--reach", "HOST:PORT|SOCKET|any", "what else your programs may connect to; repeatable"
)
TO_REPEAT_A_CASE = (
    Option("--dbms-set", "[FAMILY:]NAME=VALUE", "a server setting; repeatable"),
    Option("--dbms-config", "[FAMILY:]FILE", "your own my.cnf or mongod.conf; repeatable"),
    Option(
        "--dbms-data",
        "[FAMILY:]PATH",
        "start from a copy of your own datadir, backup or dump, which must survive; repeatable",
    ),
    Option("--write-concern", "DOC", "what the application uses on MongoDB"),
    *POWER_CUT,
    ACCEPT_KNOWN,
    Option("--writable", "DIR", "a folder that servers may also write to; repeatable"),
    Option("--full-size", "", "do not scale down the memory and file sizes of a --dbms-config"),
)
"""A sweep hands these on to the pytest command of each failure."""
OF_SWEEPS = (
    *TO_REPEAT_A_CASE,
    Option("--rs-conf", "FILE", "the output of rs.conf(), for its members and failovers"),
    REACH,
    Option("--show-rows", "", "let results quote the rows of a --dbms-data, and keep its datadirs"),
    Option("--reports-dir", "DIR", "where reports go (default: reports/)"),
    Option("--work-dir", "DIR", "where datadirs go (default: the temp folder; for sweeps, memory)"),
    Option("--timeout-scale", "X", "stretch every deadline", _scale, 1.0),
    Option("--keep-mb", "MB", "the largest datadir, record or core that is kept", _amount, 512),
)
OF_PYTEST = (
    Option(
        "--dbms",
        "[LABEL=]SPEC",
        "a server to test, such as mysql:8.4, mariadb:10.11, mongodb:8.0 (the default three), "
        "percona:8.4, pxc:8.4, psmdb:8.0, docker:IMAGE, tarball:FILE_OR_URL or path:DIR; "
        "repeatable",
    ),
    _choice(
        "--dbms-runtime",
        ("native", "docker"),
        "where servers run (default: images in containers, the rest natively)",
    ),
    Option("--upgrade-to", "SPEC", "a server to upgrade to, and not to test by itself; repeatable"),
    *OF_SWEEPS,
    Option(
        "--backlog-mb", "MB", "the log for timing a recovery (default: all that fits)", _megabytes
    ),
    Option("--require", "CAPABILITY", "make a skip for lack of it an error; repeatable"),
    Option("--max-recovery", "SECONDS", "the longest time from exec to the first commit", _amount),
    Option("--max-loss", "SECONDS", "how far back from its fault a loss may reach", _amount),
    Option("--fault-seed", "N", "repeat an earlier run's plan", int),
    Option("--smoke", "", "run one case of each scenario file"),
)


def add_options(add: Callable[..., object]) -> None:
    """`add` takes what argparse's `add_argument` does."""
    for option in OF_PYTEST:
        values = {"metavar": option.metavar, "type": option.convert, "choices": option.choices}
        if not option.metavar:
            add(option.flag, action="store_true", help=option.help)
        elif option.is_repeatable:
            add(option.flag, action="append", default=[], help=option.help, **values)
        else:
            add(option.flag, default=option.default, help=option.help, **values)


def as_arguments(given: argparse.Namespace, options: tuple[Option, ...]) -> list[str]:
    """The words that give these options the same values."""
    words = []
    for option in options:
        value = getattr(given, option.name)
        values = [] if not value else value if option.is_repeatable else [value]
        words += [option.flag if each is True else f"{option.flag}={each}" for each in values]
    return words
