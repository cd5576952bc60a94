"""Figures of the jobs on embeddings."""
