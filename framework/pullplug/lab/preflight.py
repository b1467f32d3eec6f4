"""Finds out before any scenario runs whether a server starts with the user's settings."""

import contextlib

from pullplug.engines.identify import Target
from pullplug.errors import PullplugError
from pullplug.lab.experiment import Experiment
from pullplug.lab.lab import Lab
from pullplug.lab.options import RunOptions
from pullplug.lab.own_config import check_room, with_place
from pullplug.lab.setups import users_setup
from pullplug.runtimes.scratch import empty_folder
from pullplug.topologies.template import template


def preflight(target: Target, options: RunOptions) -> None:
    """Make the template, and raise PullplugError if the server refuses an option."""
    adapted = options.adapted(target.engine)
    if adapted is None:
        return _try_out(target, options, standalone=False)
    check_room(adapted, options)
    try:
        _try_out(target, options, adapted.standalone)
    except PullplugError as error:
        raise with_place(error, adapted) from error


def _try_out(target: Target, options: RunOptions, standalone: bool) -> None:
    setup = users_setup(target.engine, options)
    template(target, setup, options.new_runtime, options.patience)
    if setup.options or not setup.baseline:
        with (
            empty_folder() as folder,
            contextlib.closing(Experiment(target, options, folder)) as experiment,
        ):
            Lab(experiment).server(standalone=standalone)
