"""The drivers of the jobs on word classes, one module for each job."""
