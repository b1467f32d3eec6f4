"""Whether a backup gives back what it should, found out before it is needed."""
