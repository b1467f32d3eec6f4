"""A plugin for `pullplug replay`: keeps one case of a file, on whichever servers were named."""

import pytest

from pullplug.plugin.selection import server_label
from pullplug.reports.naming import name_in


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--only-case", metavar="NAME", help="the case, as reports name it")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    wanted = config.option.only_case
    kept = [i for i in items if (label := server_label(i)) and name_in(i.nodeid, label) == wanted]
    if items and not kept:
        raise pytest.UsageError(f"{items[0].path.name} has no case {wanted}.")
    items[:] = kept
