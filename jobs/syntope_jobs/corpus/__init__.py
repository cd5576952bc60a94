"""Finding and reading a job's corpus, for every job that has one."""
