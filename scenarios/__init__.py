"""Scenarios: one folder a theme, one file a question."""
