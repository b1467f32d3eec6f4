"""A NAME.crash.toml file: a scenario as data."""

import inspect
import re
import tomllib
from pathlib import Path
from typing import Any, get_args

import msgspec
import tomli_w
from msgspec import Struct

from pullplug.cases.plans import steps
from pullplug.cases.plans.steps import Step, Table
from pullplug.clusters.galera import Galera
from pullplug.clusters.group import Topology
from pullplug.clusters.group_replication import GroupReplication
from pullplug.clusters.replica_set import ReplicaSet
from pullplug.clusters.replication import Replication
from pullplug.clusters.sharded import Sharded
from pullplug.crashmodel.models import FsModel
from pullplug.engines.config.text import parse_toml, read_lines
from pullplug.engines.identity import FAMILY_NAMES
from pullplug.errors import PullplugError
from pullplug.results.model import Kind
from pullplug.text import check_choice
from pullplug.workloads.list_append import ListAppend
from pullplug.workloads.workload import Bank, Increments, Ledger, Workload

FORMAT = 1
SUFFIX = ".crash.toml"
_MAX_MEGABYTES = 128
TOPOLOGIES: dict[str, Any] = {
    "galera": Galera,
    "group_replication": GroupReplication,
    "replication": Replication,
    "replica_set": ReplicaSet,
    "sharded": Sharded,
}
WORKLOADS: dict[str, Any] = {
    "ledger": Ledger,
    "bank": Bank,
    "increments": Increments,
    "list_append": ListAppend,
}


class ServerOptions(Table):
    standalone: bool = False
    redo_mb: steps.Count | None = None
    memory_mb: steps.Count | None = None
    volume_mb: steps.Count | None = None
    clock_speed: steps.Count = 1
    encrypted: bool = False


class ClusterOptions(Table):
    kind: str
    nodes: steps.Count | None = None
    replicas: steps.Count | None = None
    shards: steps.Count | None = None
    gtids: bool | None = None
    semi_sync: bool | None = None
    multi_primary: bool | None = None
    provider_options: dict[str, str | int] | None = None
    sst_method: str | None = None
    delay: steps.Count | None = None
    members: list[dict[str, bool | int | float]] | None = None


class WorkloadOptions(Table):
    kind: str
    node: str = ""
    clients: steps.Count | None = None
    engine: str | None = None
    table_options: str | None = None
    pause_seconds: steps.Seconds | None = None
    payload_bytes: steps.Count | None = None
    rows: steps.Count | None = None
    accounts: steps.Count | None = None
    shared: bool | None = None
    isolation: str | None = None
    read_concern: str | None = None
    model: str | None = None
    lists: steps.Count | None = None
    appends_per_list: steps.Count | None = None
    max_steps: steps.Count | None = None
    rollback_share: float | None = None
    readers: int | None = None

    def workload(self) -> Workload:
        workload: Workload = WORKLOADS[self.kind](**given(self))
        return workload


class PlanLimits(Table):
    max_loss: steps.Seconds | None = None
    max_recovery: steps.Seconds | None = None


class Plan(Table, kw_only=True):
    format: int
    about: str = ""
    dbms: list[str] = msgspec.field(default_factory=lambda: ["sql", "mongo"])
    expect: list[str] = msgspec.field(default_factory=list)
    allow: list[str] = msgspec.field(default_factory=list)
    settings: dict[str, Any] = msgspec.field(default_factory=dict)
    node_settings: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    write_concern: dict[str, str | int | bool] | None = None
    fs_model: FsModel | None = None
    server: ServerOptions = msgspec.field(default_factory=ServerOptions)
    cluster: ClusterOptions | None = None
    limits: PlanLimits = msgspec.field(default_factory=PlanLimits)
    workloads: list[WorkloadOptions] = msgspec.field(default_factory=list)
    steps: list[Step]


_STEPS: dict[str, type[Struct]] = {str(kind.__struct_config__.tag): kind for kind in get_args(Step)}
_TABLES: dict[str, type[Struct]] = {
    "": Plan,
    "server": ServerOptions,
    "cluster": ClusterOptions,
    "limits": PlanLimits,
    "workloads": WorkloadOptions,
    "at": steps.Point,
    "kill_at": steps.Point,
}


