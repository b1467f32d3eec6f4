"""Getting server binaries."""
