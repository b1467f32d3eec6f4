"""Galera, on MariaDB or Percona XtraDB Cluster."""

import os
import re
import shlex
import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pullplug.clusters.group import Group, Topology, View, configure, repeated, sql
from pullplug.engines.engine import Admin, Engine, last_values
from pullplug.engines.session import Session
from pullplug.engines.setup import Option
from pullplug.engines.sql.clustering import (
    add_peer_account,
    galera_membership,
    galera_provider,
    state_transfer,
    statement_logging,
)
from pullplug.engines.sql.session import as_sql
from pullplug.errors import Unavailable
from pullplug.nodes.node import Node
from pullplug.nodes.startup import Startup
from pullplug.results.model import LeftOut

# Short, but long enough that a busy machine does not look like a partition.
_SHORT_TIMEOUTS = {
    "evs.keepalive_period": "PT0.3S",
    "evs.inactive_check_period": "PT0.2S",
    "evs.suspect_timeout": "PT3S",
    "evs.inactive_timeout": "PT6S",
    "evs.install_timeout": "PT4S",
    "evs.join_retrans_period": "PT0.3S",
    "gmcast.time_wait": "PT1S",
    "pc.announce_timeout": "PT1S",
}
_FINAL_STATES = {
    "Inconsistent": "it was voted out as inconsistent",
    "Disconnected": "it has shut down its replication",
}
_STATE = "# GALERA saved state\nversion: 2.1\nuuid: {}\nseqno: 0\nsafe_to_bootstrap: 0\n"
_COMPONENT = "my_uuid: {}\n#vwbeg\nview_id: 3 {} 1\nbootstrap: 0\n{}#vwend\n"
_PERIOD = re.compile(r"PT(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?")
# Galera marks only a node that left last as safe to bootstrap, and an operator overrides that.
# It has no $(...), at which dash can hang under the tap.
_MARK_SAFE = (
    'saved=; while read -r l; do case $l in safe_to_bootstrap:*) ;; *) saved="$saved$l\n" ;; esac; '
    'done <"$0" && printf "%ssafe_to_bootstrap: 1\\n" "$saved" >"$0" && exec "$@"'
)
_RSYNC = '#!/bin/sh\n[ "$1" = --daemon ] && set -- "$@" -M uid=0 -M gid=0\nexec {} "$@"\n'
_LOG_FILE = '[ -f "$0" ] && while read -r l; do echo "$l"; done <"$0"; exec "$@"'


