"""Combines the user's settings with a scenario's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pullplug.engines.engine import Engine, last_values
from pullplug.engines.setup import Option, Setting, Setup, parse_setting
from pullplug.errors import Unavailable
from pullplug.settings.options import RunOptions

Settings = Mapping[str, object]
"""Values are written as text. None gives a bare flag."""

_SYNONYMS = {"on": "1", "true": "1", None: "1", "off": "0", "false": "0"}


def users_setup(engine: Engine, options: RunOptions, clustered: bool = False) -> Setup:
    setup = Setup(options=_applicable(engine, options.settings))
    if adapted := options.adapted(engine):
        of_cluster = adapted.cluster_options if clustered else ()
        setup = Setup(
            options=(*adapted.options, *of_cluster, *setup.options),
            baseline=False,
            write_concern=adapted.write_concern or setup.write_concern,
        )
    if options.write_concern:
        setup = replace(setup, write_concern=options.write_concern)
    return setup


def scenario_setup(
    engine: Engine,
    options: RunOptions,
    settings: Settings,
    write_concern: Mapping[str, Any] | None,
    may_override: bool,
    clustered: bool = False,
) -> Setup:
    """Put a scenario's settings over the user's. Skips it if it would change a protected one."""
    setup = users_setup(engine, options, clustered)
    parsed = (parse_setting(k if v is None else f"{k}={v}") for k, v in settings.items())
    own = _applicable(engine, tuple(parsed))
    users = last_values(engine, setup.options)
    conflicts = [
        f"{key}={value} where you set {users[key] or 'a flag'}"
        for key, value in last_values(engine, own).items()
        if key in users and engine.is_protected_setting(key) and _plain(users[key]) != _plain(value)
    ]
    if write_concern and options.write_concern not in (None, write_concern):
        conflicts.append(f"the write concern {dict(write_concern)}, which is not yours")
    if conflicts and not may_override:
        raise Unavailable("settings", f"This scenario needs {' and '.join(conflicts)}.")
    return replace(
        setup,
        options=(*setup.options, *own),
        write_concern=dict(write_concern or setup.write_concern),
    )


def _applicable(engine: Engine, settings: tuple[Setting, ...]) -> tuple[Option, ...]:
    chosen = tuple((s.name, s.value) for s in settings if s.applies_to(engine.identity.family))
    last_values(engine, chosen)  # Refuses the options that the harness must own.
    return chosen


def _plain(value: str | None) -> str:
    text = value and value.lower()
    return _SYNONYMS.get(text, text or "")