def read_plan(path: Path) -> Plan:
    try:
        document = parse_toml("\n".join(read_lines(path, _MAX_MEGABYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PullplugError(f"{path} is not TOML: {error}.") from None
    try:
        return _convert({"format": FORMAT, **document})
    except PullplugError as error:
        raise PullplugError(f"{path}: {error}") from None


def plan_text(plan: Plan) -> str:
    return tomli_w.dumps(msgspec.to_builtins(plan), multiline_strings=True)


def given(options: Struct) -> dict[str, Any]:
    """The arguments that a table of the file sets."""
    fields = msgspec.structs.asdict(options)
    return {k: v for k, v in fields.items() if k not in ("kind", "node") and v not in (None, "")}


def cluster_options(topology: Topology) -> ClusterOptions:
    """The table that gives this cluster."""
    kind = next(name for name, each in TOPOLOGIES.items() if type(topology) is each)
    usual, keys = TOPOLOGIES[kind](), ClusterOptions.__struct_fields__
    values: dict[str, Any] = {key: getattr(topology, key, None) for key in keys}
    return ClusterOptions(kind, **{k: v for k, v in values.items() if v != getattr(usual, k, None)})


def _convert(document: dict[str, Any]) -> Plan:
    if isinstance(document["format"], int) and document["format"] > FORMAT:
        raise PullplugError(f"Format {document['format']} is newer than this pullplug. Upgrade it.")
    _check_names(document, "", "")
    try:
        plan = msgspec.convert(document, Plan)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        # People count steps from 1.
        place = re.sub(r"\[(\d+)\]", lambda n: f"[{int(n[1]) + 1}]", place.rstrip("`"))
        raise PullplugError(f"{f'{place}: ' if place else ''}{problem}.") from None
    for name in plan.dbms or [""]:
        _choose("dbms", "family", name, FAMILY_NAMES)
    for key, kinds in (("expect", plan.expect), ("allow", plan.allow)):
        for kind in kinds:
            _choose(key, "kind of finding", kind, tuple(map(str, Kind)))
    if plan.cluster:
        _check_kind("cluster", plan.cluster, TOPOLOGIES)
        if plan.server != ServerOptions():
            raise PullplugError("A plan has a [server] or a [cluster], and not both.")
    elif plan.node_settings:
        raise PullplugError("[node_settings] needs a [cluster]. One server takes [settings].")
    for number, workload in enumerate(plan.workloads, 1):
        _check_kind(f"workloads[{number}]", workload, WORKLOADS)
        try:
            workload.workload()
        except PullplugError as error:
            raise PullplugError(f"workloads[{number}]: {error}") from None
    steps.check_steps(plan.steps, clustered=bool(plan.cluster), loaded=bool(plan.workloads))
    return plan


def _check_kind(
    place: str, options: ClusterOptions | WorkloadOptions, classes: dict[str, Any]
) -> None:
    _choose(f"{place}.kind", "kind", options.kind, tuple(classes))
    taken = inspect.signature(classes[options.kind]).parameters
    keys = tuple(key for key in options.__struct_fields__ if key in taken)
    for key in given(options):
        _choose(place, f"key of {options.kind}", key, keys)


def _check_names(value: object, table: str, place: str) -> None:
    """msgspec would name a wrong key too, but not the right one."""
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            _check_names(item, table, f"{place}[{number}]")
    if not isinstance(value, dict):
        return
    shape = _TABLES.get(table)
    if table == "steps":
        _choose(f"{place}.do", "step", str(value.get("do", "")), tuple(_STEPS))
        shape = _STEPS[value["do"]]
    if shape is None:
        return
    known = (*shape.__struct_fields__, *(["do"] if table == "steps" else []))
    for key, inner in value.items():
        check_choice("key", key, known, place)
        _check_names(inner, key, f"{place}.{key}".lstrip("."))


def _choose(place: str, what: str, chosen: str, choices: tuple[str, ...]) -> None:
    try:
        check_choice(what, chosen, choices)
    except PullplugError as error:
        raise PullplugError(f"{place}: {error}") from None
