import contextlib

import pytest

from pullplug.builds.spec import parse_spec
from pullplug.checks.verdict import Control
from pullplug.engines.identify import find_target
from pullplug.lab.experiment import Experiment
from pullplug.lab.lab import Lab
from pullplug.lab.options import RunOptions
from runs import Suite


@pytest.fixture
def suite(tmp_path):
    """Runs pytest as a user would, in a folder of its own."""
    return Suite(tmp_path)


@pytest.fixture
def open_lab(tmp_path):
    """Opens a lab on a real server, without the plugin. Findings of `allow` kinds don't stop it."""
    with contextlib.ExitStack() as undo:

        def open_(spec, allow=(), **options):
            folder = tmp_path / f"result{len(list(tmp_path.glob('result*')))}"
            control = Control(tuple(allow)) if allow else None
            target = find_target(parse_spec(spec))
            experiment = Experiment(target, RunOptions(**options), folder, control)
            return Lab(undo.enter_context(contextlib.closing(experiment)))

        yield open_
