"""What a scenario talks to."""
