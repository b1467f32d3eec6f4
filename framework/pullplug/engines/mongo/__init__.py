"""MongoDB and its relatives."""
