"""A MongoDB replica set."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from pullplug.clusters.group import Group, Succession, Topology, View, mongo, repeated
from pullplug.engines.config.rs_conf import read_members
from pullplug.engines.engine import Admin, Engine
from pullplug.errors import PullplugError, Unavailable
from pullplug.nodes.node import Node
from pullplug.settings.options import RunOptions
from pullplug.text import check_choice, counted

_SHORT_TIMEOUTS = {"settings": {"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 400}}
_DELAY = "secondaryDelaySecs"
_FIELDS = ("priority", "votes", "arbiterOnly", "hidden", _DELAY)
_USUAL_SIZE = 3
# Each check waits until every member has every write.
_MOST_DELAY = 5


@dataclass(frozen=True)
class ReplicaSet(Topology):
    nodes: int | None = None
    """Three, or as many as `members` or --rs-conf has."""
    members: Sequence[Mapping[str, Any]] = ()
    """For each, any of priority, votes, arbiterOnly, hidden and secondaryDelaySecs."""
    users_conf: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """That of --rs-conf. This is for the package's own use."""

    capability = "replica_set"
    succession = Succession.PRIMARY_ROLLS_BACK

    @cached_property
    def _members(self) -> list[dict[str, Any]]:
        """In the order of the nodes."""
        for name in (name for member in self.members for name in member):
            check_choice("field of a member", name, _FIELDS)
        count = _USUAL_SIZE if self.nodes is None else self.nodes
        return read_members([*map(dict, self.members)] or [{}] * count, "members")

    def as_the_user_has_it(self, options: RunOptions, engine: Engine, is_control: bool) -> Self:
        conf = options.rs_conf or {}
        theirs = conf.get("members", [])
        if len(theirs) < 2 or (is_control and self.members):
            return replace(self, users_conf=conf)
        if self.members or self.nodes not in (None, len(theirs)):
            raise Unavailable("settings", "This scenario needs other members than --rs-conf has.")
        return replace(self, members=theirs, users_conf=conf)

    def describe(self) -> str:
        kinds = {"arbiterOnly": "arbiter", "hidden": "hidden member", _DELAY: "delayed member"}
        counts = {noun: sum(bool(m.get(k)) for m in self._members) for k, noun in kinds.items()}
        special = "".join(f", with {counted(n, noun)}" for noun, n in counts.items() if n)
        return f"a replica set of {len(self._members)}{special}"

    def engines(self, engine: Engine) -> list[Engine]:
        if self.members and self.nodes not in (None, len(self.members)):
            raise PullplugError(f"There are {len(self.members)} members for {self.nodes} nodes.")
        return repeated(engine, len(self._members), 2)

    def nodes_with_data(self, count: int) -> Sequence[int]:
        return [0]

    def form(self, group: Group) -> None:
        first = group.nodes[0]
        for node in group.nodes:
            node.reconfigure(replica_set="pullplug")
        group.start(group.nodes)
        if len(self.users_conf.get("members", ())) == 1:
            first.recorder.note("--rs-conf has one member, so only its settings were used.")
        ours = _SHORT_TIMEOUTS if first.setup.baseline else {}
        members = [_with_short_delay(member, first) for member in self._members]
        initiate(group.nodes, {**(self.users_conf or ours), "members": members})

    def view(self, node: Node, admin: Admin) -> View:
        members = mongo(admin).command("replSetGetStatus")["members"]
        state = next(member["stateStr"] for member in members if member.get("self"))
        healthy = sum(each["stateStr"] in ("PRIMARY", "SECONDARY", "ARBITER") for each in members)
        writable = state == "PRIMARY" and is_primary(admin)
        return View(
            f"{state}, sees {healthy} up",
            writable=writable,
            ready=writable or state in ("SECONDARY", "ARBITER"),
            sees=healthy,
            catching_up=state in ("STARTUP2", "RECOVERING", "ROLLBACK"),
        )

    @contextlib.contextmanager
    def holding_back(self, node: Node) -> Iterator[None]:
        with node.admin() as admin:
            if is_primary(admin):
                raise PullplugError(f"{node.name} is the primary, and only a secondary can lag.")
            mongo(admin).command({"fsync": 1, "lock": True})
        boot = node.boot
        yield
        if node.boot is boot and node.running:
            with node.admin() as admin:
                mongo(admin).command("fsyncUnlock")

    def has_caught_up(self, node: Node, admin: Admin, writer: Admin) -> bool:
        theirs, ours = (
            mongo(each).command("replSetGetStatus")["optimes"] for each in (writer, admin)
        )
        applied = theirs["appliedOpTime"]["ts"]
        return bool(min(ours["appliedOpTime"]["ts"], ours["durableOpTime"]["ts"]) >= applied)

    def switch_over(self, group: Group, primary: Node) -> None:
        with primary.admin() as admin:
            mongo(admin).command({"replSetStepDown": 60, "secondaryCatchUpPeriodSecs": 50})

    def failure_seconds(self, node: Node, admin: Admin) -> float:
        config = mongo(admin).command("replSetGetConfig")["config"]
        return float(config["settings"]["electionTimeoutMillis"]) / 1000

    def readers(self, group: Group) -> list[Node]:
        return [node for node in group.nodes if not self._field(group, node, "arbiterOnly")]

    def has_quorum(self, group: Group, side: Collection[Node]) -> bool:
        can_lead = any(self._field(group, node, "priority") for node in side)
        return self._is_majority(group, side) and can_lead

    def may_acknowledge(self, group: Group, side: Collection[Node]) -> bool:
        copies = _copies(group)
        return self._is_majority(group, side) if copies is None else len(side) >= copies

    def lossy(self, group: Group) -> list[str]:
        copies = _copies(group)
        fewest_votes_first = sorted(group.nodes, key=lambda n: self._field(group, n, "votes"))
        safe = copies is None or self._is_majority(group, fewest_votes_first[:copies])
        return [] if safe else [f"w:{copies}"]

    def drained(self, group: Group, nodes: Sequence[Node]) -> bool:
        """No index is being built, and no node of higher priority is about to take over."""
        for node in nodes:
            with node.admin() as admin:
                if admin.is_finishing_ddl():
                    return False
        priorities = {node: self._field(group, node, "priority") for node in nodes}
        favoured = [node for node in nodes if priorities[node] == max(priorities.values())]
        for node in favoured if len(favoured) < len(nodes) else ():
            with node.admin() as admin:
                if is_primary(admin):
                    return True
        return len(favoured) == len(nodes)

    def _field(self, group: Group, node: Node, name: str) -> float:
        return float(self._members[group.nodes.index(node)][name])

    def _is_majority(self, group: Group, side: Collection[Node]) -> bool:
        votes = {node: self._field(group, node, "votes") for node in group.nodes}
        return 2 * sum(votes[node] for node in side) > sum(votes.values())


