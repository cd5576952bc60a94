"""Grids of factors, and the files that give their cells a text, an image or a vector."""
