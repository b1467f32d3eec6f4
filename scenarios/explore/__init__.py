"""Plans that Hypothesis generates. `pullplug explore` runs more, and shrinks failures."""
