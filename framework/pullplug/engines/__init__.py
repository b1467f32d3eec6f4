"""All that differs by vendor and version."""
