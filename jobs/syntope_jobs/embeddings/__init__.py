"""The drivers of the jobs on embeddings, one module for each job."""
