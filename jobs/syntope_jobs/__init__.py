"""Jobs: their specs, the life cycle of a run, and one driver for each kind."""
