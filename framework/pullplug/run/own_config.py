"""A run with the user's own config: whether there is room for it, and what each result shows."""

import re
import shutil
from collections.abc import Iterable

import psutil

from pullplug.engines.config.model import Adapted
from pullplug.engines.engine import Engine, last_values
from pullplug.engines.setup import Setup
from pullplug.engines.sql.clustering import SEMI_SYNC
from pullplug.errors import PullplugError, WouldNotStart
from pullplug.results.model import ConfigUse
from pullplug.settings.merge import users_setup
from pullplug.settings.options import RunOptions


def check_room(adapted: Adapted, options: RunOptions) -> None:
    """This may be the production host, so the servers take half of what is free at most."""
    needs = (
        ("memory", adapted.memory_bytes, psutil.virtual_memory().available, ""),
        # A datadir is copied before each recovery.
        ("disk", 2 * adapted.disk_bytes, shutil.disk_usage(options.work_dir).free, "--work-dir"),
    )
    for what, each, free, option in needs:
        if (need := each * options.workers) > free // 2:
            ways = [
                *(["leave out --full-size"] if options.full_size else []),
                *(["run fewer workers"] if options.workers > 1 else []),
                f"choose another {option}" if option else "use another machine",
            ]
            raise PullplugError(
                f"With this config, the test servers need about {need / 2**30:.1f} GB of {what}. "
                f"{free / 2**30:.1f} GB are free, of which pullplug takes half at most: "
                f"{', or '.join(ways)}."
            )


def with_place(error: WouldNotStart, adapted: Adapted) -> PullplugError:
    """Put the file and line before a server's refusal of an option."""
    said = error.said
    for name, place in reversed(adapted.places.items()):
        bare = re.sub(r"^(loose_|setParameter\.)", "", name)
        pattern = re.escape(bare).replace("_", "[-_]")
        if re.search(rf"(?<![\w.])(?<!\w-)({re.escape(name)}|{pattern})(?![\w-])", said):
            return PullplugError(
                f"{place}: {said} Correct that line, or name the server that the file is for "
                "with --dbms."
            )
    return error


def config_use(
    engine: Engine, options: RunOptions, setups: Iterable[Setup] = (), no_tap: str = ""
) -> ConfigUse | None:
    """`setups` are those with which the nodes really ran."""
    if (adapted := options.adapted(engine)) is None:
        return None

    def protected(values: dict[str, str | None]) -> dict[str, str | None]:
        return {key: value for key, value in values.items() if engine.is_protected_setting(key)}

    users = protected(last_values(engine, users_setup(engine, options, clustered=True).options))
    places = {engine.option_key(name): place for name, place in adapted.places.items()}
    for setting in options.settings:
        if setting.applies_to(engine.identity.family):
            places[engine.option_key(setting.name)] = "--dbms-set"
    ran = (protected(last_values(engine, setup.options)) for setup in setups)
    family = engine.identity.family
    return ConfigUse(
        files=[str(config.path) for config in options.configs if config.applies_to(family)],
        places={key: place for key, place in places.items() if key in users or key == SEMI_SYNC},
        overridden=[
            f"{k}={v}" for own in ran for k, v in own.items() if (k, v) not in users.items()
        ],
        caveats=adapted.caveats,
        redo_bytes=adapted.redo_bytes,
        standalone=adapted.standalone,
        no_tap=no_tap,
    )
