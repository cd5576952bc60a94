"""Trager et al., "Compositional Structures in Neural Embeddings and Interaction Decompositions"."""
