"""One failed result, packed for a bug tracker and for a replay on another machine."""
