"""What workers do to read a corpus, for every job that has one."""
