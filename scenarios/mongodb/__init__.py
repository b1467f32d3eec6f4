"""MongoDB replica sets and sharded clusters."""
