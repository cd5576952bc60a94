"""Where word classes meet embeddings: grouping a model's vectors for a corpus's words."""
