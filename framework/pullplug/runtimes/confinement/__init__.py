"""Keeps servers to pullplug's folders and their own cluster, and programs to their database.

The keeper and the tap use all of this, so it needs only the standard library.
"""
