"""The drivers of the jobs on embeddings, one module for each job.

`embed_tokens` and `decompose_tokens` take over where the cells are a corpus's tokens.
"""
