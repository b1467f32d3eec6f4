"""Encrypted tables and logs, and their keys."""
