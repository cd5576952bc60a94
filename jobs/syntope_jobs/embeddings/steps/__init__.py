"""The steps that the drivers of the jobs on embeddings are made of."""
