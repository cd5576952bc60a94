"""Labelling the tokens of a text, and writing them out."""
