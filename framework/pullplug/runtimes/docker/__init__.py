"""Servers in containers. Nothing here needs Linux on the machine that runs pytest."""
