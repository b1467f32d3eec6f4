"""Scenarios as data: SQL files, plans, sweeps and the search."""
