"""Tables with generated schemas, DML and DDL hold the same rows after a crash as before it."""

import pytest

from pullplug import Lab, explore


@pytest.mark.parametrize("seed", range(3))
def test_generated_plan(lab: Lab, seed: int) -> None:
    explore(lab, seed)
