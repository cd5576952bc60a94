"""What workers do for the jobs on embeddings. A module is named for its job or its step."""
