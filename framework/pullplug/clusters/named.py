"""The clusters that a command's --topology names."""

from pullplug.clusters.galera import Galera
from pullplug.clusters.group import Topology
from pullplug.clusters.group_replication import GroupReplication
from pullplug.clusters.replica_set import ReplicaSet
from pullplug.clusters.replication import Replication

NAMED_TOPOLOGIES: dict[str, Topology] = {
    "replica-set": ReplicaSet(),
    "replication": Replication(),
    "galera": Galera(),
    "group-replication": GroupReplication(),
}
