"""What the clients did and what was read back, as a file of events."""
