"""`tag -o`."""

from syntope_jobs.tagging.tag import write_conllu

__all__ = ["write_conllu"]
