"""Where servers run. Knows processes and path patterns, not vendors."""
