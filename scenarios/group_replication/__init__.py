"""MySQL's Group Replication."""
