"""The life of a run, whatever its job: submitted, queued, carried out, resumed and ended."""
