"""Disks that fill, stall, fail, tear pages and are copied."""
