"""What workers do for `find`."""
