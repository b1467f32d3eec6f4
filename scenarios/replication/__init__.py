"""A source and its replicas."""
