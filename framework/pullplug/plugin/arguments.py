"""The plugin's command-line options."""

import argparse
import math

import pytest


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


def add_arguments(group: pytest.OptionGroup) -> None:
    def repeatable(name: str, metavar: str, text: str) -> None:
        group.addoption(name, action="append", default=[], metavar=metavar, help=text)

    repeatable(
        "--dbms",
        "[LABEL=]SPEC",
        "a server to test, such as mysql:8.4, mariadb:10.11, mongodb:8.0 (the default three), "
        "percona:8.4, pxc:8.4, psmdb:8.0, docker:IMAGE, tarball:FILE_OR_URL or path:DIR; "
        "repeatable",
    )
    group.addoption(
        "--dbms-runtime",
        choices=("native", "docker"),
        help="where servers run (default: images in containers, the rest natively)",
    )
    repeatable(
        "--upgrade-to", "SPEC", "a server to upgrade to, and not to test by itself; repeatable"
    )
    repeatable("--dbms-config", "[FAMILY:]FILE", "your own my.cnf or mongod.conf; repeatable")
    group.addoption(
        "--full-size",
        action="store_true",
        help="do not scale down the memory and file sizes of a --dbms-config",
    )
    repeatable(
        "--dbms-data",
        "[FAMILY:]PATH",
        "start from a copy of your own datadir, backup or dump, which must survive; repeatable",
    )
    group.addoption(
        "--show-rows",
        action="store_true",
        help="let results quote the rows of a --dbms-data, and keep datadirs that hold them",
    )
    group.addoption(
        "--backlog-mb",
        type=_megabytes,
        metavar="MB",
        help="the log with which the recovery of your data is timed (default: all that fits)",
    )
    repeatable("--dbms-set", "[FAMILY:]NAME=VALUE", "a server setting; repeatable")
    repeatable("--writable", "DIR", "a folder that servers may also write to; repeatable")
    repeatable(
        "--reach",
        "HOST:PORT|SOCKET|any",
        "what your programs may connect to, besides their database; repeatable",
    )
    repeatable(
        "--accept-known", "ID|all|none", "which listed server bugs leave a result green; repeatable"
    )
    repeatable("--require", "CAPABILITY", "make a skip for lack of it an error; repeatable")
    group.addoption(
        "--max-recovery",
        type=_amount,
        metavar="SECONDS",
        help="the limit on the time from exec to the first commit",
    )
    group.addoption(
        "--max-loss",
        type=_amount,
        metavar="SECONDS",
        help="the limit on the time from the oldest lost write to the fault; 0 allows no loss",
    )
    group.addoption(
        "--fs-model",
        choices=("ext4", "xfs", "posix", "data-only"),
        help="which unsynced creates, renames and unlinks a power cut undoes (default: ext4)",
    )
    group.addoption(
        "--real-fs",
        choices=("ext4", "xfs"),
        help="as root: put datadirs on a loop device, and let the kernel make each power cut",
    )
    group.addoption("--write-concern", metavar="DOC", help="what the application uses on MongoDB")
    group.addoption("--rs-conf", metavar="FILE", help="the output of rs.conf(), for its failovers")
    group.addoption("--reports-dir", metavar="DIR", help="where reports go (default: reports/)")
    group.addoption(
        "--work-dir", metavar="DIR", help="where datadirs go (default: the temp folder)"
    )
    group.addoption("--fault-seed", type=int, metavar="N", help="repeat an earlier run's plan")
    group.addoption(
        "--timeout-scale", type=_scale, default=1.0, metavar="X", help="stretch every deadline"
    )
    group.addoption(
        "--keep-mb",
        type=_amount,
        default=512,
        metavar="MB",
        help="the largest datadir or core that a failure keeps (default: 512)",
    )
    group.addoption("--smoke", action="store_true", help="run one case of each scenario file")
