"""The drivers of the jobs that label a corpus's tokens, one module for each job."""
