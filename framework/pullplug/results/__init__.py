"""Verdicts, and the file that holds a run's results."""
