"""Embeddings: grids of cells, the models that embed them, and their decompositions."""
