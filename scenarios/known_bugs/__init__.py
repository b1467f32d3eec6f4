"""Upstream bugs that reproduce on stock builds: `known` where affected, and `pass` where fixed."""
