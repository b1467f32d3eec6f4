"""What the user asked of a whole run."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from pullplug.bugs.policy import CONFIG, STANDALONE
from pullplug.crashmodel.models import FsModel
from pullplug.engines.config.load import adapt
from pullplug.engines.config.model import Adapted, UserConfig
from pullplug.engines.data.source import DataSource
from pullplug.engines.engine import Engine
from pullplug.engines.families import SERVER_VARIABLES
from pullplug.engines.identify import Target
from pullplug.engines.safe_options import secret_variables
from pullplug.engines.setup import Setting
from pullplug.errors import PullplugError
from pullplug.history.events import Header, Limits
from pullplug.results.model import ConfigChange, Control, Known
from pullplug.runtimes.sandbox import Runtime
from pullplug.waiting import Deadlines

_CONCERN_FIELDS: dict[str, tuple[type, ...]] = {"w": (int, str), "j": (bool,), "wtimeout": (int,)}


@dataclass(frozen=True)
class RunOptions:
    settings: tuple[Setting, ...] = ()
    limits: Limits = field(default_factory=Limits)
    write_concern: dict[str, Any] | None = None
    rs_conf: dict[str, Any] | None = None
    required: frozenset[str] = frozenset()
    work_dir: Path = field(default_factory=lambda: Path(tempfile.gettempdir()))
    seed: int = 0
    deadlines: Deadlines = field(default_factory=Deadlines)
    keep_bytes: int = 512 << 20
    """The largest datadir or core that a failure keeps."""
    configs: tuple[UserConfig, ...] = ()
    data: tuple[DataSource, ...] = ()
    """What servers start from. Each comes from `parse_data`."""
    show_rows: bool = False
    """Let results quote the rows of that data, and keep datadirs that hold them."""
    writable: tuple[Path, ...] = ()
    """Folders outside pullplug's own that servers may write to."""
    reach: tuple[str, ...] = ()
    """What the user's programs may connect to, besides pullplug's addresses."""
    backlog_bytes: int | None = None
    """How much log the user's data is timed with. None is as much as the server allows."""
    known: tuple[Known, ...] = ()
    """The user's own known findings."""
    accept_known: tuple[str, ...] = ()
    brought: tuple[str, ...] = ()
    """What the user brought, besides their config and settings."""
    topology: str = ""
    """The name of the kind of cluster that a sweep records; empty for one server."""
    full_size: bool = False
    """Leave the sizes in the user's configs as they are."""
    workers: int = 1
    fs_model: FsModel | None = None
    """None leaves the choice to the scenario's file."""
    real_fs: str = ""
    """Put datadirs on this file system, and let the kernel make each power cut."""
    successor: Callable[[Target], Target | None] = field(default=lambda target: None, repr=False)
    """The next newer server of a family, among those that were chosen."""
    _adapted: dict[Engine, Adapted] = field(default_factory=dict, repr=False, compare=False)

    def header(self, engine: Engine, control: Control | None = None) -> Header:
        """The first line of a history, with all that its verdict depends on."""
        given = [
            engine.option_key(s.name) for s in self.settings if s.applies_to(engine.identity.family)
        ]
        if adapted := self.adapted(engine):
            given += [CONFIG, STANDALONE] if adapted.standalone else [CONFIG]
        accepted, brought = list(self.accept_known), [*self.brought, *given]
        return Header(limits=self.limits, control=control, accept_known=accepted, brought=brought)

    def new_runtime(self, target: Target) -> Runtime:
        # Imported here so that containers need nothing of Linux, and native runs nothing of Docker.
        if image := target.engine.build.container_image:
            from pullplug.runtimes.docker.runtime import DockerRuntime

            return DockerRuntime(image, self.work_dir)
        from pullplug.runtimes.native import NativeRuntime

        # A core file holds its server's environment.
        hidden = (*SERVER_VARIABLES, *secret_variables(os.environ))
        return NativeRuntime(self.work_dir, self.deadlines, self.keep_bytes, hidden)

    def adapted(self, engine: Engine) -> Adapted | None:
        """The user's configs, made safe for this server; None if it has none."""
        configs = [config for config in self.configs if config.applies_to(engine.identity.family)]
        if configs and engine not in self._adapted:
            self._adapted[engine] = adapt(configs, engine, self.full_size)
        return self._adapted.get(engine)

    def data_for(self, engine: Engine) -> DataSource | None:
        """The user's data for this server. One that names its family comes first."""
        fitting = [each for each in self.data if each.applies_to(engine.identity.family)]
        fitting = [each for each in fitting if each.family] or fitting
        if len(set(fitting)) > 1:
            raise PullplugError(
                f"Both {fitting[0]} and {fitting[1]} are for {engine.identity}, which starts from "
                "one. Give each its family, as in --dbms-data mysql:PATH."
            )
        return fitting[0] if fitting else None

    def config_changes(self, engine: Engine) -> list[ConfigChange]:
        """What was done to the user's config file for this server; empty if it has none."""
        adapted = self.adapted(engine)
        return adapted.changes if adapted else []


def writable_folder(given: str | Path, here: Path) -> Path:
    if not (folder := (here / Path(given).expanduser()).resolve()).is_dir():
        raise PullplugError(f"Servers cannot be let write to {given}, which is not a folder.")
    return folder


def parse_write_concern(text: str) -> dict[str, Any]:
    """Take JSON, the shell's {w: 1, j: false}, or w=1,j=false."""
    spaced = text.strip().strip("{}").replace("=", ":").replace(":", ": ").replace("&", ",")
    try:
        document = yaml.safe_load(f"{{{spaced}}}")
    except (yaml.YAMLError, RecursionError):
        document = None
    if not document or any(type(v) not in _CONCERN_FIELDS.get(k, ()) for k, v in document.items()):
        raise PullplugError(
            f"{text!r} is not a write concern. It has w, j and wtimeout, as in "
            """'{"w": "majority", "j": true}'."""
        )
    if isinstance(document.get("w"), int) and document["w"] < 1:
        raise PullplugError("With w: 0 nothing is acknowledged, so no promise can be checked.")
    return dict(document)
