"""The store: a folder, local or on S3, that holds runs, their manifests and their Parquet tables.

runs         the layout of a store, and finding runs in it
manifest     the record of one run
attempts     a run's attempts: their heartbeats, and how each one ends
schemas      the columns of every table; `parts` writes a table's files
query        SQL over all runs, which reads tables through `datasets`
export       a run's results as files for other programs
cache        what jobs keep for later jobs
upkeep       deleting runs and caches
errata       warnings about the results of earlier versions
"""
