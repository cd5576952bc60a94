"""Charts and pages of runs, which `report` and `serve` share."""
