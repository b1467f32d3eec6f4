"""The life of one node, and how nodes form a cluster."""
