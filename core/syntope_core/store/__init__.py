"""The store: a folder, local or on S3, that holds runs, their manifests and their Parquet tables.

runs         the layout of a store, and finding runs in it
manifest     the record of one run
attempts     a run's attempts: their heartbeats, and how each one ends
schemas      the columns of every table; `parts` writes a table's files
query        SQL over all runs, which reads tables through `datasets`; `query_results` writes rows
export       any table as CSV, Parquet or JSON; `arrays_file` writes .npz
series       `tag` runs that came one after another, taken together
cache        what jobs keep for later jobs
upkeep       deleting runs and caches
input_copies where copies of inputs are kept, safe from `clean`
uploads      files that people have sent to a server
errata       warnings about the results of earlier versions
"""
