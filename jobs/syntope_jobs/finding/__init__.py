"""The driver of `find`."""