def initiate(nodes: Sequence[Node], fields: Mapping[str, Any]) -> None:
    given = fields.get("members") or [{}] * len(nodes)
    members = [{**given[at], "_id": at, "host": host(node)} for at, node in enumerate(nodes)]
    config = {**fields, "_id": nodes[0].setup.replica_set, "members": members}
    with nodes[0].admin() as admin:
        mongo(admin).command({"replSetInitiate": config})


def host(node: Node) -> str:
    return f"{node.sandbox.layout.peer}:{node.sandbox.layout.port}"


def _with_short_delay(member: dict[str, Any], first: Node) -> dict[str, Any]:
    if not (delay := member.get(_DELAY)):
        return member
    if delay > _MOST_DELAY:
        first.recorder.note(f"A member's delay of {delay:g} s was cut to {_MOST_DELAY} s.")
    name = _DELAY if first.engine.identity.version >= (5,) else "slaveDelay"
    return {k: v for k, v in member.items() if k != _DELAY} | {name: min(delay, _MOST_DELAY)}


def is_primary(admin: Admin) -> bool:
    return bool(mongo(admin).command("hello")["isWritablePrimary"])


def _copies(group: Group) -> int | None:
    """How many members must have a write before it is acknowledged; None for a majority."""
    wanted = group.nodes[0].setup.write_concern.get("w")
    return wanted if isinstance(wanted, int) else None
