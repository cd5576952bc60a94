"""What workers do for the jobs on word classes. A module is named for its job or step."""
