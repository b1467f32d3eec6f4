"""Each server hands its datadir to the next newer one of its family that the run names."""
