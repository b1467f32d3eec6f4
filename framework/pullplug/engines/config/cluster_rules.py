"""The options of a my.cnf that tune a cluster without naming any of its real nodes."""

import re

from pullplug.engines.config.model import Adapted, Entry
from pullplug.engines.sql.clustering import SEMI_SYNC, SEMI_SYNC_SWITCH
from pullplug.engines.sql.filters import FILTER
from pullplug.results.model import ConfigChange

_TUNING = re.compile(
    r"wsrep_((slave|applier)_threads|retry_autocommit|sync_wait|max_ws_.*|trx_fragment_.*)"
    r"|group_replication_(.*_timeout|autorejoin_tries|consistency|exit_state_action|flow_control_.*"
    r"|recovery_(retry_count|reconnect_interval)|paxos_single_leader)"
    r"|rpl_semi_sync_(master|source)_(timeout|wait_point|wait_no_(slave|replica))"
)
_PROVIDER_TUNING = re.compile(
    r"(evs|gmcast|pc|repl)\.\w*(timeout|period|margin|wait|evict|window|linger)|gcs\.fc_\w+"
)
_PLAIN = re.compile(r"[\w.]+", re.ASCII)
_NAMES = re.compile(r"[\w.%$\\-]+")
_WHEN = "used only in cluster scenarios"
_NO_REPLICA = "Semi-synchronous replication was off, so a replica may have what this server lost."


def take_cluster_tuning(adapted: Adapted, entry: Entry, key: str, is_on: bool) -> bool:
    """Keep a cluster's tuning option for cluster scenarios. Returns False for any other."""
    value = entry.value or ""
    if key == "wsrep_provider_options":
        pairs = [tuple(map(str.strip, part.partition("=")[::2])) for part in value.split(";")]
        kept = {n: v for n, v in pairs if _PROVIDER_TUNING.fullmatch(n) and _PLAIN.fullmatch(v)}
        value = "; ".join(f"{name}={setting}" for name, setting in kept.items())
        adapted.keep_for_clusters(
            entry, key, value, f"only timeouts and flow control are kept, and {_WHEN}"
        )
    elif SEMI_SYNC_SWITCH.fullmatch(key):
        # Which node has which side on is up to the topology.
        adapted.changes.append(ConfigChange(entry.name, entry.place, _WHEN))
        adapted.semi_sync |= is_on
        adapted.places[SEMI_SYNC] = entry.place
        adapted.caveats += [_NO_REPLICA] if is_on and _NO_REPLICA not in adapted.caveats else []
    elif (_TUNING.fullmatch(key) and _PLAIN.fullmatch(value)) or (
        FILTER.fullmatch(key) and _NAMES.fullmatch(value)
    ):
        adapted.keep_for_clusters(entry, key, value, _WHEN)
    else:
        return False
    return True
