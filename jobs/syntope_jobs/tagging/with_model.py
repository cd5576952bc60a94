"""The model of `tag -o`."""

from syntope_jobs.tagging.steps.taggers import for_actors

__all__ = ["for_actors"]
