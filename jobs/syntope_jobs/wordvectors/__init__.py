"""The drivers that need both word classes and embeddings, or run a model on a corpus."""
