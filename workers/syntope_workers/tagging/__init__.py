"""What workers do to label a corpus's tokens."""
