"""Storage engines other than InnoDB, and load from other programs."""
