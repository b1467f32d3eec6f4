"""The options of repeated runs. Like the plugin itself, this loads in every pytest run."""

import argparse
from collections.abc import Callable

import pytest


def _whole(least: int, most: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
        return int(text)

    return convert


def add_nightly_arguments(group: pytest.OptionGroup) -> None:
    group.addoption(
        "--dbms-matrix",
        action="append",
        default=[],
        metavar="NAME",
        help="the servers of a matrix in pyproject.toml; repeatable",
    )
    group.addoption(
        "--repeat-each",
        type=_whole(1, 10_000),
        default=1,
        metavar="N",
        help="run each scenario N times, each with a seed of its own",
    )
    group.addoption(
        "--keep-runs",
        type=_whole(0, 1_000_000),
        metavar="N",
        help="how many runs the reports folder keeps; 0 keeps all (default: 30)",
    )
