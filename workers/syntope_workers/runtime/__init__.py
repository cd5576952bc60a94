"""Where work runs: in this process or on Ray, as tasks or on a pool of actors."""
