"""What workers do for the jobs that run a model on a corpus's words."""