@dataclass(frozen=True)
class Galera(Topology):
    nodes: int = 3
    provider_options: Mapping[str, object] = field(default_factory=dict)
    """Added to the user's own wsrep_provider_options."""
    sst_method: str = ""
    """How a node gets a whole copy. The default is the vendor's backup program."""

    capability = "galera"
    identity_file = "gvwstate.dat"

    def engines(self, engine: Engine) -> list[Engine]:
        return repeated(engine, self.nodes, 2)

    def describe(self) -> str:
        return f"a Galera cluster of {self.nodes} nodes"

    def form(self, group: Group) -> None:
        # Each node is told that it was in this cluster before, at the same position as the others.
        # They then restore it together, in a third of the time that joining one by one takes.
        seed = group.scratch / f"{group.nodes[0].name}-seed"
        group.nodes[0].sandbox.save_data(seed)
        (seed / "grastate.dat").write_text(_STATE.format(uuid.uuid4()))
        names = [
            f"{n:08x}-0000-1000-8000-{uuid.uuid4().hex[:12]}" for n in range(1, self.nodes + 1)
        ]
        members = "".join(f"member: {name} 0\n" for name in names)
        for node, name in zip(group.nodes, names, strict=True):
            (seed / "gvwstate.dat").write_text(_COMPONENT.format(name, names[0], members))
            node.sandbox.load_data(seed)
            self._configure(node, group)
            node.start(group.tapped)
        for node in group.nodes:
            self._wait_until_synced(group, node)
        with group.nodes[0].admin() as admin:
            # Any node may be a donor, and PXC does not replicate what is kept out of the binlog.
            add_peer_account(sql(admin), "localhost")

    def restart(self, group: Group, nodes: Sequence[Node]) -> None:
        positions = {node.name: self._recover_position(group, node) for node in nodes}
        flags = {name: f"--wsrep-start-position={found}" for name, found in positions.items()}
        waiting = list(nodes)
        if len(nodes) == len(group.nodes):
            if _remember_one_component(nodes):  # They restore it between them.
                for node in nodes:
                    node.start(group.tapped, flags[node.name])
                for node in nodes:
                    self._wait_until_synced(group, node)
                return
            newest = max(nodes, key=lambda node: _seqno(positions[node.name]))
            state = str(newest.sandbox.layout.data / "grastate.dat")
            wrapper = ("/bin/sh", "-c", _MARK_SAFE, state)
            newest.recorder.note(
                f"The nodes could not restore their cluster by themselves. It was bootstrapped "
                f"from {newest.name}, which had the newest position, as Galera's manual says to."
            )
            newest.start(group.tapped, flags[newest.name], "--wsrep-new-cluster", wrapper=wrapper)
            self._wait_until_synced(group, newest)
            waiting.remove(newest)
        for node in waiting:  # One at a time, since joins that overlap often fail.
            self._join(group, node, flags[node.name])

    def launch(self, group: Group, node: Node) -> None:
        node.start(group.tapped, f"--wsrep-start-position={self._recover_position(group, node)}")

    def leave(self, admin: Admin) -> None:
        sql(admin).execute("SET GLOBAL wsrep_cluster_address = ''")

    def refit(self, group: Group, node: Node) -> None:
        node.reconfigure(env={k: v for k, v in node.setup.env.items() if k != "PATH"})
        self._configure(node, group)

    def view(self, node: Node, admin: Admin) -> View:
        status = sql(admin).status("wsrep%")
        state, component = status["wsrep_local_state_comment"], status["wsrep_cluster_status"]
        size, serving = int(status["wsrep_cluster_size"]), status["wsrep_ready"] == "ON"
        return View(
            f"{state}, {component} component of {size}",
            writable=serving and component == "Primary",
            ready=serving and state == "Synced",
            sees=size,
            catching_up=state.startswith(("Join", "Donor")),
            stopped=_FINAL_STATES.get(state) or _FINAL_STATES.get(component, ""),
        )

    def failure_seconds(self, node: Node, admin: Admin) -> float:
        options = _parse(sql(admin).value("SELECT @@wsrep_provider_options"))
        period = _PERIOD.fullmatch(options["evs.suspect_timeout"])
        hours, minutes, seconds = map(float, period.groups("0")) if period else (0, 0, 5)
        return 3600 * hours + 60 * minutes + seconds

    def binlog_gap(self, node: Node, admin: Admin) -> str:
        restarted = "Galera brings a restarted node up to date by a state transfer, not its binlog"
        return restarted if len(node.boots) > 1 else ""

    def left_out(self) -> list[LeftOut]:
        return [LeftOut("GTIDs between nodes", "each Galera node may number its own")]

    def membership(self, session: Session, confirmed: bool) -> str:
        return galera_membership(as_sql(session), confirmed)

    def _configure(self, node: Node, group: Group) -> None:
        build, layout = node.engine.build, node.sandbox.layout
        cluster: list[Option] = [
            ("server_id", str(group.nodes.index(node) + 1)),
            ("binlog_format", "ROW"),
            ("innodb_autoinc_lock_mode", "2"),
            ("loose_wsrep_on", "ON"),
            ("wsrep_provider", str(galera_provider(build))),
            ("wsrep_provider_options", self._provider_options(node)),
            ("wsrep_cluster_name", "pullplug"),
            ("wsrep_cluster_address", f"gcomm://{','.join(group.addresses)}"),
            ("wsrep_node_name", node.name),
            ("wsrep_node_address", layout.peer),
            *state_transfer(node.engine.identity, self.sst_method),
        ]
        logging = statement_logging(node.engine.identity) if node.setup.baseline else ()
        configure(node, cluster, logging)
        if not build.container_image:
            path = f"{build.base / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
            if self.sst_method == "rsync" and layout.as_root:
                path = f"{_rsync_as_root(group.scratch)}{os.pathsep}{path}"
            node.reconfigure(env={"PATH": path, **node.setup.env})

    def _provider_options(self, node: Node) -> str:
        given = last_values(node.engine, node.setup.options).get("wsrep_provider_options")
        users = _parse(given or "")
        own = {name: str(value) for name, value in self.provider_options.items()}
        for name, value in own.items():
            if users.get(name, value) != value and _is_timeout(name):
                needs = f"This scenario needs {name}={value} where you set {users[name]}."
                raise Unavailable("settings", needs)
        defaults = {"gcache.size": "16M"} if node.setup.baseline else {}
        # Galera's timeouts must be in order among themselves, so ours go with the user's first.
        if node.setup.baseline and not users.keys() & _SHORT_TIMEOUTS.keys():
            defaults |= _SHORT_TIMEOUTS
        return "; ".join(f"{name}={value}" for name, value in (defaults | users | own).items())

    def _join(self, group: Group, node: Node, *flags: str) -> None:
        node.start(group.tapped, *flags)
        self._wait_until_synced(group, node)

    def _wait_until_synced(self, group: Group, node: Node) -> None:
        group.reach(node, lambda admin: self.view(node, admin).ready, "it was synced")

    def _recover_position(self, group: Group, node: Node) -> str:
        """What galera_recovery does. Without it, a crashed node always needs a full SST."""
        saved = str(node.sandbox.layout.data / "gvwstate.dat")
        wrapper = ("/bin/sh", "-c", _LOG_FILE, saved)
        boot = node.start(group.tapped, "--wsrep-recover", wrapper=wrapper)
        Startup(node, group.failure, group.hang_seconds).until_exit("it found its position")
        found = re.findall(r"Recovered position:?\s+([\w-]+:-?\d+\S*)", "\n".join(boot.lines()))
        if not found:
            raise group.failure(node, "exited before it found its position")
        return str(found[-1])


def _rsync_as_root(scratch: Path) -> Path:
    """A folder with an rsync whose daemon stays root. As nobody, it could not write the datadir."""
    wrapper = scratch / "bin" / "rsync"
    if not wrapper.exists():
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(_RSYNC.format(shlex.quote(shutil.which("rsync") or "/usr/bin/rsync")))
        wrapper.chmod(0o755)
    return wrapper.parent


def _remember_one_component(nodes: Sequence[Node]) -> bool:
    """Whether all were last in the same primary component, by what their latest boots logged.

    After a partition they were not, and would wait for each other for ever.
    """
    views = {
        tuple(line for line in node.boot.lines() if line.startswith(("view_id:", "member:")))
        for node in nodes
    }
    return len(views) == 1 and len(views.pop()) == 1 + len(nodes)


def _parse(options: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in options.split(";"))
    return {name.strip(): value.strip() for name, equals, value in pairs if equals}


def _is_timeout(name: str) -> bool:
    return name.endswith(("timeout", "period", "margin", "auto_evict"))


def _seqno(position: str) -> int:
    return int(position.partition(":")[2].partition(",")[0])
